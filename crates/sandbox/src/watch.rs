//! Guarding the files that name programs to run, where the kernel cannot.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::take_back::{Content, is_inert, restore};
use crate::{Host, Policy};

/// Reaches hooks, rules, roles and the first file of each skill.
const DEPTH: usize = 3;

/// Unlike the time of modification, the time of change cannot be set.
type Stamp = (u64, i64, i64, u64);

pub struct Watch {
    roots: Vec<PathBuf>,
    git_configs: Vec<PathBuf>,
    /// The files as the user left them.
    accepted: BTreeMap<PathBuf, (Stamp, Content)>,
}

impl Watch {
    pub fn new(policy: &Policy, host: Host) -> Self {
        // A mount needs something to stand on, and cannot stand on a symlink.
        let is_guarded = |path: &PathBuf| {
            let can_be_mounted = !path.is_symlink() && (path.exists() || policy.reserved.contains(path));
            host.seatbelt || (host.namespaces && can_be_mounted)
        };
        let roots = policy.watched.iter().filter(|path| policy.is_in_writable_folder(path) && !is_guarded(path));
        Self { roots: roots.cloned().collect(), git_configs: policy.git_configs.clone(), accepted: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// Takes the files as they are. No command may be running.
    pub fn accept(&mut self) {
        let mut earlier = std::mem::take(&mut self.accepted);
        for (path, stamp) in self.stamps() {
            let known = earlier.remove(&path).filter(|(known, _)| *known == stamp);
            let entry = known.unwrap_or_else(|| (stamp, Content::read(&path)));
            self.accepted.insert(path, entry);
        }
    }

    /// Takes back what has changed since, and returns what the user should hear of that.
    pub fn take_back(&mut self) -> Vec<String> {
        let now = self.stamps();
        let is_changed = |path: &&PathBuf| self.accepted.get(*path).map(|(stamp, _)| stamp) != now.get(*path);
        let mut changed: Vec<_> = self.accepted.keys().chain(now.keys()).filter(is_changed).cloned().collect();
        changed.sort();
        changed.dedup();
        let mut warnings = Vec::new();
        for path in changed {
            let before = self.accepted.get(&path).map_or(Content::Absent, |(_, content)| content.clone());
            let present = Content::read(&path);
            let warning = restore(&path, &before, &present, self.git_configs.contains(&path));
            // A command may be writing again already, so what was accepted stays until a look finds nothing to do.
            match now.get(&path) {
                Some(stamp) if warning.is_none() => self.accepted.insert(path, (*stamp, present)),
                _ if before == Content::Unknown => self.accepted.remove(&path),
                _ => None,
            };
            warnings.extend(warning);
        }
        warnings
    }

    fn stamps(&self) -> BTreeMap<PathBuf, Stamp> {
        let mut stamps = BTreeMap::new();
        for root in &self.roots {
            // As a file or a link, `.git` sends git elsewhere. As a folder, it is the commands' to write.
            add_stamps(root, if root.ends_with(".git") { 0 } else { DEPTH }, &mut stamps);
        }
        stamps
    }
}

fn add_stamps(path: &Path, depth: usize, stamps: &mut BTreeMap<PathBuf, Stamp>) {
    match path.symlink_metadata() {
        Ok(folder) if folder.is_dir() && depth > 0 => {
            for path in fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()) {
                if !is_inert(&path) {
                    add_stamps(&path, depth - 1, stamps);
                }
            }
        }
        Ok(file) if !file.is_dir() => {
            stamps.insert(path.to_owned(), (file.ino(), file.ctime(), file.ctime_nsec(), file.len()));
        }
        _ => {}
    }
}
