//! Recording what each turn changes, showing it, and taking it back.

mod history;
mod names;
mod recorder;

use std::path::PathBuf;

use uncut_config::Config;
use uncut_session::{Entry, Listing, parent_id, records};

pub(crate) use self::history::stands;
pub use self::history::{UndoRequest, Undone, diff, undo};
pub use self::names::describe_change;
pub(crate) use self::recorder::checkpoints;
pub use self::recorder::store;
use crate::sessions;

const MAX_SESSIONS_LOOKED_AT: usize = 20;

/// The folder of the project's latest session that changed files, or else of the working folder's latest.
pub fn latest_session_with_changes(config: &Config) -> anyhow::Result<PathBuf> {
    let in_project = |listing: &Listing| {
        parent_id(&listing.id).is_none() && listing.cwd().is_some_and(|cwd| cwd.starts_with(&config.project_root))
    };
    let mut candidates = sessions::recent(config, true)?.into_iter().filter(in_project).take(MAX_SESSIONS_LOOKED_AT);
    match candidates.find(may_have_changes) {
        Some(listing) => Ok(listing.folder),
        None => sessions::find(config, None, false),
    }
}

/// A turn that was killed after its checkpoint counts, since it may have changed files.
fn may_have_changes(listing: &Listing) -> bool {
    let mut has_open_checkpoint = false;
    for record in records(&listing.folder).into_iter().flatten() {
        match record.entry {
            Entry::Checkpoint(_) => has_open_checkpoint = true,
            Entry::Changes(changes) if changes.files.is_empty() => has_open_checkpoint = false,
            Entry::Changes(_) => return true,
            _ => {}
        }
    }
    has_open_checkpoint
}
