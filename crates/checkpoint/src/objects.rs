//! A project's blobs: append-only packs of zstd frames, each with an index by SHA-256.
//!
//! A blob is indexed only once it is on disk, so a kill or power cut leaves at worst bytes that the next writer overwrites.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ring::digest;
use zstd::bulk::Compressor;

use crate::error::at_path;
use crate::snapshot::{Hash, Node};

/// A hash, an offset and a length.
const INDEX_RECORD_BYTES: u64 = 48;
/// A larger pack is followed by a new one. Pruning rewrites one at a time, and needs that much room.
const PACK_BYTES: u64 = 1 << 30;
/// What an interrupted writer can lose.
const UNSAVED_BYTES: u64 = 128 << 20;
/// Larger content is streamed.
const IN_MEMORY_BYTES: u64 = 4 << 20;
const LEVEL: i32 = 1;
const LOCK_WAIT: Duration = Duration::from_secs(120);

pub(crate) type IsAbandoned<'a> = &'a (dyn Fn() -> bool + Sync);

pub(crate) trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

pub(crate) struct Objects {
    pub folder: PathBuf,
    index: Mutex<Index>,
    /// Blobs that were worked out and not stored, such as the result of a merge.
    remembered: Mutex<HashMap<Hash, Vec<u8>>>,
    /// Locked, shared with all other users, so that nothing is pruned meanwhile.
    in_use: File,
}

#[derive(Default)]
struct Index {
    places: HashMap<Hash, Place>,
    packs: BTreeMap<u32, Pack>,
    /// The blobs at the end of the newest pack that its index lacks.
    unsaved: Vec<(Hash, Place)>,
}

#[derive(Clone, Copy)]
struct Place {
    pack: u32,
    offset: u64,
    len: u64,
}

struct Pack {
    data: Arc<File>,
    /// How much of its index has been read.
    index_len: u64,
    /// Where its last blob ends.
    end: u64,
}

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    as_hash(digest::digest(&digest::SHA256, bytes))
}

pub(crate) fn hash_all(source: &mut dyn Read) -> io::Result<Hash> {
    copy_hashing(source, &mut io::sink())
}

fn as_hash(digest: digest::Digest) -> Hash {
    let mut hash = Hash::default();
    hash.copy_from_slice(digest.as_ref());
    hash
}

fn copy_hashing(source: &mut dyn Read, out: &mut dyn Write) -> io::Result<Hash> {
    let (mut context, mut buffer) = (digest::Context::new(&digest::SHA256), vec![0; 64 << 10]);
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(as_hash(context.finish())),
            len => {
                context.update(&buffer[..len]);
                out.write_all(&buffer[..len])?;
            }
        }
    }
}

