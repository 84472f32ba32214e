//! Changed settings that are appended to a conversation, so that its cached prefix stays.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The settings that change from here on. `None` leaves one as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
}

/// The form of the final answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Text,
    Schema(Value),
}

impl Update {
    /// One update with the effect of this one and then `later`.
    #[must_use]
    pub fn then(self, later: Self) -> Self {
        Self {
            reasoning_effort: later.reasoning_effort.or(self.reasoning_effort),
            format: later.format.or(self.format),
        }
    }
}
