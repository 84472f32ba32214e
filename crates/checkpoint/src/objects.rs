//! A project's blobs by their hash, shared among threads and processes. What is read is checked against its hash.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use zstd::bulk::Compressor;

use crate::error::at_path;
use crate::hashing::{copy_hashing, hash, hash_all};
use crate::packs::Packs;
use crate::snapshot::{Hash, Node};

/// Larger content is streamed.
const IN_MEMORY_BYTES: u64 = 4 << 20;
const LEVEL: i32 = 1;
const LOCK_WAIT: Duration = Duration::from_secs(120);

pub(crate) type IsAbandoned<'a> = &'a (dyn Fn() -> bool + Sync);

pub(crate) trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

pub(crate) struct Objects {
    pub folder: PathBuf,
    packs: Mutex<Packs>,
    /// Blobs that were worked out and not stored, such as the result of a merge.
    remembered: Mutex<HashMap<Hash, Vec<u8>>>,
    /// Locked, shared with all other users, so that nothing is pruned meanwhile.
    in_use: File,
}

impl Objects {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let in_use = File::create(folder.join("in-use")).map_err(at_path(folder))?;
        in_use.lock_shared().map_err(at_path(folder))?;
        let packs = Packs::open(folder)?.into();
        Ok(Self { folder: folder.to_owned(), packs, remembered: Mutex::default(), in_use })
    }

    /// Keeps all others out for as long as this lives. Returns false if another has it open.
    pub fn take_over(&self) -> bool {
        self.in_use.try_lock().is_ok()
    }

    pub fn has(&self, hash: &Hash) -> bool {
        self.packs().has(hash)
    }

    pub fn can_read(&self, hash: &Hash) -> bool {
        self.has(hash) || self.remembered().contains_key(hash)
    }

    /// Makes `bytes` readable like a stored blob, for as long as this lives.
    pub fn remember(&self, bytes: Vec<u8>) -> Hash {
        let hash = hash(&bytes);
        self.remembered().insert(hash, bytes);
        hash
    }

    pub fn get(&self, hash: &Hash) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy_to(hash, &mut bytes).map(|()| bytes)
    }

    /// Empty if there is no file or link.
    pub fn content(&self, node: Node) -> io::Result<Vec<u8>> {
        node.blob().map_or(Ok(Vec::new()), |hash| self.get(hash))
    }

    /// `None` if it is larger.
    pub fn get_up_to(&self, wanted: &Hash, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        self.reader(wanted)?.take(max_bytes + 1).read_to_end(&mut bytes).map_err(|_| self.damaged())?;
        match bytes.len() as u64 {
            len if len > max_bytes => Ok(None),
            _ if hash(&bytes) == *wanted => Ok(Some(bytes)),
            _ => Err(self.damaged()),
        }
    }

    pub fn copy_to(&self, wanted: &Hash, out: &mut dyn Write) -> io::Result<()> {
        match copy_hashing(&mut self.reader(wanted)?, out) {
            Ok(hash) if hash == *wanted => Ok(()),
            // The decoder's own errors have no number.
            Err(error) if error.raw_os_error().is_some() => Err(error),
            _ => Err(self.damaged()),
        }
    }

    /// Waits for other writers.
    pub fn write(&self, is_abandoned: IsAbandoned) -> io::Result<Batch<'_>> {
        let (lock, start) = (File::create(self.folder.join("lock")).map_err(at_path(&self.folder))?, Instant::now());
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_WAIT && !is_abandoned() => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(at_path(&self.folder)(io::Error::other("another uncut is using it")));
                }
                Err(TryLockError::Error(error)) => return Err(at_path(&self.folder)(error)),
            }
        }
        self.packs().catch_up()?;
        Ok(Batch { objects: self, lock })
    }

    /// How many bytes the blobs other than `live` take.
    pub fn bytes_apart_from(&self, live: &HashSet<Hash>) -> u64 {
        self.packs().bytes_apart_from(live)
    }

    /// Deletes all other blobs. The caller must have taken over.
    pub fn retain(self, live: &HashSet<Hash>) -> io::Result<()> {
        self.packs().retain(live)
    }

    fn reader(&self, hash: &Hash) -> io::Result<Box<dyn Read>> {
        if let Some(bytes) = self.remembered().get(hash) {
            return Ok(Box::new(io::Cursor::new(bytes.clone())));
        }
        let mut packs = self.packs();
        if !packs.has(hash) {
            packs.catch_up()?;
        }
        let frame = packs.frame(hash).ok_or_else(|| self.damaged())?;
        Ok(Box::new(zstd::Decoder::new(frame)?))
    }

    fn damaged(&self) -> io::Error {
        io::Error::other(format!("{} is damaged, and lacks part of a checkpoint", self.folder.display()))
    }

    fn packs(&self) -> MutexGuard<'_, Packs> {
        self.packs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remembered(&self) -> MutexGuard<'_, HashMap<Hash, Vec<u8>>> {
        self.remembered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Objects {
    /// A child between fork and exec may hold the file open a moment longer.
    fn drop(&mut self) {
        let _ = self.in_use.unlock();
    }
}

/// The right to add blobs. Those that are not committed go with it.
pub(crate) struct Batch<'a> {
    objects: &'a Objects,
    lock: File,
}

impl Batch<'_> {
    /// One for each thread that writes.
    pub fn writer(&self) -> io::Result<Writer<'_>> {
        Ok(Writer { objects: self.objects, compressor: Compressor::new(LEVEL)? })
    }

    /// Makes what was written so far visible to other readers.
    pub fn commit(&self) -> io::Result<()> {
        self.objects.packs().commit()
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.objects.packs().roll_back();
        let _ = self.lock.unlock();
    }
}

pub(crate) struct Writer<'a> {
    objects: &'a Objects,
    compressor: Compressor<'static>,
}

impl Writer<'_> {
    pub fn put(&mut self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = hash(bytes);
        if !self.objects.has(&hash) {
            let frame = self.compressor.compress(bytes)?;
            let mut packs = self.objects.packs();
            if !packs.has(&hash) {
                packs.append(|out| out.write_all(&frame).map(|()| hash))?;
            }
        }
        Ok(hash)
    }

    /// Takes no more than there is now, however fast the source grows.
    pub fn put_all(&mut self, source: &mut dyn Source) -> io::Result<Hash> {
        let len = source.seek(SeekFrom::End(0))?;
        source.rewind()?;
        if len <= IN_MEMORY_BYTES {
            let mut bytes = Vec::with_capacity(len as usize);
            source.take(len).read_to_end(&mut bytes)?;
            return self.put(&bytes);
        }
        let hash = hash_all(&mut source.take(len))?;
        if self.objects.has(&hash) {
            return Ok(hash);
        }
        source.rewind()?;
        self.objects.packs().append(|out| {
            let mut encoder = zstd::Encoder::new(out, LEVEL)?;
            let hash = copy_hashing(&mut source.take(len), &mut encoder)?;
            encoder.finish().map(|_| hash)
        })
    }

    /// Stores the node's blob, if that is only remembered.
    pub fn keep(&mut self, node: Node) -> io::Result<()> {
        match node.blob() {
            Some(hash) if !self.objects.has(hash) => self.put(&self.objects.get(hash)?).map(drop),
            _ => Ok(()),
        }
    }
}
