//! What an undo is asked to do, and what it would do.

use std::path::{Path, PathBuf};

use crate::changes::Changes;
use crate::snapshot::Change;

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Files or folders, by absolute path. With none, everything.
    pub only: Vec<PathBuf>,
    pub except: Vec<PathBuf>,
}

impl Selection {
    pub(super) fn includes(&self, path: &Path, is_only_folder: bool) -> bool {
        // A folder that was made or deleted for the sake of a chosen file goes with it.
        let is_chosen = |chosen: &PathBuf| path.starts_with(chosen) || (is_only_folder && chosen.starts_with(path));
        (self.only.is_empty() || self.only.iter().any(is_chosen)) && !self.except.iter().any(|it| path.starts_with(it))
    }
}

impl Changes {
    /// Those that the selection includes.
    #[must_use]
    pub fn select(mut self, selection: &Selection) -> Self {
        self.chains
            .retain(|path, chain| selection.includes(path, chain.iter().flatten().all(|it| it.blob().is_none())));
        self.unclear.retain(|path, _| selection.includes(path, false));
        self.left_out.retain(|path| selection.includes(path, false));
        self.lost.retain(|path| selection.includes(path, false));
        self
    }

    /// Whether anything at or under `path` has changed.
    pub fn touches(&self, path: &Path) -> bool {
        self.chains.keys().chain(self.unclear.keys()).chain(&self.left_out).any(|changed| changed.starts_with(path))
    }
}

/// Making one changes nothing.
pub struct Plan {
    /// What it would change.
    pub effect: Changes,
    /// Changed since in a way that cannot be merged. Unless they are forced, it must not be run.
    pub conflicts: Vec<PathBuf>,
    /// Changed since, which stays.
    pub merged: Vec<PathBuf>,
    /// The same as `effect`, but as git's files have it. Folders are ahead of what they hold.
    pub(super) steps: Vec<Change>,
    /// The `packed-refs` files without which the steps on refs cannot be understood.
    pub(super) context: Vec<PathBuf>,
}

impl Plan {
    /// The files and folders that it changes.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.steps.iter().filter(|step| step.before != step.after).map(|step| step.path.clone()).collect()
    }

    pub fn changes_nothing(&self) -> bool {
        self.steps.iter().all(|step| step.before == step.after)
    }
}
