//! Changed settings that are appended to a conversation, so that its cached prefix stays.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::Updates;
use crate::{Setup, ToolMode};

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
    /// As much of the way from `old` to `new` as `new`'s model can take as an appended item.
    pub fn between(old: &Setup, new: &Setup) -> Self {
        let (takes_effort, takes_format) = match new.origin.wire.facts().updates {
            _ if new.tool_mode == ToolMode::Constrained => (false, false),
            Updates::ConfigurationItems => {
                (new.capabilities.configuration_updates, new.capabilities.configuration_updates)
            }
            Updates::EffortMessages => (new.capabilities.effort_messages, false),
            // A message can ask for a schema, but would not have the force of one that is enforced.
            Updates::UserMessages => (false, !new.enforces_schema()),
        };
        let format = || new.output_schema.clone().map_or(Format::Text, Format::Schema);
        let effort_changed = new.reasoning_effort != old.reasoning_effort;
        Self {
            reasoning_effort: new.reasoning_effort.clone().filter(|_| takes_effort && effort_changed),
            format: (takes_format && new.output_schema != old.output_schema).then(format),
        }
    }

    /// One update with the effect of this one and then `later`.
    #[must_use]
    pub fn then(self, later: Self) -> Self {
        Self {
            reasoning_effort: later.reasoning_effort.or(self.reasoning_effort),
            format: later.format.or(self.format),
        }
    }

    pub fn applied_to(&self, setup: &Setup) -> Setup {
        let output_schema = match &self.format {
            None => setup.output_schema.clone(),
            Some(Format::Text) => None,
            Some(Format::Schema(schema)) => Some(schema.clone()),
        };
        let reasoning_effort = self.reasoning_effort.clone().or_else(|| setup.reasoning_effort.clone());
        Setup { reasoning_effort, output_schema, ..setup.clone() }
    }
}
