//! Appending to the log file.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::error::IoContext;
use crate::inherited::Parts;
use crate::{Error, Record, space};

pub(crate) const LOG_FILE: &str = "log.jsonl";
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Log {
    pub path: PathBuf,
    file: Arc<File>,
    /// Known only after a write that went through whole. Until then the file may end in half a line.
    len: Option<u64>,
    /// A record's offset counts these too.
    inherited_len: u64,
    needs_sync: SyncSender<()>,
    sync_failure: Arc<Mutex<Option<io::Error>>>,
    _lock: Lock,
}

impl Log {
    pub fn open(folder: &Path, lock: Lock) -> Result<Self, Error> {
        let path = folder.join(LOG_FILE);
        let file = Arc::new(open_private(&path)?);
        let (needs_sync, wake_ups) = mpsc::sync_channel(1);
        let inherited_len = Parts::open(folder, None).at("open", folder)?.len();
        let log = Self { path, file, len: None, inherited_len, needs_sync, sync_failure: Arc::default(), _lock: lock };
        log.sync_in_background(wake_ups).at("start syncing", &log.path)?;
        Ok(log)
    }

    /// Once this returns, the record survives a kill. It reaches the disk within about a second.
    pub fn append(&mut self, record: &mut Record) -> Result<(), Error> {
        if let Some(cause) = self.sync_failure.lock().unwrap_or_else(PoisonError::into_inner).take() {
            return Err(cause).at("sync", &self.path);
        }
        let mut line = serde_json::to_vec(record).map_err(io::Error::from).at("write", &self.path)?;
        line.push(b'\n');
        record.offset = self.len.take().map_or_else(|| self.start_a_line(), Ok).at("write", &self.path)?;
        space::write_all(&self.file, &self.path, &line).at("write", &self.path)?;
        self.len = Some(record.offset + line.len() as u64);
        // A full channel means that a sync is already due.
        let _ = self.needs_sync.try_send(());
        Ok(())
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().at("sync", &self.path)
    }

    /// Ends a torn line, and returns the log's length.
    fn start_a_line(&mut self) -> io::Result<u64> {
        let (len, mut last) = (self.file.metadata()?.len(), [b'\n']);
        if len > 0 {
            self.file.read_exact_at(&mut last, len - 1)?;
        }
        let ending: &[u8] = if last == [b'\n'] { b"" } else { b"\n" };
        space::write_all(&self.file, &self.path, ending).map(|()| self.inherited_len + len + ending.len() as u64)
    }

    fn sync_in_background(&self, wake_ups: Receiver<()>) -> io::Result<()> {
        let (file, failure) = (Arc::downgrade(&self.file), Arc::clone(&self.sync_failure));
        let work = move || {
            for () in wake_ups {
                thread::sleep(SYNC_INTERVAL);
                if let Some(Err(cause)) = file.upgrade().map(|file| file.sync_data()) {
                    *failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(cause);
                }
            }
        };
        thread::Builder::new().name("log-sync".into()).spawn(work).map(drop)
    }
}

/// The right to change a session's folder. The system releases it when the process dies.
pub(crate) struct Lock(File);

impl Lock {
    pub fn take(folder: &Path) -> Result<Self, Error> {
        let path = folder.join("lock");
        let file = open_private(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(folder.to_owned())),
            Err(TryLockError::Error(cause)) => Err(cause).at("lock", &path),
        }
    }
}

impl Drop for Lock {
    /// A child between fork and exec may hold the file open a moment longer.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn open_private(path: &Path) -> Result<File, Error> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path).at("open", path)
}
