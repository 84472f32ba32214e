//! Showing a worktree's changes, and bringing them to the working folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use uncut_checkpoint::{Difference, Plan, Store, Transfer, is_rebuildable};
use uncut_config::{Config, usage};
use uncut_protocol::{FileChange, TurnEnd, Worktree};
use uncut_session::{Changes, Entry, Session};

use super::place::{scope, scope_of, sessions_in};
use super::record::{Record, SharedState};
use crate::git::Git;
use crate::undo::{self, file_name, list};

/// What has changed in a worktree since its start or its last merge, and is not in the working folder.
pub struct Work {
    config: Config,
    worktree: Worktree,
    store: Store,
    record: Record,
    state: String,
    transfer: Transfer,
}

/// A merge that has not changed anything yet.
pub struct Merge {
    work: Work,
    plan: Plan,
}

impl Work {
    pub fn of(config: &Config, worktree: &Worktree) -> anyhow::Result<Self> {
        let (store, target, Worktree { name, path, branch }) = (undo::store(config), scope(config)?, worktree);
        if target.project == *path {
            return Err(usage!("this is the worktree {name} itself. Run the command in the folder that it came from."));
        }
        let record = Record::read(config, worktree)?.unwrap_or_default();
        let Some(latest) = record.states.last() else {
            bail!("the start of the worktree {name} is not recorded. Commit its work, and merge {branch} with git");
        };
        roll_back(config, worktree)?;
        let state = store.take_copy(&scope_of(config, worktree)?, Some(&latest.id));
        let state = state.with_context(|| format!("cannot read the worktree {name}"))?;
        let ignored = Git::new(config, path).paths([
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ])?;
        let ignored: BTreeSet<_> = ignored.into_iter().collect();
        let mut transfer = store.transfer(&record.bases(), &state, &target, &ignored)?;
        // The store takes an ignored `build` folder for output, but what an edit tool wrote there is work.
        let merged: BTreeSet<_> = transfer.changes.files().into_iter().map(|change| change.path).collect();
        for name in edited_files(config, worktree)? {
            let (own, theirs) = (path.join(&name), target.project.join(&name));
            let is_only_here = || own.is_file() && (!theirs.is_file() || fs::read(&own).ok() != fs::read(&theirs).ok());
            let is_ignored = name.ancestors().any(|above| ignored.contains(above));
            let is_unrecorded =
                name.ancestors().any(|above| is_rebuildable(&path.join(above), above != name, is_ignored));
            if is_unrecorded && !merged.contains(&theirs) && !transfer.left_behind.contains(&name) && is_only_here() {
                transfer.left_behind.push(name);
            }
        }
        Ok(Self { config: config.clone(), worktree: worktree.clone(), store, record, state, transfer })
    }

    pub fn difference(&self) -> anyhow::Result<Difference> {
        let mut difference = Difference::default();
        difference.extend(&self.transfer.changes)?;
        Ok(difference)
    }

    /// A sentence on the new files that a merge would not bring, if there are any.
    pub fn left_behind(&self) -> Option<String> {
        let names = list(self.transfer.left_behind.iter().map(|name| file_name(name, Path::new(""))));
        let reason = "since git ignores them, or they are hidden or a repository";
        (!names.is_empty())
            .then(|| format!("these are only in the worktree {}, {reason}:\n{names}", self.worktree.name))
    }

    pub fn plan_merge(self) -> anyhow::Result<Merge> {
        Ok(Merge { plan: self.store.plan_transfer(&self.transfer)?, work: self })
    }
}

impl Merge {
    /// What it changes in the working folder.
    pub fn files(&self) -> Vec<FileChange> {
        self.plan.effect.files()
    }

    /// The same, with folders.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.plan.paths()
    }

    pub fn conflicts(&self) -> &[PathBuf] {
        &self.plan.conflicts
    }

    pub fn work(&self) -> &Work {
        &self.work
    }

    pub fn check(&self) -> anyhow::Result<()> {
        let Work { config, worktree: Worktree { name, path, .. }, .. } = &self.work;
        if !self.conflicts().is_empty() {
            bail!(
                "cannot merge the worktree {name}, because these have changed here too:\n{}\nNothing was changed. Make \
                 each the same here and in {}, or take one side's change out, and merge again.",
                list(self.conflicts().iter().map(|path| file_name(path, &config.cwd))),
                path.display()
            );
        }
        Ok(())
    }

    /// Makes all the changes or none, as part of the running turn of the session in this folder.
    pub(crate) fn run(self, session: &Path) -> anyhow::Result<()> {
        let _lock = Record::lock(&self.work.config)?;
        self.change_files()?;
        self.note_merged(session)
    }

    /// Returns the ids of the working folder before and after.
    fn change_files(&self) -> anyhow::Result<(String, String)> {
        self.check()?;
        let Work { store, worktree, record, .. } = &self.work;
        store
            .restore(&self.plan, &job(worktree, record))
            .with_context(|| format!("cannot merge the worktree {}", worktree.name))
    }

    fn note_merged(self, session: &Path) -> anyhow::Result<()> {
        let Work { config, worktree, mut record, state, .. } = self.work;
        record
            .states
            .push(SharedState { merged_in: Some(session.to_string_lossy().into()), ..SharedState::new(state) });
        record.save(&config, &worktree)
    }
}

/// Runs a merge that no agent's turn is part of. It gets a log of its own, so that `uncut undo` finds it.
pub fn merge_for_user(merge: Merge) -> anyhow::Result<()> {
    merge.check()?;
    let Work { config, worktree, .. } = &merge.work;
    let _lock = Record::lock(config)?;
    let mut log = Session::create(&undo::merges_folder(config), &config.cwd, config.limits())?;
    log.start_turn()?;
    let (before, after) = merge.change_files()?;
    log.add_checkpoint(before.clone())?;
    log.add_changes(Changes { before, after, files: merge.files(), ..Changes::default() })?;
    log.end_turn(TurnEnd::Answered(format!("Merged the worktree {}.", worktree.name)))?;
    merge.note_merged(log.folder())
}

/// Puts back what any merge that was killed halfway had changed, and returns the names of those worktrees.
pub fn roll_back_killed_merges(config: &Config) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for worktree in super::place::list(config) {
        if roll_back(config, &worktree)? {
            names.push(worktree.name);
        }
    }
    Ok(names)
}

fn roll_back(config: &Config, worktree: &Worktree) -> anyhow::Result<bool> {
    let _lock = Record::lock(config)?;
    let record = Record::read(config, worktree)?.unwrap_or_default();
    let Some(latest) = record.states.last() else { return Ok(false) };
    Ok(undo::store(config).roll_back_unfinished(&latest.id, &job(worktree, &record))?)
}

/// The files that edit tools wrote in a worktree, relative to it.
fn edited_files(config: &Config, worktree: &Worktree) -> anyhow::Result<BTreeSet<PathBuf>> {
    let mut names = BTreeSet::new();
    for session in sessions_in(config, worktree)? {
        for record in uncut_session::records(&session.folder)? {
            if let Entry::Result { changes, .. } | Entry::NestedResult { changes, .. } = record.entry {
                names.extend(
                    changes.iter().filter_map(|it| Some(it.path.strip_prefix(&worktree.path).ok()?.to_owned())),
                );
            }
        }
    }
    Ok(names)
}

/// A name for the next merge, which stays the same if that is killed.
fn job(worktree: &Worktree, record: &Record) -> String {
    format!("merge {} {:?}", worktree.name, record.states.last().map(|state| state.at))
}
