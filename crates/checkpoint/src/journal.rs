//! The changes of one turn or undo, as they were seen: an append-only file of records.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::at_path;
use crate::format::{self, journal_v1};
use crate::objects::Objects;
use crate::scope::Scope;
use crate::snapshot::{Hash, Snapshot};

pub(crate) use crate::format::record::{Header, Record};

pub(crate) const FOLDER: &str = "journals";

pub(crate) struct Journal {
    pub header: Header,
    pub records: Vec<Record>,
    /// Where the last whole record ends.
    len: u64,
}

impl Journal {
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = fs::read(path).map_err(at_path(path))?;
        let (mut rest, mut frames) = (&bytes[..], Vec::new());
        while let Some((frame, after)) = split_frame(rest) {
            frames.push(frame);
            rest = after;
        }
        let (header, records) = journal_v1::decode(&frames).map_err(at_path(path))?;
        Ok(Self { header, records, len: (bytes.len() - rest.len()) as u64 })
    }

    /// The state to which the records apply.
    pub fn base(&self, objects: &Objects) -> io::Result<Snapshot> {
        let base = self.header.base.map(|hash| format::load(objects, &hash)).transpose()?;
        Ok(Snapshot { scope: self.header.scope.clone(), entries: base.unwrap_or_default().entries })
    }

    /// The records since work last began, if it has not ended.
    pub fn open_work(&self) -> Option<&[Record]> {
        let last = self.records.iter().rposition(|record| matches!(record, Record::Opened | Record::Closed))?;
        matches!(self.records[last], Record::Opened).then(|| &self.records[last..])
    }
}

/// It holds a lock on the file, by which others know that its run lives.
pub(crate) struct JournalWriter {
    path: PathBuf,
    file: File,
}

impl JournalWriter {
    pub fn create(path: &Path, scope: &Scope, base: Option<Hash>, run: &str) -> io::Result<Self> {
        let file = File::options().append(true).create_new(true).open(path).map_err(at_path(path))?;
        file.lock()?;
        let mut writer = Self { path: path.to_owned(), file };
        writer.write(&[journal_v1::encode_header(&Header { scope: scope.clone(), base, run: run.into() })?])?;
        Ok(writer)
    }

    /// Takes over a journal from a run that has ended. `None` if it lives.
    pub fn take_over(path: &Path) -> io::Result<Option<(Journal, Self)>> {
        let file = File::options().append(true).open(path).map_err(at_path(path))?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        let journal = Journal::read(path)?;
        if file.metadata()?.len() > journal.len {
            file.set_len(journal.len)?;
        }
        Ok(Some((journal, Self { path: path.to_owned(), file })))
    }

    pub fn append(&mut self, records: &[Record]) -> io::Result<()> {
        let needed = records.iter().filter(|record| !record.is_empty());
        self.write(&needed.map(journal_v1::encode).collect::<io::Result<Vec<_>>>()?)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data().map_err(at_path(&self.path))
    }

    pub fn metadata(&self) -> io::Result<fs::Metadata> {
        self.file.metadata()
    }

    fn write(&mut self, frames: &[Vec<u8>]) -> io::Result<()> {
        let mut bytes = Vec::new();
        for frame in frames {
            bytes.extend((frame.len() as u64).to_le_bytes());
            bytes.extend(xxhash_rust::xxh3::xxh3_64(frame).to_le_bytes());
            bytes.extend(frame);
        }
        self.file.write_all(&bytes).map_err(at_path(&self.path))
    }
}

impl Drop for JournalWriter {
    /// A child between fork and exec may hold the file open a moment longer.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// `None` at the end, and for a record that a kill cut short.
fn split_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (sum, rest) = rest.split_first_chunk()?;
    let (frame, rest) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
    (xxhash_rust::xxh3::xxh3_64(frame) == u64::from_le_bytes(*sum)).then_some((frame, rest))
}
