//! A place of its own for an agent to work in.

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A git worktree that uncut made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub name: String,
    #[serde(with = "crate::as_json::path")]
    pub path: PathBuf,
    pub branch: String,
}
