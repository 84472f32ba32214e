//! What uncut knows of a worktree beside what git does: the states from which its changes count.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Context;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uncut_checkpoint::Base;
use uncut_config::Config;
use uncut_protocol::Worktree;

use crate::{json_file, undo};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The start comes first. With none, the worktree was never finished.
    pub states: Vec<SharedState>,
}

/// A state of the worktree whose changes the folder that it came from has too.
#[derive(Serialize, Deserialize)]
pub struct SharedState {
    /// In the checkpoint store.
    pub id: String,
    pub at: Timestamp,
    /// The files for which it holds. With none, all.
    pub only: Vec<PathBuf>,
    /// For a merge, the folder of the session whose turn made it.
    pub merged_in: Option<String>,
}

impl SharedState {
    pub fn new(id: String) -> Self {
        Self { id, at: Timestamp::now(), only: Vec::new(), merged_in: None }
    }
}

impl Record {
    /// `None` for a worktree that uncut 0.1.0 made.
    pub fn read(config: &Config, worktree: &Worktree) -> anyhow::Result<Option<Self>> {
        let file = file(config, worktree);
        json_file::read(&file).with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn save(&self, config: &Config, worktree: &Worktree) -> anyhow::Result<()> {
        let file = file(config, worktree);
        std::fs::create_dir_all(folder(config))
            .and_then(|()| json_file::save_synced(&file, self))
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// Held during a merge, which nobody must take for one that was killed.
    pub fn lock(config: &Config) -> anyhow::Result<File> {
        std::fs::create_dir_all(folder(config))?;
        let lock = File::open(folder(config))?;
        lock.lock().map(|()| lock).context("cannot lock the records of worktrees")
    }

    pub fn delete(config: &Config, worktree: &Worktree) {
        // One that stays is replaced when the name is used again.
        let _ = std::fs::remove_file(file(config, worktree));
    }

    /// A merge that was undone does not count.
    pub fn bases(&self) -> Vec<Base> {
        let is_undone =
            |state: &SharedState| state.merged_in.as_ref().is_some_and(|it| undo::is_undone(it.as_ref(), state.at));
        let standing = self.states.iter().filter(|state| !is_undone(state));
        standing.map(|state| Base { state: state.id.clone(), only: state.only.clone() }).collect()
    }
}

/// The ids that pruning must keep for these worktrees.
pub(crate) fn kept_states(config: &Config, worktrees: &[Worktree]) -> anyhow::Result<Vec<String>> {
    let mut ids = Vec::new();
    for worktree in worktrees {
        ids.extend(Record::read(config, worktree)?.unwrap_or_default().states.into_iter().map(|state| state.id));
    }
    Ok(ids)
}

/// It lies where no command can read or change it.
fn folder(config: &Config) -> PathBuf {
    config.home.join("worktree-records")
}

fn file(config: &Config, worktree: &Worktree) -> PathBuf {
    folder(config).join(format!("{}.json", worktree.name))
}
