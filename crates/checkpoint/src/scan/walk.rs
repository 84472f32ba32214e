//! Listing paths and choosing which are recorded, without reading any content.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::parallel;
use super::rebuildable::is_rebuildable;
use super::rules::{FolderRules, Rules};
use super::watch::Watcher;
use crate::disk::MODE_BITS;
use crate::objects::IsAbandoned;
use crate::scope::{Limits, Scope};
use crate::snapshot::{Entries, Entry, Node, Stamp};

const FOLDERS_AT_A_TIME: usize = 16;

pub(crate) struct Walk<'a> {
    pub scope: &'a Scope,
    pub limits: Limits,
    /// What is recorded so far in this turn. It stays so, whatever happens to its size or to the rules.
    pub chosen: &'a Entries,
    pub watcher: Option<&'a Watcher>,
    pub is_abandoned: IsAbandoned<'a>,
}

#[derive(Default)]
pub(crate) struct Listing {
    /// Those that need no reading.
    pub entries: Vec<(OsString, Entry)>,
    /// The files and links to record.
    pub files: Vec<(OsString, Stamp)>,
    /// Files that git tracks in folders that are left out.
    pub tracked: Vec<PathBuf>,
    /// Ignored files and folders that are left out for their size alone.
    pub too_large: Vec<PathBuf>,
    /// A file has another name, which changes with it and causes no event.
    pub has_hard_link: bool,
    /// Still to be entered.
    folders: Vec<(PathBuf, Metadata, FolderRules)>,
    /// The size of the files outside git's folders.
    bytes: u64,
}

