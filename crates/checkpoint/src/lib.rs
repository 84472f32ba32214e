//! What a turn changes in the workspace and in git's folders, kept in a content-addressed store. It never runs git.
//!
//! A [`Recording`] follows one turn and writes its journal. The [`Store`] reads a journal back as [`Changes`], which give
//! a [`Difference`] to show and a [`Plan`] to take them back. `docs/everyday/undo.md` states what is left out.

mod changes;
mod difference;
mod disk;
mod error;
mod format;
mod git;
mod hashing;
mod id;
mod journal;
mod killed;
mod merge;
mod objects;
mod packs;
mod patch;
mod prune;
mod recording;
mod restore;
mod scan;
mod scope;
mod snapshot;
mod store;
mod tracker;
mod transfer;

pub use changes::Changes;
pub use difference::Difference;
pub use patch::FileStat;
pub use recording::Recording;
pub use restore::{Plan, Selection};
pub use scan::is_rebuildable;
pub use scope::{Limits, Scope};
pub use store::Store;
pub use transfer::{Base, Transfer};
