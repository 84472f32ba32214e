//! Finding what is in the workspace now: which paths count, which have changed, and their contents.

mod copy;
mod parallel;
mod rebuildable;
mod rules;
mod walk;
mod watch;

pub(crate) use copy::copy;
pub use rebuildable::is_rebuildable;
pub(crate) use rules::Rules;
pub(crate) use walk::{Listing, Walk};
pub(crate) use watch::Watcher;
