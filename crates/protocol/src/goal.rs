//! A check that must pass before a session's work counts as done.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    /// A shell command. Exit code 0 passes.
    pub check: String,
    /// The check is killed after this long, and so fails.
    pub timeout: Duration,
    /// Each round starts with a new context.
    pub is_fresh: bool,
    /// With more than one, sub-agents try side by side.
    pub attempts: u16,
}

impl Goal {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

    pub fn new(check: impl Into<String>) -> Self {
        Self { check: check.into(), timeout: Self::DEFAULT_TIMEOUT, is_fresh: false, attempts: 1 }
    }
}
