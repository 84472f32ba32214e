//! Checkpoints: the workspace's files, copied into a content-addressed store. Git plays no part.
//!
//! A [`Store`] takes them, compares them and restores them. `docs/undo.md` states what is left out.

mod compare;
mod disk;
mod error;
mod format;
mod pack;
mod patch;
mod restore;
mod scope;
mod snapshot;
mod store;
mod take;
mod walk;

pub use compare::Difference;
pub use patch::FileStat;
pub use restore::{RestoreError, Restored};
pub use scope::{Limits, Scope};
pub use store::Store;
