//! An append-only file of zstd blobs, and its index by SHA-256.
//!
//! A blob is indexed only once it is on disk, so a kill or power cut leaves at worst bytes that nothing refers to.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use zstd::bulk::Compressor;

use crate::error::at_path;

pub(crate) type Hash = [u8; 32];

/// A hash, an offset and a length.
const INDEX_RECORD_BYTES: usize = 48;
/// The index is read whole, so it must stay small however small the blobs are.
const MAX_BLOBS: usize = 1_000_000;

pub(crate) struct Pack {
    path: PathBuf,
    data: File,
    index: Mutex<Index>,
}

struct Index {
    places: HashMap<Hash, (u64, u64)>,
    end: u64,
    unsaved: Vec<u8>,
}

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    let mut hash = Hash::default();
    hash.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref());
    hash
}

impl Pack {
    pub fn create(path: &Path) -> io::Result<Self> {
        for file in [path.with_extension("index"), path.to_owned()] {
            File::create(&file).map_err(at_path(&file))?;
        }
        Self::open(path, true)
    }

    /// A writer must hold the project's lock from before this call.
    pub fn open(path: &Path, writes: bool) -> io::Result<Self> {
        let records = fs::read(path.with_extension("index")).map_err(at_path(path))?;
        let data = File::options().read(true).write(writes).open(path).map_err(at_path(path))?;
        let end = data.metadata()?.len();
        let parse = |record: &[u8]| {
            let (hash, place) = record.split_first_chunk()?;
            let (offset, len) = (u64::from_le_bytes(*place.first_chunk()?), u64::from_le_bytes(*place.last_chunk()?));
            (offset.checked_add(len)? <= end).then_some((*hash, (offset, len)))
        };
        let mut places = HashMap::with_capacity(records.len() / INDEX_RECORD_BYTES);
        places.extend(records.chunks_exact(INDEX_RECORD_BYTES).filter_map(parse));
        Ok(Self { path: path.to_owned(), data, index: Mutex::new(Index { places, end, unsaved: Vec::new() }) })
    }

    pub fn is_full(&self, max_bytes: u64) -> bool {
        let index = self.index();
        index.end > max_bytes || index.places.len() > MAX_BLOBS
    }

    pub fn has(&self, hash: &Hash) -> bool {
        self.index().places.contains_key(hash)
    }

    pub fn get(&self, wanted: &Hash) -> io::Result<Vec<u8>> {
        let damaged =
            || io::Error::other(format!("{} is damaged, and lacks part of a checkpoint", self.path.display()));
        let (offset, len) = *self.index().places.get(wanted).ok_or_else(damaged)?;
        let mut packed = vec![0; len as usize];
        self.data.read_exact_at(&mut packed, offset).map_err(at_path(&self.path))?;
        zstd::decode_all(&packed[..]).ok().filter(|bytes| hash(bytes) == *wanted).ok_or_else(damaged)
    }

    /// One for each thread that writes.
    pub fn writer(&self) -> io::Result<Writer<'_>> {
        Ok(Writer { pack: self, compressor: Compressor::new(1)? })
    }

    /// Makes what was written so far visible to later readers.
    pub fn commit(&self) -> io::Result<()> {
        let records = std::mem::take(&mut self.index().unsaved);
        if records.is_empty() {
            return Ok(());
        }
        let save = || {
            self.data.sync_data()?;
            let mut file = File::options().append(true).open(self.path.with_extension("index"))?;
            let len = file.metadata()?.len();
            // A kill may have left part of a record.
            file.set_len(len - len % INDEX_RECORD_BYTES as u64)?;
            file.write_all(&records)
        };
        save().map_err(at_path(&self.path))
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Writer<'a> {
    pack: &'a Pack,
    compressor: Compressor<'static>,
}

impl Writer<'_> {
    pub fn put(&mut self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = hash(bytes);
        if !self.pack.has(&hash) {
            let packed = self.compressor.compress(bytes)?;
            let mut index = self.pack.index();
            let (offset, len) = (index.end, packed.len() as u64);
            self.pack.data.write_all_at(&packed, offset).map_err(at_path(&self.pack.path))?;
            index.end += len;
            index.places.insert(hash, (offset, len));
            index.unsaved.extend([&hash[..], &offset.to_le_bytes(), &len.to_le_bytes()].concat());
        }
        Ok(hash)
    }
}
