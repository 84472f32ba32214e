//! A place of its own for an agent to work in.

use std::path::PathBuf;

/// A git worktree that uncut made.
#[derive(Debug, Clone, PartialEq)]
pub struct Worktree {
    pub name: String,
    pub path: PathBuf,
    pub branch: String,
}
