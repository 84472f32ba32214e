//! The bytes that tools produced, one file per output, with their secrets masked.

use std::borrow::Cow;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::sync::CancellationToken;
use uncut_protocol::{Capture, OutputId};
use uncut_text::secrets::{self, StreamMask};

use crate::interrupt::InterruptWatch;
use crate::space;

pub const NOTES_FOLDER: &str = "notes";
pub(crate) const OUTPUTS_FOLDER: &str = "outputs";
/// The free space is looked at each time that an output has grown by this much.
const CHECKED_BYTES: u64 = 128 << 10;

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    quota: u64,
    last_id: Arc<AtomicU64>,
    /// Stops long reads of the outputs that are opened while it is set.
    pub(crate) interrupt: Option<CancellationToken>,
}

impl Store {
    pub(crate) fn new(session_folder: &Path, quota: u64, last_id: OutputId) -> Self {
        let last_id = Arc::new(AtomicU64::new(last_id.0));
        Self { folder: session_folder.join(OUTPUTS_FOLDER), quota, last_id, interrupt: None }
    }

    pub fn create(&self) -> Arc<dyn Capture> {
        self.create_writer(Arc::default(), false)
    }

    fn create_writer(&self, call_bytes: Arc<AtomicU64>, is_sibling: bool) -> Arc<dyn Capture> {
        loop {
            let id = OutputId(self.last_id.fetch_add(1, Ordering::Relaxed).wrapping_add(1));
            let path = self.path(id);
            // A kill can leave a file whose id never reached the log.
            if !path.exists() {
                let store = self.clone();
                return Arc::new(Writer { id, path, store, call_bytes, is_sibling, open: Mutex::default() });
            }
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What [`Capture::notes_folder`] gives to the tools.
    pub fn notes_folder(&self) -> PathBuf {
        self.folder.with_file_name(NOTES_FOLDER)
    }

    pub fn path(&self, id: OutputId) -> PathBuf {
        self.folder.join(id.to_string())
    }

    /// Adds uncut's own words about a failure, which the quota must not keep out.
    pub(crate) fn append_line(&self, id: OutputId, text: &str) -> io::Result<()> {
        let file = open_for_append(&self.path(id))?;
        let separator = if file.metadata()?.len() == 0 { "" } else { "\n" };
        space::write_all(&file, &self.path(id), &secrets::mask(format!("{separator}{text}").as_bytes()))
    }

    pub(crate) fn open(&self, id: OutputId) -> io::Result<Stored> {
        Stored::open(id, &self.path(id), self.interrupt.clone())
    }
}

fn open_for_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

struct Writer {
    id: OutputId,
    path: PathBuf,
    store: Store,
    /// What the call has written, to its own output and to the siblings of that.
    call_bytes: Arc<AtomicU64>,
    is_sibling: bool,
    open: Mutex<Option<(File, u64, StreamMask)>>,
}

impl Capture for Writer {
    fn id(&self) -> OutputId {
        self.id
    }

    fn path(&self) -> &Path {
        &self.path
    }

    fn notes_folder(&self) -> Option<PathBuf> {
        Some(self.path.parent()?.with_file_name(NOTES_FOLDER))
    }

    fn sibling(&self) -> Option<Arc<dyn Capture>> {
        Some(self.store.create_writer(self.call_bytes.clone(), true))
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.append_and_mask(bytes).map(drop)
    }

    fn append_and_mask<'a>(&self, bytes: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let (file, written, mask) = match &mut *open {
            Some(open) => open,
            None => open.insert((open_for_append(&self.path)?, 0, StreamMask::default())),
        };
        // A full output stops its command, so siblings must not use up its room.
        let spent = if self.is_sibling { self.call_bytes.load(Ordering::Relaxed) } else { *written };
        let quota = self.store.quota;
        let fits = quota.saturating_sub(spent).min(bytes.len() as u64);
        // A short output is always let through, so that the model can find out what fills the disk.
        if *written / CHECKED_BYTES != (*written + fits) / CHECKED_BYTES && space::is_low(&self.path) {
            let message =
                "the disk that holds uncut's sessions is nearly full. `uncut sessions du` shows what they take";
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        let (revised, bytes) = mask.push(bytes);
        if !revised.is_empty() {
            let offset = written.saturating_sub(revised.len() as u64);
            OpenOptions::new().write(true).open(&self.path)?.write_all_at(&revised, offset)?;
        }
        space::write_all(file, &self.path, &bytes[..fits as usize])?;
        *written += fits;
        self.call_bytes.fetch_add(fits, Ordering::Relaxed);
        if fits < bytes.len() as u64 {
            let message = format!("the output passed its disk quota of {quota} bytes (tool_output_quota_bytes)");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, message));
        }
        Ok(bytes)
    }
}

