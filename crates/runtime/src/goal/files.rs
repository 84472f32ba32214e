//! Telling whether a round of work has changed any file. It needs no checkpoints, which may be off.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// The files under some folders that git does not ignore, as last seen.
#[derive(Default)]
pub struct Files {
    folders: Vec<PathBuf>,
    seen: BTreeMap<PathBuf, Seen>,
}

#[derive(Clone, Copy)]
struct Seen {
    size: u64,
    mode: u32,
    changed_at: (i64, i64),
    /// A file is read only once it has been written to.
    hash: Option<u128>,
    /// It grew between the last two looks.
    has_grown: bool,
}

impl Files {
    pub fn under(folders: Vec<PathBuf>) -> Self {
        Self { folders, seen: BTreeMap::new() }
    }

    /// Whether anything differs from the last look. `more` count even if they are ignored.
    pub fn look(&mut self, more: BTreeSet<PathBuf>) -> bool {
        let (mut earlier, mut has_changed) = (std::mem::take(&mut self.seen), false);
        let is_first = earlier.is_empty();
        for path in self.folders.iter().flat_map(|folder| unignored(folder)).chain(more).collect::<BTreeSet<_>>() {
            let Ok(found) = path.symlink_metadata() else { continue };
            let (size, mode, changed_at) = (found.size(), found.mode(), (found.ctime(), found.ctime_nsec()));
            let old = earlier.remove(&path);
            let mut new =
                Seen { size, mode, changed_at, hash: None, has_grown: old.is_some_and(|old| size > old.size) };
            match old {
                Some(old) if (old.size, old.changed_at) == (size, changed_at) => new.hash = old.hash,
                // What grew during the check and grows still is a log, such as that of this very run.
                Some(old) if old.has_grown && new.has_grown => {}
                None if is_first => has_changed = true,
                _ => {
                    new.hash = hash(&path);
                    has_changed |= old.is_none_or(|old| old.hash != new.hash || old.mode != mode);
                }
            }
            self.seen.insert(path, new);
        }
        has_changed || !earlier.is_empty()
    }
}

fn unignored(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_wanted = |entry: &ignore::DirEntry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git" && !uncut_checkpoint::is_rebuildable(entry.path(), is_folder, false)
    };
    let entries =
        ignore::WalkBuilder::new(folder).hidden(false).ignore(false).filter_entry(is_wanted).build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()));
    files.map(ignore::DirEntry::into_path)
}

fn hash(path: &Path) -> Option<u128> {
    if let Ok(target) = path.read_link() {
        return Some(xxh3_128(target.as_os_str().as_encoded_bytes()));
    }
    let mut hasher = Xxh3::new();
    std::io::copy(&mut File::open(path).ok().filter(|_| path.is_file())?, &mut hasher).ok()?;
    Some(hasher.digest128())
}