impl Objects {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let in_use = File::create(folder.join("in-use")).map_err(at_path(folder))?;
        in_use.lock_shared().map_err(at_path(folder))?;
        let objects = Self { folder: folder.to_owned(), index: Mutex::default(), remembered: Mutex::default(), in_use };
        objects.catch_up(&mut objects.index())?;
        Ok(objects)
    }

    /// Keeps all others out for as long as this lives. Returns false if another has it open.
    pub fn take_over(&self) -> bool {
        self.in_use.try_lock().is_ok()
    }

    pub fn has(&self, hash: &Hash) -> bool {
        self.index().places.contains_key(hash)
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
        self.catch_up(&mut self.index())?;
        Ok(Batch { objects: self, lock })
    }

    /// How many bytes the blobs other than `live` take.
    pub fn bytes_apart_from(&self, live: &HashSet<Hash>) -> u64 {
        let index = self.index();
        index
            .places
            .iter()
            .filter(|(hash, _)| !live.contains(*hash))
            .map(|(_, place)| place.len + INDEX_RECORD_BYTES)
            .sum()
    }

    /// Deletes all other blobs. The caller must have taken over.
    pub fn retain(self, live: &HashSet<Hash>) -> io::Result<()> {
        let mut index = self.index();
        for number in Vec::from_iter(index.packs.keys().copied()) {
            let (mut kept, dead): (Vec<_>, Vec<_>) = (index.places.iter().map(|(hash, place)| (*hash, *place)))
                .filter(|(_, place)| place.pack == number)
                .partition(|(hash, _)| live.contains(hash));
            if dead.is_empty() {
                continue;
            }
            kept.sort_by_key(|(_, place)| place.offset);
            self.start_pack(&mut index)?;
            for (hash, place) in kept {
                let mut frame = index.section(place);
                self.append(&mut index, |out| io::copy(&mut frame, out).map(|_| hash))?;
            }
            self.commit(&mut index)?;
            File::open(&self.folder)?.sync_all()?;
            fs::remove_file(self.path(number, "index"))?;
            fs::remove_file(self.path(number, "pack"))?;
            // An open file would keep its room.
            index.packs.remove(&number);
        }
        Ok(())
    }

    fn reader(&self, hash: &Hash) -> io::Result<Box<dyn Read>> {
        if let Some(bytes) = self.remembered().get(hash) {
            return Ok(Box::new(io::Cursor::new(bytes.clone())));
        }
        let mut index = self.index();
        if !index.places.contains_key(hash) {
            self.catch_up(&mut index)?;
        }
        let place = *index.places.get(hash).ok_or_else(|| self.damaged())?;
        Ok(Box::new(zstd::Decoder::new(index.section(place))?))
    }

    /// Reads what other writers have added.
    fn catch_up(&self, index: &mut Index) -> io::Result<()> {
        let number_of = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".index")?.parse::<u32>().ok();
        let mut numbers: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(number_of).collect();
        numbers.sort_unstable();
        for number in numbers {
            self.read_index(index, number).map_err(at_path(&self.path(number, "pack")))?;
        }
        Ok(())
    }

    fn read_index(&self, Index { places, packs, .. }: &mut Index, number: u32) -> io::Result<()> {
        let pack = match packs.entry(number) {
            std::collections::btree_map::Entry::Occupied(open) => open.into_mut(),
            std::collections::btree_map::Entry::Vacant(slot) => {
                let data = File::options().read(true).write(true).open(self.path(number, "pack"))?;
                slot.insert(Pack { data: data.into(), index_len: 0, end: 0 })
            }
        };
        let (mut file, mut records) = (File::open(self.path(number, "index"))?, Vec::new());
        file.seek(SeekFrom::Start(pack.index_len))?;
        file.read_to_end(&mut records)?;
        let size = pack.data.metadata()?.len();
        let parse = |record: &[u8]| {
            let (hash, place) = record.split_first_chunk()?;
            let (offset, len) = (u64::from_le_bytes(*place.first_chunk()?), u64::from_le_bytes(*place.last_chunk()?));
            (offset.checked_add(len)? <= size).then_some((*hash, Place { pack: number, offset, len }))
        };
        let records = records.chunks_exact(INDEX_RECORD_BYTES as usize);
        pack.index_len += records.len() as u64 * INDEX_RECORD_BYTES;
        places.reserve(records.len());
        for (hash, place) in records.filter_map(parse) {
            pack.end = pack.end.max(place.offset + place.len);
            places.insert(hash, place);
        }
        Ok(())
    }

    fn start_pack(&self, index: &mut Index) -> io::Result<()> {
        self.commit(index)?;
        let number = index.packs.last_key_value().map_or(1, |(newest, _)| newest.saturating_add(1));
        for extension in ["pack", "index"] {
            File::options().append(true).create(true).open(self.path(number, extension))?;
        }
        self.read_index(index, number)
    }

    /// `fill` writes one frame, and returns the hash of its content.
    fn append(&self, index: &mut Index, fill: impl FnOnce(&mut Section) -> io::Result<Hash>) -> io::Result<Hash> {
        if index.packs.last_key_value().is_none_or(|(_, newest)| newest.end > PACK_BYTES) {
            self.start_pack(index).map_err(at_path(&self.folder))?;
        }
        let mut newest = index.packs.last_entry().ok_or(io::ErrorKind::NotFound)?;
        let (number, pack) = (*newest.key(), newest.get_mut());
        let mut out = Section { file: pack.data.clone(), position: pack.end, end: u64::MAX };
        let hash = fill(&mut out).map_err(at_path(&self.folder))?;
        let place = Place { pack: number, offset: pack.end, len: out.position - pack.end };
        pack.end = out.position;
        index.places.insert(hash, place);
        index.unsaved.push((hash, place));
        if out.position - index.unsaved[0].1.offset > UNSAVED_BYTES {
            self.commit(index)?;
        }
        Ok(hash)
    }

    fn commit(&self, Index { packs, unsaved, .. }: &mut Index) -> io::Result<()> {
        let Some((number, pack)) = packs.iter_mut().next_back().filter(|_| !unsaved.is_empty()) else { return Ok(()) };
        let mut records = Vec::new();
        for (hash, place) in unsaved.iter() {
            records.extend([&hash[..], &place.offset.to_le_bytes(), &place.len.to_le_bytes()].concat());
        }
        let save = || {
            pack.data.sync_data()?;
            // This also overwrites the part of a record that a kill may have left.
            File::options().write(true).open(self.path(*number, "index"))?.write_all_at(&records, pack.index_len)
        };
        save().map_err(at_path(&self.folder))?;
        pack.index_len += records.len() as u64;
        unsaved.clear();
        Ok(())
    }

    fn damaged(&self) -> io::Error {
        io::Error::other(format!("{} is damaged, and lacks part of a checkpoint", self.folder.display()))
    }

    fn path(&self, number: u32, extension: &str) -> PathBuf {
        self.folder.join(format!("{number}.{extension}"))
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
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

impl Index {
    fn section(&self, place: Place) -> Section {
        Section { file: self.packs[&place.pack].data.clone(), position: place.offset, end: place.offset + place.len }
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
        self.objects.commit(&mut self.objects.index())
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        let Index { places, packs, unsaved } = &mut *self.objects.index();
        for (hash, place) in unsaved.drain(..).rev() {
            places.remove(&hash);
            if let Some(pack) = packs.get_mut(&place.pack) {
                pack.end = place.offset;
            }
        }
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
            let mut index = self.objects.index();
            if !index.places.contains_key(&hash) {
                self.objects.append(&mut index, |out| out.write_all(&frame).map(|()| hash))?;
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
        self.objects.append(&mut self.objects.index(), |out| {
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

/// Part of a file that many threads use at once.
struct Section {
    file: Arc<File>,
    position: u64,
    end: u64,
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.end - self.position).min(buffer.len() as u64) as usize;
        let len = self.file.read_at(&mut buffer[..wanted], self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Write for Section {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.file.write_at(bytes, self.position)?;
        self.position += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