/// A stored output, open for reading. Its readers share one file position, so use one at a time.
pub(crate) struct Stored {
    pub id: OutputId,
    pub len: u64,
    file: Option<File>,
    watch: InterruptWatch,
}

impl Stored {
    /// An output as it stands now. One that never got a byte has no file, and is empty.
    pub fn open(id: OutputId, path: &Path, interrupt: Option<CancellationToken>) -> io::Result<Self> {
        let (len, file) = match File::open(path) {
            Ok(file) => (file.metadata()?.len(), Some(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (0, None),
            Err(error) => return Err(error),
        };
        Ok(Self { id, len, file, watch: InterruptWatch::new(interrupt) })
    }

    pub fn reader(&self, range: Range<u64>) -> io::Result<Box<dyn BufRead + '_>> {
        let Some(mut file) = self.file.as_ref() else { return Ok(Box::new(io::empty())) };
        let len = range.end.min(self.len).saturating_sub(range.start);
        file.seek(SeekFrom::Start(range.start.min(self.len)))?;
        Ok(Box::new(BufReader::with_capacity(len.min(1 << 17) as usize, self.watch.reader(file.take(len)))))
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(range.end.min(self.len).saturating_sub(range.start) as usize);
        self.reader(range)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The number, from 1, of the line that holds the byte at `offset`.
    pub fn line_at(&self, offset: u64) -> io::Result<u64> {
        let (mut reader, mut line) = (self.reader(0..offset)?, 1);
        loop {
            let chunk = reader.fill_buf()?;
            if chunk.is_empty() {
                return Ok(line);
            }
            line += memchr::memchr_iter(b'\n', chunk).count() as u64;
            let len = chunk.len();
            reader.consume(len);
        }
    }

    pub fn line_count(&self) -> io::Result<u64> {
        self.len.checked_sub(1).map_or(Ok(0), |last| self.line_at(last))
    }

    /// Where a line starts, or the output's length if it has no such line.
    pub fn start_of_line(&self, line: u64) -> io::Result<u64> {
        let (mut reader, mut offset) = (self.reader(0..self.len)?, 0);
        for _ in 1..line {
            match reader.skip_until(b'\n')? {
                0 => break,
                skipped => offset += skipped as u64,
            }
        }
        Ok(offset)
    }

    pub fn starts_line(&self, offset: u64) -> io::Result<bool> {
        Ok(offset == 0 || self.read(offset - 1..offset)? == b"\n")
    }

    /// The start of the character that holds `offset`.
    pub fn floor_char_boundary(&self, offset: u64) -> io::Result<u64> {
        let from = offset.saturating_sub(3);
        let mut start = from;
        for chunk in self.read(from..offset.saturating_add(4))?.utf8_chunks() {
            for len in chunk.valid().chars().map(char::len_utf8).chain([chunk.invalid().len()]) {
                if start + len as u64 > offset {
                    return Ok(start);
                }
                start += len as u64;
            }
        }
        Ok(offset)
    }

    /// The length without a last character that a running command has only begun to write.
    pub fn len_in_whole_chars(&self) -> io::Result<u64> {
        let tail = self.read(self.len.saturating_sub(3)..self.len)?;
        let last = tail.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let unfinished = std::str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        Ok(self.len - if unfinished { last.len() as u64 } else { 0 })
    }
}
