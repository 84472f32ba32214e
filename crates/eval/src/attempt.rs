//! The result of one attempt at one task, as it is stored and printed.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use uncut_protocol::Cost;

use crate::runner::Check;

#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub task: String,
    /// Tells one version of the task from another.
    pub task_digest: String,
    /// From 1.
    pub repeat: u16,
    pub outcome: Outcome,
    /// Why the task is broken, or why the turn did not end with an answer.
    pub reason: Option<String>,
    #[serde(flatten)]
    pub spent: Spent,
    /// The id of the stored session.
    pub session: Option<String>,
    /// That of `uncut exec`.
    pub exit_code: Option<u8>,
    pub check: Option<Check>,
    /// The end of what a check printed that did not pass.
    pub check_output: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Solved,
    Unsolved,
    /// The provider or uncut failed, so the attempt says nothing about the model.
    Fault,
    /// The check cannot tell a solution from none, so no model was asked.
    Broken,
}

impl Outcome {
    /// Only such an attempt is finished. Any other is made again when the run is resumed.
    pub fn is_scored(self) -> bool {
        matches!(self, Self::Solved | Self::Unsolved)
    }
}

/// With what sub-agents spent.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    pub requests: u64,
    pub input_tokens: u64,
    /// Part of `input_tokens`.
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    pub cost: Cost,
    /// The turn's time, without the checks'.
    pub seconds: f64,
}

impl Spent {
    pub fn cache_share(&self) -> Option<f64> {
        (self.input_tokens > 0).then(|| self.cached_input_tokens as f64 / self.input_tokens as f64)
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost += other.cost;
        self.seconds += other.seconds;
    }
}

impl Attempt {
    /// One that has spent nothing.
    pub(crate) fn new(task: &str, task_digest: &str, repeat: u16, outcome: Outcome) -> Self {
        Self {
            task: task.to_owned(),
            task_digest: task_digest.to_owned(),
            repeat,
            outcome,
            reason: None,
            spent: Spent::default(),
            session: None,
            exit_code: None,
            check: None,
            check_output: None,
        }
    }
}