impl Walk<'_> {
    /// Lists `tops` and all that they hold. Another root among that is not entered, so it must be in `tops` too.
    pub fn list(&self, tops: &[PathBuf], rules: &mut Rules) -> io::Result<Listing> {
        let mut all = Listing::default();
        for top in tops {
            let is_root = self.scope.is_root(top);
            match (top.symlink_metadata(), top.parent()) {
                _ if self.scope.is_excluded(top) => all.leave_out(top.clone()),
                (Ok(found), _) if is_root && found.is_dir() => {
                    all.folders.push((top.clone(), found, rules.of(self.scope, top)));
                }
                (Ok(found), Some(parent)) => self.add(top.clone(), found, &rules.of(self.scope, parent), &mut all),
                _ if is_root => all.entries.push((top.into(), Node::Absent.into())),
                _ => {}
            }
        }
        let (count, bytes) = (AtomicU64::new(0), AtomicU64::new(0));
        while !all.folders.is_empty() {
            let level = std::mem::take(&mut all.folders);
            let parts = parallel::map(&level, FOLDERS_AT_A_TIME, |folders| {
                let mut part = Listing::default();
                for (folder, metadata, rules) in folders {
                    let names = self.enter(folder, metadata, rules, &mut part);
                    let size = std::mem::take(&mut part.bytes);
                    self.check(count.fetch_add(names, Relaxed) + names, bytes.fetch_add(size, Relaxed) + size, folder)?;
                }
                Ok(part)
            });
            for part in parts? {
                all.extend(part);
            }
        }
        Ok(all)
    }

    /// Adds a path whatever the rules say, without entering it.
    pub fn add_single(&self, path: &Path, listing: &mut Listing) {
        match path.symlink_metadata() {
            _ if self.scope.is_excluded(path) => {}
            Ok(found) if found.is_file() || found.is_symlink() => listing.files.push((path.into(), Stamp::of(&found))),
            Ok(_) => {}
            Err(_) => listing.entries.push((path.into(), Node::Absent.into())),
        }
    }

    /// Returns how many names the folder holds.
    fn enter(&self, folder: &Path, metadata: &Metadata, rules: &FolderRules, listing: &mut Listing) -> u64 {
        // Watching comes first, so that no change falls between the two.
        if let Some(watcher) = self.watcher {
            watcher.add(folder);
        }
        let room = self.limits.entries.saturating_add(1) as usize;
        let Ok(names) = fs::read_dir(folder).and_then(|names| names.take(room).collect::<io::Result<Vec<_>>>()) else {
            listing.leave_out(folder.to_owned());
            return 0;
        };
        listing.entries.push((folder.into(), Node::Folder { mode: metadata.mode() & MODE_BITS }.into()));
        let excluded: Vec<_> = self.scope.excluded.iter().filter(|path| path.parent() == Some(folder)).collect();
        for name in &names {
            let path = name.path();
            match name.metadata() {
                _ if self.scope.is_root(&path) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Ok(found) if !excluded.contains(&&path) => self.add(path, found, rules, listing),
                _ => listing.leave_out(path),
            }
        }
        names.len() as u64
    }

    /// `rules` are those of the folder that holds `path`.
    fn add(&self, path: PathBuf, found: Metadata, rules: &FolderRules, listing: &mut Listing) {
        if found.is_dir() {
            self.add_folder(path, found, rules, listing);
        } else if found.is_file() || found.is_symlink() {
            self.add_file(path, &found, rules, listing);
        } else {
            listing.leave_out(path);
        }
    }

    fn add_folder(&self, path: PathBuf, found: Metadata, rules: &FolderRules, listing: &mut Listing) {
        let is_ignored = rules.ignores(&path, true);
        let chosen = self.chosen.get(path.as_os_str()).map(|entry| entry.node);
        if !rules.is_git && !path.ends_with(".git") && !chosen.is_some_and(|node| node.is_folder()) {
            let is_made = is_rebuildable(&path, true, is_ignored);
            // The outermost ignored folder is measured with all that it holds.
            let is_too_large = !is_made && is_ignored && !rules.is_ignored && self.is_too_large(&path);
            if is_made || is_too_large {
                let tracked = rules.tracked(&path);
                if is_ignored || tracked.is_empty() {
                    listing.tracked.extend(tracked);
                    if is_too_large {
                        listing.too_large.push(path.clone());
                    }
                    return listing.leave_out(path);
                }
            }
        }
        let rules = rules.inside(&path, is_ignored);
        listing.folders.push((path, found, rules));
    }

    fn add_file(&self, path: PathBuf, found: &Metadata, rules: &FolderRules, listing: &mut Listing) {
        let (stamp, is_made) = (Stamp::of(found), is_rebuildable(&path, false, true));
        let chosen = self.chosen.get(path.as_os_str()).map(|entry| entry.node);
        let is_left_out = (is_made || stamp.size > self.limits.ignored_file_bytes || chosen == Some(Node::LeftOut))
            && chosen.is_none_or(|node| node.blob().is_none())
            && rules.ignores(&path, false)
            && rules.tracked(&path).is_empty();
        if is_left_out && is_made {
            listing.leave_out(path);
        } else if is_left_out {
            // The stamp lets the user be told that it changed, though it cannot be put back.
            listing.entries.push((path.clone().into(), Entry { node: Node::LeftOut, stamp: Some(stamp) }));
            listing.too_large.push(path);
        } else {
            if !rules.is_git {
                listing.bytes += stamp.size;
                listing.has_hard_link |= found.nlink() > 1;
            }
            listing.files.push((path.into(), stamp));
        }
    }

    /// Counts what an ignored folder would have recorded, and stops at the limit.
    fn is_too_large(&self, folder: &Path) -> bool {
        let (mut waiting, mut entries, mut bytes) = (vec![folder.to_owned()], 0, 0);
        while let Some(folder) = waiting.pop() {
            for name in fs::read_dir(folder).into_iter().flatten().flatten() {
                entries += 1;
                match name.metadata() {
                    Ok(found) if is_rebuildable(&name.path(), found.is_dir(), true) => {}
                    Ok(found) if found.is_dir() => waiting.push(name.path()),
                    Ok(found) if found.len() <= self.limits.ignored_file_bytes => bytes += found.len(),
                    _ => {}
                }
                if entries > self.limits.ignored_folder_entries || bytes > self.limits.ignored_folder_bytes {
                    return true;
                }
            }
        }
        false
    }

    fn check(&self, entries: u64, bytes: u64, folder: &Path) -> io::Result<()> {
        let limit = match self.limits {
            _ if (self.is_abandoned)() => return Err(io::ErrorKind::Interrupted.into()),
            Limits { entries: limit, .. } if entries > limit => format!("{limit} files"),
            Limits { total_bytes: limit, .. } if bytes > limit => format!("{} MiB", limit >> 20),
            _ => return Ok(()),
        };
        Err(io::Error::other(format!(
            "there are more than {limit} to record, counting {}. Work in a smaller folder, list what is generated in a \
             .gitignore, or set checkpoints = false",
            folder.display()
        )))
    }
}

impl Listing {
    fn leave_out(&mut self, path: PathBuf) {
        self.entries.push((path.into(), Node::LeftOut.into()));
    }

    fn extend(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.files.extend(other.files);
        self.tracked.extend(other.tracked);
        self.too_large.extend(other.too_large);
        self.folders.extend(other.folders);
        self.has_hard_link |= other.has_hard_link;
    }
}
