//! Git's index, in its versions 2 to 4. Any `git status` may rewrite it, so it is compared and merged by entry.

use std::collections::{BTreeMap, BTreeSet};

use ring::digest;

/// Times, device, inode, mode, owner, group and size, ahead of the id.
const STATUS_BYTES: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HAS_MORE_FLAGS: u8 = 0x40;
const ID_LENGTHS: [usize; 2] = [20, 32];
const SPARSE: &[u8] = b"sdir";

#[derive(Default)]
pub(crate) struct Index {
    /// By path, with one entry for each stage.
    entries: BTreeMap<Vec<u8>, Vec<Entry>>,
    id_bytes: usize,
    is_sparse: bool,
}

/// As stored, up to the path.
#[derive(Clone)]
struct Entry(Vec<u8>);

/// The rest only saves git from reading the file.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.0[MODE] == other.0[MODE] && self.0[STATUS_BYTES..] == other.0[STATUS_BYTES..]
    }
}

impl Index {
    /// `None` if it is damaged, or split over two files. No bytes are an empty index.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::default());
        }
        ID_LENGTHS.into_iter().find_map(|id_bytes| Self::parse_with(bytes, id_bytes))
    }

    fn parse_with(bytes: &[u8], id_bytes: usize) -> Option<Self> {
        let mut rest = bytes.get(..bytes.len().checked_sub(id_bytes)?)?.strip_prefix(b"DIRC")?;
        let (version, count) =
            (take_number(&mut rest).filter(|version| (2..=4).contains(version))?, take_number(&mut rest)?);
        let (mut index, mut path) = (Self { id_bytes, ..Self::default() }, Vec::new());
        for _ in 0..count {
            let &[high, low] = rest.get(STATUS_BYTES + id_bytes..)?.first_chunk()?;
            let entry = rest.split_off(..STATUS_BYTES + id_bytes + if high & HAS_MORE_FLAGS == 0 { 2 } else { 4 })?;
            let shared = if version == 4 { path.len().checked_sub(take_offset(&mut rest)?)? } else { 0 };
            let name = rest.split_off(..rest.iter().position(|&byte| byte == 0)?)?;
            rest.split_off(..if version == 4 { 1 } else { padding(entry.len() + name.len()) })?;
            path.truncate(shared);
            path.extend(name);
            if usize::from(u16::from_be_bytes([high & 0x0f, low])) != path.len().min(0xfff) {
                return None;
            }
            index.entries.entry(path.clone()).or_default().push(Entry(entry.to_vec()));
        }
        while !rest.is_empty() {
            let (name, len) = (rest.split_off(..4)?, take_number(&mut rest)?);
            rest.split_off(..len)?;
            // An extension whose name starts with a capital may be left out.
            match name {
                SPARSE => index.is_sparse = true,
                [b'A'..=b'Z', ..] => {}
                _ => return None,
            }
        }
        Some(index)
    }

    pub fn paths_from(&self, start: &[u8]) -> impl Iterator<Item = &[u8]> {
        self.entries.range(start.to_vec()..).map(|(path, _)| &path[..])
    }

    pub fn has_same_entries(&self, other: &Self) -> bool {
        self.entries == other.entries
    }

    /// Puts back the entries that differ between `before` and `after`. Returns false if one of them had changed again.
    pub fn revert(&mut self, before: &Self, after: &Self) -> bool {
        let mut is_clean = true;
        for path in before.entries.keys().chain(after.entries.keys()).collect::<BTreeSet<_>>() {
            let [current, was, became] = [&*self, before, after].map(|index| index.entries.get(path));
            if was != became {
                is_clean &= current == became || current == was;
                match was.cloned() {
                    Some(entries) => self.entries.insert(path.clone(), entries),
                    None => self.entries.remove(path),
                };
            }
        }
        self.id_bytes = self.id_bytes.max(before.id_bytes).max(after.id_bytes);
        self.is_sparse |= before.is_sparse;
        // A file cannot also be a folder.
        let is_also_folder = |path: &Vec<u8>| {
            let folder = [path, &b"/"[..]].concat();
            self.paths_from(&folder).next().is_some_and(|next| next.starts_with(&folder))
        };
        let clashes: Vec<_> = self.entries.keys().filter(|path| is_also_folder(path)).cloned().collect();
        for path in &clashes {
            self.entries.remove(path);
        }
        is_clean && clashes.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let entries = || self.entries.iter().flat_map(|(path, stages)| stages.iter().map(move |entry| (path, entry)));
        let has_more_flags = entries().any(|(_, entry)| entry.0.len() > STATUS_BYTES + self.id_bytes + 2);
        let (version, count) = (if has_more_flags { 3_u32 } else { 2 }, entries().count() as u32);
        let mut bytes = [*b"DIRC", version.to_be_bytes(), count.to_be_bytes()].concat();
        for (path, Entry(entry)) in entries() {
            bytes.extend(entry);
            bytes.extend(path);
            bytes.resize(bytes.len() + padding(entry.len() + path.len()), 0);
        }
        if self.is_sparse {
            bytes.extend([SPARSE, &[0; 4]].concat());
        }
        let algorithm = if self.id_bytes == 32 { &digest::SHA256 } else { &digest::SHA1_FOR_LEGACY_USE_ONLY };
        let sum = digest::digest(algorithm, &bytes);
        bytes.extend(sum.as_ref());
        bytes
    }
}

fn padding(entry_bytes: usize) -> usize {
    8 - entry_bytes % 8
}

fn take_number(rest: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?) as usize)
}

/// Git's number of varying length.
fn take_offset(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damage_makes_it_panic_and_what_it_writes_it_reads() {
        let entry = |path: &[u8]| {
            let fixed = [&[7; STATUS_BYTES + 20][..], &[0, path.len() as u8]].concat();
            (path.to_vec(), vec![Entry(fixed)])
        };
        let index = Index { entries: [entry(b"a"), entry(b"dir/b.txt")].into(), id_bytes: 20, is_sparse: true };
        assert!(Index::parse(&index.to_bytes()).unwrap().has_same_entries(&index));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut bytes = index.to_bytes();
            bytes[7] = random.u8(2..5);
            for _ in 0..3 {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            bytes.truncate(bytes.len() - random.usize(..3) * random.usize(..60));
            if let Some(mut damaged) = Index::parse(&bytes) {
                damaged.revert(&index, &Index::default());
                damaged.to_bytes();
            }
        }
    }
}
