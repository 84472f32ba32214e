//! The files that hold a project's blobs: append-only packs of zstd frames, each with an index by SHA-256.
//!
//! A blob is indexed only once it is on disk, so a kill or power cut leaves at worst bytes that the next writer overwrites.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::at_path;
use crate::snapshot::Hash;

/// A hash, an offset and a length.
const INDEX_RECORD_BYTES: u64 = 48;
/// A larger pack is followed by a new one. Pruning rewrites one at a time, and needs that much room.
const PACK_BYTES: u64 = 1 << 30;
/// What an interrupted writer can lose.
const UNSAVED_BYTES: u64 = 128 << 20;

/// It takes no lock, so whoever writes must keep other processes out.
pub(crate) struct Packs {
    folder: PathBuf,
    places: HashMap<Hash, Place>,
    by_number: BTreeMap<u32, Pack>,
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

impl Packs {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let (places, by_number, unsaved) = Default::default();
        let mut packs = Self { folder: folder.to_owned(), places, by_number, unsaved };
        packs.catch_up()?;
        Ok(packs)
    }

    /// Reads what other writers have added.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let number_of = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".index")?.parse::<u32>().ok();
        let mut numbers: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(number_of).collect();
        numbers.sort_unstable();
        for number in numbers {
            self.read_index(number).map_err(at_path(&path(&self.folder, number, "pack")))?;
        }
        Ok(())
    }

    pub fn has(&self, hash: &Hash) -> bool {
        self.places.contains_key(hash)
    }

    /// The blob's zstd frame.
    pub fn frame(&self, hash: &Hash) -> Option<Section> {
        self.places.get(hash).map(|place| self.section(*place))
    }

    /// `fill` writes one frame, and returns the hash of its content.
    pub fn append(&mut self, fill: impl FnOnce(&mut Section) -> io::Result<Hash>) -> io::Result<Hash> {
        if self.by_number.last_key_value().is_none_or(|(_, newest)| newest.end > PACK_BYTES) {
            self.start_pack().map_err(at_path(&self.folder))?;
        }
        let (&number, pack) = self.by_number.iter_mut().next_back().ok_or(io::ErrorKind::NotFound)?;
        let mut out = Section { file: pack.data.clone(), position: pack.end, end: u64::MAX };
        let hash = fill(&mut out).map_err(at_path(&self.folder))?;
        let place = Place { pack: number, offset: pack.end, len: out.position - pack.end };
        pack.end = out.position;
        self.places.insert(hash, place);
        self.unsaved.push((hash, place));
        if out.position - self.unsaved[0].1.offset > UNSAVED_BYTES {
            self.commit()?;
        }
        Ok(hash)
    }

    /// Syncs what was appended, and then indexes it.
    pub fn commit(&mut self) -> io::Result<()> {
        let Some(mut newest) = self.by_number.last_entry().filter(|_| !self.unsaved.is_empty()) else { return Ok(()) };
        let (index, pack) = (path(&self.folder, *newest.key(), "index"), newest.get_mut());
        let mut records = Vec::new();
        for (hash, place) in &self.unsaved {
            records.extend([&hash[..], &place.offset.to_le_bytes(), &place.len.to_le_bytes()].concat());
        }
        let save = || {
            pack.data.sync_data()?;
            // This also overwrites the part of a record that a kill may have left.
            File::options().write(true).open(&index)?.write_all_at(&records, pack.index_len)
        };
        save().map_err(at_path(&self.folder))?;
        pack.index_len += records.len() as u64;
        self.unsaved.clear();
        Ok(())
    }

    /// Forgets what was appended since the last commit.
    pub fn roll_back(&mut self) {
        for (hash, place) in self.unsaved.drain(..).rev() {
            self.places.remove(&hash);
            if let Some(pack) = self.by_number.get_mut(&place.pack) {
                pack.end = place.offset;
            }
        }
    }

    /// How many bytes the blobs other than `live` take.
    pub fn bytes_apart_from(&self, live: &HashSet<Hash>) -> u64 {
        let dead = self.places.iter().filter(|(hash, _)| !live.contains(*hash));
        dead.map(|(_, place)| place.len + INDEX_RECORD_BYTES).sum()
    }

    /// Deletes all other blobs, by writing anew each pack that has one.
    pub fn retain(&mut self, live: &HashSet<Hash>) -> io::Result<()> {
        for number in Vec::from_iter(self.by_number.keys().copied()) {
            let in_pack = self.places.iter().filter(|(_, place)| place.pack == number);
            let (mut kept, dead): (Vec<_>, Vec<_>) =
                in_pack.map(|(hash, place)| (*hash, *place)).partition(|(hash, _)| live.contains(hash));
            if dead.is_empty() {
                continue;
            }
            kept.sort_by_key(|(_, place)| place.offset);
            self.start_pack()?;
            for (hash, place) in kept {
                let mut frame = self.section(place);
                self.append(|out| io::copy(&mut frame, out).map(|_| hash))?;
            }
            self.commit()?;
            File::open(&self.folder)?.sync_all()?;
            fs::remove_file(path(&self.folder, number, "index"))?;
            fs::remove_file(path(&self.folder, number, "pack"))?;
            // An open file would keep its room.
            self.by_number.remove(&number);
            self.places.retain(|_, place| place.pack != number);
        }
        Ok(())
    }

    fn read_index(&mut self, number: u32) -> io::Result<()> {
        let [pack_path, index_path] = ["pack", "index"].map(|extension| path(&self.folder, number, extension));
        let pack = match self.by_number.entry(number) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => {
                let data = File::options().read(true).write(true).open(pack_path)?;
                slot.insert(Pack { data: data.into(), index_len: 0, end: 0 })
            }
        };
        let (mut file, mut records) = (File::open(index_path)?, Vec::new());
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
        self.places.reserve(records.len());
        for (hash, place) in records.filter_map(parse) {
            pack.end = pack.end.max(place.offset + place.len);
            self.places.insert(hash, place);
        }
        Ok(())
    }

    fn start_pack(&mut self) -> io::Result<()> {
        self.commit()?;
        let number = self.by_number.last_key_value().map_or(1, |(newest, _)| newest.saturating_add(1));
        for extension in ["pack", "index"] {
            File::options().append(true).create(true).open(path(&self.folder, number, extension))?;
        }
        self.read_index(number)
    }

    fn section(&self, place: Place) -> Section {
        let file = self.by_number[&place.pack].data.clone();
        Section { file, position: place.offset, end: place.offset + place.len }
    }
}

fn path(folder: &Path, number: u32, extension: &str) -> PathBuf {
    folder.join(format!("{number}.{extension}"))
}

/// Part of a file that many threads use at once.
pub(crate) struct Section {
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
