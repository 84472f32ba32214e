//! Reading a log. A damaged line costs only itself.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::archive::PACKED_LOG_FILE;
use crate::error::IoContext;
use crate::history_item::RecordRef;
use crate::inherited::Parts;
use crate::log::LOG_FILE;
use crate::{Entry, Error, FORMAT_VERSION, Record, State};

const RECORD_START: &[u8] = br#"{"seq":"#;
/// Quotes inside a string are escaped, so no text can look like this.
const COMPACTION_MARK: &[u8] = br#","entry":{"compacted":"#;
const BLOCK_BYTES: u64 = 1 << 16;

/// Streams the records of the session in `folder`, compressed or not. Needs no lock.
pub fn records(folder: &Path) -> Result<Records, Error> {
    match records_in(&folder.join(LOG_FILE)) {
        Err(_) if !folder.join(LOG_FILE).exists() => records_in(&folder.join(PACKED_LOG_FILE)),
        records => records,
    }
}

/// The same for a log of any name. It is taken as compressed if that ends in `.zst`.
pub fn records_in(log: &Path) -> Result<Records, Error> {
    let file = File::open(log).at("open", log)?;
    let folder = log.parent().filter(|_| log.ends_with(LOG_FILE) || log.ends_with(PACKED_LOG_FILE));
    let inherited = folder.map(|folder| Parts::open(folder, None)).transpose().at("open", log)?;
    let inherited = inherited.unwrap_or_default().reader_at(0);
    let reader: Box<dyn BufRead + Send> = if log.extension().is_some_and(|extension| extension == "zst") {
        Box::new(BufReader::new(inherited.chain(zstd::Decoder::new(file).at("open", log)?)))
    } else {
        Box::new(BufReader::new(inherited.chain(file)))
    };
    Ok(Records::new(log.to_owned(), reader, 0))
}

pub struct Records {
    path: PathBuf,
    reader: Box<dyn BufRead + Send>,
    line: Vec<u8>,
    offset: u64,
    damaged: Vec<u64>,
    failure: Option<io::Error>,
}

impl Records {
    fn new(path: PathBuf, reader: Box<dyn BufRead + Send>, offset: u64) -> Self {
        Self { path, reader, line: Vec::new(), offset, damaged: Vec::new(), failure: None }
    }

    fn starting_at(path: &Path, log: &Parts, offset: u64) -> Self {
        let reader = BufReader::with_capacity(BLOCK_BYTES as usize, log.reader_at(offset));
        Self::new(path.to_owned(), Box::new(reader), offset)
    }

    /// The offsets of the damaged lines that were passed over, or the error that ended the reading.
    pub fn finish(self) -> Result<Vec<u64>, Error> {
        self.failure.map_or(Ok(self.damaged), Err).at("read", &self.path)
    }
}

impl Iterator for Records {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        loop {
            self.line.clear();
            let start = self.offset;
            match self.reader.read_until(b'\n', &mut self.line) {
                Ok(0) => return None,
                Ok(len) => self.offset += len as u64,
                Err(error) => {
                    self.failure = Some(error);
                    return None;
                }
            }
            let line = &self.line;
            if let Some(record) = parse(line, start) {
                return Some(record);
            }
            if !line.trim_ascii().is_empty() {
                self.damaged.push(start);
            }
            // Damage can take a newline with it, and leave a whole record at the end of the line.
            if let Some(at @ 1..) = memmem::rfind(line, RECORD_START)
                && let Some(record) = parse(&line[at..], start + at as u64)
            {
                return Some(record);
            }
        }
    }
}

fn parse(line: &[u8], offset: u64) -> Option<Record> {
    // Decoding makes a copy only if it must change something. Such a line is damaged, and must be reported as such.
    let Cow::Borrowed(text) = uncut_text::decode(line) else { return None };
    Some(Record { offset, ..serde_json::from_str(text).ok()? })
}

/// What the log in `folder` adds up to by now. Needs no lock. The session must not be compressed.
pub fn state(folder: &Path) -> Result<State, Error> {
    Ok(load(folder)?.state)
}

pub(crate) struct Loaded {
    pub state: State,
    /// Offsets of damaged lines that no earlier resume reported.
    pub damaged: Vec<u64>,
}

/// The state at the log's end. It reads only the last compaction, what that keeps, and what came after.
pub(crate) fn load(folder: &Path) -> Result<Loaded, Error> {
    let path = folder.join(LOG_FILE);
    let log = Parts::open(folder, Some(&path)).at("open", &path)?;
    check_version(&path, &log)?;
    let (mut state, from) = skip_to_last_compaction(&path, &log)?.unwrap_or_default();
    let (mut records, mut reported) = (Records::starting_at(&path, &log, from), Vec::new());
    for record in records.by_ref() {
        if let Entry::Resumed { damaged, .. } = &record.entry {
            reported.extend_from_slice(damaged);
        }
        state.apply(record);
    }
    let damaged = records.finish()?.into_iter().filter(|offset| !reported.contains(offset)).collect();
    Ok(Loaded { state, damaged })
}

fn check_version(path: &Path, log: &Parts) -> Result<(), Error> {
    let mut first = Vec::new();
    BufReader::new(log.reader_at(0)).read_until(b'\n', &mut first).at("read", path)?;
    let first: serde_json::Value = serde_json::from_str(&uncut_text::decode(&first)).unwrap_or_default();
    match first["entry"]["start"]["format"].as_u64() {
        Some(format) if format > FORMAT_VERSION.into() => Err(Error::NewerFormat { path: path.to_owned(), format }),
        _ => Ok(()),
    }
}

/// The state made of the records that the last compaction keeps, and that compaction's offset. With `None` the caller
/// reads the whole log, which gives the same state more slowly.
fn skip_to_last_compaction(path: &Path, log: &Parts) -> Result<Option<(State, u64)>, Error> {
    let Some(offset) = last_compaction(log).at("read", path)? else { return Ok(None) };
    let Some(Record { entry: Entry::Compacted(compaction), offset, .. }) =
        Records::starting_at(path, log, offset).next()
    else {
        return Ok(None);
    };
    let mut places: Vec<RecordRef> = compaction.places().collect();
    places.sort_by_key(|place| place.seq);
    let mut state = State::default();
    for place in places {
        match Records::starting_at(path, log, place.offset).next() {
            Some(record) if record.seq == place.seq => state.apply(record),
            _ => return Ok(None),
        }
    }
    Ok(Some((state, offset)))
}

/// Searches backwards, so that the time it takes does not grow with the log.
fn last_compaction(log: &Parts) -> io::Result<Option<u64>> {
    const MAX_ENVELOPE_BYTES: u64 = 96;
    let (len, mut block) = (log.len(), Vec::new());
    let mut read = |start: u64, end: u64, needle| {
        block.resize((end.min(len) - start) as usize, 0);
        log.reader_at(start).read_exact(&mut block)?;
        io::Result::Ok(memmem::rfind(&block, needle).map(|at| start + at as u64))
    };
    for index in (0..len.div_ceil(BLOCK_BYTES)).rev() {
        let start = index * BLOCK_BYTES;
        if let Some(mark) = read(start, start + BLOCK_BYTES + COMPACTION_MARK.len() as u64, COMPACTION_MARK)? {
            let line = read(mark.saturating_sub(MAX_ENVELOPE_BYTES), mark, b"\n{\"seq\":")?;
            return Ok(line.map(|newline| newline + 1));
        }
    }
    Ok(None)
}
