//! Noticing changes to the protected files that the kernel cannot protect.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Host, Policy};

/// Reaches hooks, rules and configuration, and stops short of the session logs in uncut's home.
const DEPTH: usize = 2;

/// Unlike the time of modification, the time of change cannot be set.
type Stamps = BTreeMap<PathBuf, (u64, i64, i64, u64)>;

pub struct Watch(Vec<(PathBuf, Stamps)>);

impl Watch {
    pub fn start(policy: &Policy, host: Host) -> Self {
        // A mount needs something to stand on, and cannot stand on a symlink.
        let is_guarded = |path: &PathBuf| {
            let can_be_mounted = !path.is_symlink() && (path.exists() || policy.reserved.contains(path));
            host.seatbelt || (host.namespaces && can_be_mounted)
        };
        let within_reach = policy.protected.iter().filter(|path| policy.is_in_writable_folder(path));
        Self(within_reach.filter(|path| !is_guarded(path)).map(|path| (path.clone(), stamps(path))).collect())
    }

    /// The files that differ from the last look.
    pub fn changed(&mut self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (path, before) in &mut self.0 {
            let now = stamps(path);
            changed.extend(before.keys().chain(now.keys()).filter(|file| before.get(*file) != now.get(*file)).cloned());
            *before = now;
        }
        // What `git init` puts among the hooks never runs.
        changed.retain(|file| file.extension().is_none_or(|extension| extension != "sample"));
        changed.sort();
        changed.dedup();
        changed
    }
}

fn stamps(path: &Path) -> Stamps {
    fn add(path: &Path, depth: usize, stamps: &mut Stamps) {
        match path.symlink_metadata() {
            Ok(folder) if folder.is_dir() => {
                if depth > 0
                    && let Ok(entries) = fs::read_dir(path)
                {
                    for entry in entries.flatten() {
                        add(&entry.path(), depth - 1, stamps);
                    }
                }
            }
            Ok(file) => {
                stamps.insert(path.to_owned(), (file.ino(), file.ctime(), file.ctime_nsec(), file.len()));
            }
            Err(_) => {}
        }
    }
    let mut stamps = Stamps::new();
    add(path, DEPTH, &mut stamps);
    stamps
}
