//! Measuring folders as `du` does: in blocks, and each file once however many names it has.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use uncut_config::Config;

use crate::{sessions, worktree};

/// In bytes.
pub struct DiskUsage {
    /// With their outputs.
    pub sessions: u64,
    pub outputs: u64,
    pub checkpoints: u64,
    pub worktrees: u64,
}

pub fn disk_usage(config: &Config) -> DiskUsage {
    let is_output =
        |path: &Path| path.ends_with("outputs.tar.zst") || path.parent().is_some_and(|it| it.ends_with("outputs"));
    let total = |folder: PathBuf| size(&folder, |_| true);
    DiskUsage {
        sessions: total(sessions::folder(config)),
        outputs: size(&sessions::folder(config), is_output),
        checkpoints: total(config.home.join("checkpoints")),
        worktrees: total(worktree::folder(config)),
    }
}

/// What deleting these folders frees, which is not the files that also have a name elsewhere.
pub(super) fn freed_by_deleting(folders: &[PathBuf]) -> u64 {
    let (mut names, mut bytes) = (HashMap::new(), 0);
    for folder in folders {
        walk(folder, |_, file| {
            let seen = names.entry((file.dev(), file.ino())).or_insert(0);
            *seen += 1;
            if file.is_dir() || *seen == file.nlink() {
                bytes += file.blocks() * 512;
            }
        });
    }
    bytes
}

fn size(folder: &Path, counts: impl Fn(&Path) -> bool) -> u64 {
    let (mut seen, mut bytes) = (HashSet::new(), 0);
    walk(folder, |path, file| {
        if counts(path) && seen.insert((file.dev(), file.ino())) {
            bytes += file.blocks() * 512;
        }
    });
    bytes
}

/// Follows no symlink inside the folder.
pub(super) fn walk(folder: &Path, mut visit: impl FnMut(&Path, &Metadata)) {
    let mut waiting = Vec::from_iter(folder.canonicalize());
    while let Some(path) = waiting.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        visit(&path, &found);
        if found.is_dir() {
            waiting.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}
