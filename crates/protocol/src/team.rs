//! Sub-agents, as a front end sees them.

use serde::{Deserialize, Serialize};

use crate::Spending;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentStatus {
    /// Its path in the tree, such as `/root/review`.
    pub name: String,
    pub session_id: String,
    pub state: AgentState,
    /// What it did last, while it runs.
    pub activity: String,
    pub spent: Spending,
}

/// What one agent of a tree has spent by itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentCost {
    pub name: String,
    pub session_id: String,
    pub role: Option<String>,
    /// Set while it has one.
    pub worktree: Option<crate::Worktree>,
    pub spent: Spending,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentState {
    #[default]
    Running,
    /// With the start of its report.
    Completed(String),
    Failed(String),
    Interrupted,
}

impl AgentState {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed(_) => "finished",
            Self::Failed(_) => "failed",
            Self::Interrupted => "was interrupted",
        }
    }
}
