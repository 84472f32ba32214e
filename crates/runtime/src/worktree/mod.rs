//! A git worktree of its own for a run or a sub-agent, from its start to its merge. Nearly every call here blocks.
//!
//! Git only provides the folder and the branch. What has changed there is told from states in the checkpoint store, so
//! nothing need be committed, and no filter or hook runs.

mod copy;
mod create;
mod merge;
mod place;
mod record;
mod refresh;
mod remove;

use uncut_config::Config;
pub use uncut_protocol::Worktree;

pub(crate) use self::create::{Made, open_or_create, unique_name};
pub use self::merge::{Merge, Work, merge_for_user, roll_back_killed_merges};
pub use self::place::{around, existing_around, find, list};
pub(crate) use self::place::{enter, folder, named};
pub(crate) use self::record::kept_states;
pub(crate) use self::refresh::refresh;
pub use self::remove::remove;
pub(crate) use self::remove::{discard, unmerged_work};

/// For a command that has no session. It leaves the worktree for the user to look at.
pub fn enter_new(config: &mut Config) -> anyhow::Result<()> {
    let Made { worktree, .. } = open_or_create(config, &unique_name())?;
    enter(config, &worktree)
}
