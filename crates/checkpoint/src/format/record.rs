//! What a journal holds, whichever format stored it.

use std::path::PathBuf;

use crate::scope::Scope;
use crate::snapshot::{Change, Hash};

pub(crate) struct Header {
    pub scope: Scope,
    /// The snapshot that the changes start from. An undo has none.
    pub base: Option<Hash>,
    pub run: String,
}

pub(crate) enum Record {
    /// Made while none of the turn's work was running.
    Outside(Vec<Change>),
    /// Work begins.
    Opened,
    /// Paths at which something has happened during the work. After a kill, they help to tell its changes from later ones.
    Touched(Vec<PathBuf>),
    Own(Vec<Change>),
    /// Found after a kill, and made by the turn or by someone else since.
    Unclear(Vec<Change>),
    /// No more work is running.
    Closed,
}

impl Record {
    pub fn changes(&self) -> &[Change] {
        match self {
            Self::Outside(changes) | Self::Own(changes) | Self::Unclear(changes) => changes,
            Self::Opened | Self::Touched(_) | Self::Closed => &[],
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Opened | Self::Closed => false,
            Self::Touched(paths) => paths.is_empty(),
            _ => self.changes().is_empty(),
        }
    }
}
