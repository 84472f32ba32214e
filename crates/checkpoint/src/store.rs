//! The store, and each project's folder in it: its lock, its numbered packs and their expiry.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::at_path;
use crate::format;
use crate::pack::{Hash, Pack};
use crate::scope::Limits;
use crate::snapshot::Snapshot;

const LOCK_WAIT: Duration = Duration::from_secs(120);
const KEEP_UNUSED: Duration = Duration::from_hours(30 * 24);

/// Where a checkpoint is. A checkpoint needs no pack but its own.
#[derive(Clone, Copy)]
pub(crate) struct Id {
    pub project: u64,
    pub pack: u32,
    pub hash: Hash,
}

impl Id {
    pub fn parse(text: &str) -> io::Result<Self> {
        let parse = || {
            let [project, pack, hash] = text.split('-').collect::<Vec<_>>()[..] else { return None };
            let (project, hash) = (u64::from_str_radix(project, 16).ok()?, hex::decode(hash).ok()?);
            Some(Self { project, pack: pack.parse().ok()?, hash: hash.try_into().ok()? })
        };
        parse().ok_or_else(|| io::Error::other(format!("{text:?} is not a checkpoint's id")))
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:016x}-{}-{}", self.project, self.pack, hex::encode(self.hash))
    }
}

pub(crate) fn project_key(project: &Path) -> u64 {
    xxhash_rust::xxh3::xxh3_64(project.as_os_str().as_bytes())
}

pub struct Store {
    folder: PathBuf,
    pub(crate) limits: Limits,
}

impl Store {
    /// Touches nothing until it is used.
    pub fn new(folder: PathBuf, limits: Limits) -> Self {
        Self { folder, limits }
    }

    /// Waits for other writers. The lock ends with the file, or with the process.
    pub(crate) fn lock(&self, project: u64, is_abandoned: &dyn Fn() -> bool) -> io::Result<File> {
        let (folder, start) = (self.folder_of(project), Instant::now());
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(at_path(&folder))?;
        let lock = File::create(folder.join("lock")).map_err(at_path(&folder))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_WAIT && !is_abandoned() => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(at_path(&folder)(io::Error::other("another uncut is using it")));
                }
                Err(TryLockError::Error(error)) => return Err(at_path(&folder)(error)),
            }
        }
    }

    pub(crate) fn load(&self, id: Id, writes: bool) -> io::Result<(Pack, Snapshot)> {
        let expired = || {
            let folder = self.folder.display();
            io::Error::other(format!("the checkpoint is no longer in {folder}: it has expired or was deleted"))
        };
        let pack = match Pack::open(&self.pack_path(id.project, id.pack), writes) {
            Ok(pack) if pack.has(&id.hash) => pack,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Err(expired()),
        };
        let snapshot = format::load(&pack, &id.hash)?;
        Ok((pack, snapshot))
    }

    /// The pack to write to, and its number. Starting a new one is the moment at which old ones go.
    pub(crate) fn current_pack(&self, project: u64) -> io::Result<(u32, Pack)> {
        let number_of = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".pack")?.parse::<u32>().ok();
        let numbers: Vec<_> = fs::read_dir(self.folder_of(project))?.flatten().filter_map(number_of).collect();
        let newest = numbers.iter().copied().max().unwrap_or(0);
        match Pack::open(&self.pack_path(project, newest), true) {
            Ok(pack) if !pack.is_full(self.limits.pack_bytes) => return Ok((newest, pack)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        // What cannot be deleted now is tried again with the next pack.
        for old in numbers.into_iter().filter(|&number| number < newest) {
            let path = self.pack_path(project, old);
            let _ = (fs::remove_file(path.with_extension("index")), fs::remove_file(path));
        }
        for other in fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()) {
            let last_locked = other.join("lock").metadata().and_then(|lock| lock.modified());
            if last_locked.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEEP_UNUSED)) {
                let _ = fs::remove_dir_all(other);
            }
        }
        let next = newest.saturating_add(1);
        Ok((next, Pack::create(&self.pack_path(project, next))?))
    }

    pub(crate) fn folder_of(&self, project: u64) -> PathBuf {
        self.folder.join(format!("{project:016x}"))
    }

    fn pack_path(&self, project: u64, number: u32) -> PathBuf {
        self.folder_of(project).join(format!("{number}.pack"))
    }
}
