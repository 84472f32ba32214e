//! Freeing what no session needs. Nothing else ever deletes from the store.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::format;
use crate::hashing::hash_from_hex;
use crate::id::{Id, State};
use crate::journal::{self, Journal};
use crate::objects::Objects;
use crate::snapshot::Hash;
use crate::store::{Store, files_in};

impl Store {
    /// Deletes the checkpoints from before `cutoff` other than those with the ids in `kept`, and returns the bytes that
    /// this frees. A project that is being recorded stays as it is.
    pub fn prune(&self, kept: &[String], cutoff: SystemTime, dry_run: bool) -> io::Result<u64> {
        let mut by_project = HashMap::<u64, Vec<State>>::new();
        for id in kept.iter().flat_map(|id| Id::parse(id)) {
            by_project.entry(id.project).or_default().push(id.state);
        }
        let mut freed = 0;
        for folder in files_in(&self.folder) {
            let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            if let Ok(project) = u64::from_str_radix(name, 16) {
                freed +=
                    self.prune_project(project, &by_project.remove(&project).unwrap_or_default(), cutoff, dry_run)?;
            }
        }
        for (run, id) in self.runs().filter(|_| !dry_run) {
            if id.journal().is_some_and(|name| !self.journal_path(id.project, name).exists()) {
                fs::remove_file(run)?;
            }
        }
        Ok(freed)
    }

    fn prune_project(&self, project: u64, kept: &[State], cutoff: SystemTime, dry_run: bool) -> io::Result<u64> {
        let objects = Objects::open(&self.folder_of(project))?;
        if !objects.take_over() {
            return Ok(0);
        }
        let is_new = |path: &Path| path.metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= cutoff);
        let (mut snapshots, mut journals) = (HashSet::new(), HashSet::new());
        for state in kept {
            match state {
                State::Snapshot(hash) => snapshots.insert(*hash),
                State::Start(name) | State::End(name) | State::Within(name, _) => {
                    journals.insert(self.journal_path(project, *name))
                }
            };
        }

        let (mut live, mut dead_files) = (HashSet::new(), Vec::new());
        for path in files_in(&objects.folder.join(journal::FOLDER)) {
            if !journals.contains(&path) && !is_new(&path) {
                dead_files.push(path);
                continue;
            }
            let journal = Journal::read(&path)?;
            snapshots.extend(journal.header.base);
            for change in journal.records.iter().flat_map(|record| record.changes()) {
                live.extend([change.before, change.after].iter().filter_map(|node| node.blob().copied()));
            }
        }
        let is_pointer =
            |path: &PathBuf| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"latest"));
        for pointer in files_in(&objects.folder).filter(is_pointer) {
            let hash = hash_from_hex(fs::read(&pointer)?);
            match hash.filter(|hash| is_new(&pointer) || snapshots.contains(hash)) {
                Some(hash) => snapshots.extend([hash]),
                None => dead_files.push(pointer),
            }
        }
        mark_snapshots(&objects, &snapshots, &mut live)?;

        let size = |path: &PathBuf| path.metadata().map_or(0, |file| file.blocks() * 512);
        let freed = objects.bytes_apart_from(&live) + dead_files.iter().map(size).sum::<u64>();
        if !dry_run {
            for path in dead_files {
                fs::remove_file(path)?;
            }
            objects.retain(&live)?;
        }
        Ok(freed)
    }
}

fn mark_snapshots(objects: &Objects, snapshots: &HashSet<Hash>, live: &mut HashSet<Hash>) -> io::Result<()> {
    let mut pieces = HashSet::new();
    for hash in snapshots.iter().filter(|hash| objects.has(hash)) {
        live.insert(*hash);
        pieces.extend(format::pieces(objects, hash)?);
    }
    for piece in pieces {
        live.insert(piece);
        live.extend(format::blobs_in(objects, &piece)?);
    }
    Ok(())
}
