//! Deleting old sessions, with their outputs, checkpoints and worktrees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use uncut_config::Config;
use uncut_protocol::Worktree;
use uncut_session::{Entry, Listing, is_in_use, records};

use super::usage::{freed_by_deleting, walk};
use crate::{sandbox, sessions, undo, worktree};

#[derive(Default)]
pub struct Pruned {
    pub sessions: Vec<String>,
    pub worktrees: Vec<PathBuf>,
    /// What is old enough and stays, each with the reason.
    pub spared: Vec<String>,
    pub bytes: u64,
}

/// A session and its sub-agents, which stay or go together.
struct Tree {
    /// Parents come first.
    sessions: Vec<Listing>,
    /// The folders that they worked in.
    folders: BTreeSet<PathBuf>,
    checkpoints: Vec<String>,
    stays: bool,
}

/// Deletes what has been untouched since `cutoff`.
pub fn prune(config: &Config, cutoff: SystemTime, dry_run: bool) -> anyhow::Result<Pruned> {
    let (mut pruned, mut trees) = (Pruned::default(), read_trees(config, cutoff)?);
    for (id, tree) in trees.iter_mut().filter(|(_, tree)| !tree.stays) {
        if tree.sessions.iter().any(|session| is_in_use(&session.folder)) {
            tree.stays = true;
            pruned.spared.push(format!("session {id}: it is running"));
        }
    }

    let (mut finished, mut staying) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(worktree::folder(config)).into_iter().flatten().flatten() {
        let worktree = worktree::named(config, &entry.file_name().to_string_lossy());
        let folder = &worktree.path;
        let is_needed =
            trees.values().any(|tree| tree.stays && tree.works_in(folder)) || has_newer_file(folder, cutoff);
        let obstacle = if is_needed { None } else { unmerged_work(config, &worktree) };
        pruned.spared.extend(obstacle.iter().map(|reason| format!("worktree {}: {reason}", folder.display())));
        if is_needed || obstacle.is_some() {
            for tree in trees.values_mut() {
                tree.stays |= tree.works_in(folder);
            }
            staying.push(worktree);
        } else {
            finished.push(worktree);
        }
    }
    staying.extend(finished.extract_if(.., |it| trees.values().any(|tree| tree.stays && tree.works_in(&it.path))));
    let folders: Vec<_> = finished.iter().map(|worktree| worktree.path.clone()).collect();

    let (kept, old): (Vec<_>, Vec<_>) = trees.into_values().partition(|tree| tree.stays);
    let old: Vec<_> = old.into_iter().flat_map(|tree| tree.sessions).collect();
    pruned.bytes =
        freed_by_deleting(&old.iter().map(|it| it.folder.clone()).chain(folders.clone()).collect::<Vec<_>>());
    if !dry_run {
        for session in &old {
            uncut_session::delete(&session.folder)?;
        }
        for worktree in &finished {
            worktree::discard(config, worktree)?;
        }
    }
    // Last, since this needs some of the room that the rest has freed.
    let mut checkpoints = worktree::kept_states(config, &staying)?;
    checkpoints.extend(kept.into_iter().flat_map(|tree| tree.checkpoints));
    pruned.bytes += undo::store(config).prune(&checkpoints, cutoff, dry_run)?;
    Ok(Pruned { sessions: old.into_iter().map(|session| session.id).collect(), worktrees: folders, ..pruned })
}

/// Judged against the repository's main work tree, wherever the user prunes from.
fn unmerged_work(config: &Config, worktree: &Worktree) -> Option<String> {
    let mut project = config.clone();
    if let Some(main) = sandbox::git_folder(&worktree.path).as_deref().and_then(Path::parent) {
        project.cwd = main.to_owned();
    }
    worktree::unmerged_work(&project, worktree)
}

/// By the id of the root.
fn read_trees(config: &Config, cutoff: SystemTime) -> anyhow::Result<BTreeMap<String, Tree>> {
    let mut listings = sessions::recent(config, true)?;
    listings.extend(uncut_session::list(&undo::merges_folder(config))?);
    listings.sort_by(|a, b| a.id.cmp(&b.id));
    let mut trees = BTreeMap::new();
    for listing in listings {
        let root = sessions::lineage(&listing.id).last().unwrap_or_default().to_owned();
        let (sessions, folders, checkpoints) = Default::default();
        let tree = trees.entry(root).or_insert(Tree { sessions, folders, checkpoints, stays: false });
        let mut log = records(&listing.folder)?;
        for record in log.by_ref() {
            match record.entry {
                Entry::TurnStarted { cwd } => drop(tree.folders.insert(cwd)),
                Entry::Start(header) => drop(tree.folders.insert(header.cwd)),
                Entry::Checkpoint(id) => tree.checkpoints.push(id),
                Entry::Changes(changes) => tree.checkpoints.extend([changes.before, changes.after]),
                _ => {}
            }
        }
        tree.stays |= listing.modified >= cutoff;
        // Of a session that stays, every checkpoint must be known.
        if listing.modified >= cutoff {
            log.finish()?;
        }
        tree.sessions.push(listing);
    }
    Ok(trees)
}

impl Tree {
    fn works_in(&self, worktree: &Path) -> bool {
        self.folders.iter().any(|folder| folder.starts_with(worktree))
    }
}

fn has_newer_file(folder: &Path, cutoff: SystemTime) -> bool {
    let mut found = false;
    walk(folder, |_, file| found |= file.modified().is_ok_and(|time| time >= cutoff));
    found
}
