//! Files that count as unread for being read in part: those that the user named, and required reading.
//!
//! Such a file is copied to the store when part of it is first read, and again if it changes while parts are unread.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use uncut_protocol::{ChangeKind, FileRead, FileSource, Item};
use xxhash_rust::xxh3::xxh3_64;

use super::Session;
use crate::error::IoContext;
use crate::history_item::Source;
use crate::ledger::{self, Account};
use crate::{Entry, Error, FileCopy, Ranges};

impl Session {
    /// Lets the session follow the reading of `required` files and of those that the user names. Until this is called,
    /// no file counts as unread for being read in part.
    pub fn set_files(&mut self, files: Arc<dyn FileSource>, required: Vec<PathBuf>) {
        (self.files, self.required) = (Some(files), required);
    }

    /// Takes note of the reads in a result that was just logged.
    pub(super) fn follow_reads(&mut self, reads: &[FileRead]) -> Result<(), Error> {
        let Some(files) = self.files.clone() else { return Ok(()) };
        for read in reads {
            let account = self.state.facts.ledger.file(&read.path);
            match account.map(|account| (account.copy, account.was_read_whole)) {
                Some((Some((_, version)), _)) if version != read.version => self.update_copy(&*files, &read.path)?,
                Some((Some(_), _) | (_, true)) => {}
                _ if read.is_whole() || !self.is_required(&*files, &read.path) => {}
                _ => {
                    if let Some(text) = files.text(&read.path) {
                        self.copy(&read.name, &read.path, &text, (0..text.len() as u64).into())?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes sure that the model is not sent to read text that a file no longer has.
    pub(super) fn update_copies(&mut self) -> Result<(), Error> {
        let Some(files) = self.files.clone() else { return Ok(()) };
        let paths: Vec<_> = self.state.facts.ledger.unread_copies().map(|(path, ..)| path.to_owned()).collect();
        for path in paths {
            self.update_copy(&*files, &path)?;
        }
        Ok(())
    }

    fn update_copy(&mut self, files: &dyn FileSource, path: &str) -> Result<(), Error> {
        let copy = self.state.facts.ledger.unread_copies().find(|(copied, ..)| *copied == path);
        let Some((_, version, Account { output, document, owed, .. })) = copy else { return Ok(()) };
        let (output, name, owed) = (*output, document.name.clone(), owed.clone());
        let Some(text) = files.text(path) else {
            return self.append(Entry::Settled { output, ranges: owed, copy: None });
        };
        if xxh3_64(&text) == version {
            return Ok(());
        }
        let old = std::fs::read(self.store.path(output)).unwrap_or_default();
        let is_models_change = self.state.facts.changes.contains_key(Path::new(path));
        self.copy(&name, path, &text, ledger::owed_after_change(&old, &owed, &text, is_models_change))
    }

    fn copy(&mut self, name: &str, path: &str, text: &[u8], owed: Ranges) -> Result<(), Error> {
        let capture = self.store.create();
        match capture.append(text) {
            // Like a file that is too large to hold, it is not followed.
            Err(error) if error.kind() == std::io::ErrorKind::QuotaExceeded => return Ok(()),
            written => written.at("write", capture.path())?,
        }
        let (name, path, size) = (name.to_owned(), path.to_owned(), text.len() as u64);
        let copy = Some(FileCopy { name, path, version: xxh3_64(text), size });
        self.append(Entry::Settled { output: capture.id(), ranges: Ranges::from(0..size).without(&owed), copy })
    }

    fn is_required(&self, files: &dyn FileSource, path: &str) -> bool {
        // The model knows a file that it made.
        if self.state.facts.changes.get(Path::new(path)) == Some(&ChangeKind::Add) {
            return false;
        }
        // `None` if no file is there.
        let leads_here = |other: &str| files.real_path(other).map(|real| Some(real) == files.real_path(path));
        let mut alike = self.required.iter().filter(|file| file.file_name() == Path::new(path).file_name());
        if alike.any(|file| file.to_str().and_then(leads_here) == Some(true)) {
            return true;
        }
        let messages = self.state.history.live.iter().filter_map(|live| match (&live.source, &*live.item) {
            (Source::User, Item::Message(message)) => Some(message.text.as_str()),
            _ => None,
        });
        // `README.md` is the working folder's if that has one, and otherwise any.
        let mut written = messages.flat_map(|message| ledger::mentions(message, path));
        written.any(|written| leads_here(written).unwrap_or_else(|| ledger::is_tail_of(written, path)))
    }
}
