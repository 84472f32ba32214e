//! The updates of a session's latest run, as its clients got them. Only the log counts, so this file can be deleted.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use uncut_protocol::Event;
use uncut_protocol::front_end::Update;
use uncut_session::JOURNAL_FILE;

use super::message::{self, FromHost, VERSION};

/// The first line. Each of the others is a [`FromHost::Update`].
#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    is_attended: bool,
}

/// What streams comes again whole, or is a stored output. An answer to a client's question is for that moment only.
pub fn keeps(update: &Update) -> bool {
    !matches!(
        update,
        Update::Event(Event::Delta(_) | Event::CommandOutput { .. } | Event::EditStaged { .. })
            | Update::Choices(..)
            | Update::Found { .. }
            | Update::Table { .. }
            | Update::Diff(_)
    )
}

/// A new file, so that a client who still reads the last run's is not misled.
pub fn create(session: &Path, is_attended: bool) -> io::Result<File> {
    let path = session.join(JOURNAL_FILE);
    let _ = fs::remove_file(&path);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(message::encode(&Header { version: VERSION, is_attended }).as_bytes())?;
    Ok(file)
}

pub struct Reader {
    pub is_attended: bool,
    file: BufReader<File>,
    /// What has been read of a line that is still being written, or a line that was not wanted yet.
    line: Vec<u8>,
}

impl Reader {
    /// `None` if the session has no journal.
    pub fn open(session: &Path) -> anyhow::Result<Option<Self>> {
        let mut file = match File::open(session.join(JOURNAL_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => BufReader::new(file?),
        };
        let mut line = String::new();
        file.read_line(&mut line)?;
        let Ok(Header { version, is_attended }) = serde_json::from_str(&line) else { return Ok(None) };
        ensure!(
            version == VERSION,
            "the session's events are of version {version}, and this uncut reads version {VERSION}. `uncut sessions show` prints the session."
        );
        Ok(Some(Self { is_attended, file, line: Vec::new() }))
    }

    /// The updates with a number over `after`, up to and including `latest`.
    pub fn read(&mut self, after: u64, latest: u64) -> io::Result<Vec<Update>> {
        let mut updates = Vec::new();
        loop {
            if !self.line.ends_with(b"\n") {
                self.file.read_until(b'\n', &mut self.line)?;
            }
            if !self.line.ends_with(b"\n") {
                return Ok(updates);
            }
            match serde_json::from_slice(&self.line) {
                Ok(FromHost::Update { number, .. }) if number > latest => return Ok(updates),
                Ok(FromHost::Update { number, update }) if number > after => updates.push(update),
                Ok(_) => {}
                Err(error) => updates.push(unreadable(&error)),
            }
            self.line.clear();
        }
    }
}

pub fn unreadable(error: &serde_json::Error) -> Update {
    Update::Event(Event::Warning(format!("an event cannot be read, and is left out: {error}")))
}
