//! The part of a request that comes ahead of the conversation.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::{Schema, Updates};
use crate::{Billing, ChatDialect, EnforcesSchema, Format, Origin, Refusals, Update, nearest_effort};

/// With the items, this decides every byte of a request. A wire may consult nothing else.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub origin: Origin,
    /// A flag or a search chose the model, so a resume that names none goes on with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    pub tool_mode: ToolMode,
    /// Sorted by name.
    pub tools: Vec<ToolSpec>,
    pub base_prompt: String,
    pub cache_key: String,
    #[serde(default)]
    pub billing: Billing,
    /// Tokens that a request and its reply may fill.
    pub context_window: u64,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<String>,
    /// A JSON Schema for the final answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    #[serde(default)]
    pub web_search: WebSearch,
    /// The model's longest reply, for a wire that must state one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// Cache markers ask for an hour, and not for five minutes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub caches_for_an_hour: bool,
    /// What requests leave out, since the server has turned it down.
    #[serde(default, skip_serializing_if = "Refusals::is_empty")]
    pub refused: Refusals,
}

impl Setup {
    /// Whether the server enforces an output schema. If not, the prompt asks for it.
    pub fn enforces_schema(&self) -> bool {
        let when = match self.origin.wire.facts().schema {
            Schema::Enforced => EnforcesSchema::Always,
            Schema::EnforcedWithoutTools => EnforcesSchema::WithoutTools,
            Schema::AsTheDialectSays => self.capabilities.chat.enforces_schema.unwrap_or_default(),
        };
        when == EnforcesSchema::Always || (when == EnforcesSchema::WithoutTools && self.tools.is_empty())
    }

    /// Leaves out what a server has turned down, and takes the nearest effort that it has not.
    pub fn leave_out(&mut self, refusals: &Refusals) {
        self.refused.add(refusals);
        let is_accepted = |level: &str| !self.refused.efforts.contains(level);
        let effort = self.reasoning_effort.as_deref().and_then(|wanted| nearest_effort(wanted, is_accepted));
        self.reasoning_effort = effort.map(str::to_owned);
    }

    /// As [`Self::leave_out`], and tells the user what that changes.
    pub fn adapt_to(&mut self, refusals: &Refusals) -> String {
        self.leave_out(refusals);
        let mut changes: Vec<_> = refusals.fields.iter().map(|field| format!("without `{field}`")).collect();
        if !refusals.efforts.is_empty() {
            changes.push(format!("at {} effort", self.reasoning_effort.as_deref().unwrap_or("the server's own")));
        }
        format!("uncut goes on {}.", changes.join(" and "))
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|spec| spec.name == tool)
    }

    /// Whether a request under this setup can reuse what a provider cached under `other`.
    pub fn has_prefix_of(&self, other: &Self) -> bool {
        let capabilities =
            Capabilities { remote_compaction: other.capabilities.remote_compaction, ..self.capabilities.clone() };
        let context_window =
            if self.origin.wire.facts().sets_window { self.context_window } else { other.context_window };
        Self {
            capabilities,
            context_window,
            pinned: other.pinned,
            max_output_tokens: other.max_output_tokens,
            billing: other.billing,
            caches_for_an_hour: other.caches_for_an_hour,
            ..self.clone()
        } == *other
    }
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

/// What a model and its server accept, as the catalog said when the setup was logged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// The base prompt goes in the top-level `instructions`, not in the first item.
    pub top_level_instructions: bool,
    /// The chat template takes one system message, so later developer messages go as the user's.
    pub single_system_message: bool,
    pub freeform_tools: bool,
    pub reasoning: bool,
    pub images: bool,
    pub remote_compaction: RemoteCompaction,
    #[serde(skip_serializing_if = "ChatDialect::is_plain")]
    pub chat: ChatDialect,
    /// On the Responses wire, the model takes explicit cache breakpoints.
    pub cache_breakpoints: bool,
    /// On the Responses wire, it takes `configuration_update` items.
    pub configuration_updates: bool,
    /// On the Anthropic wire, it takes system messages amid the conversation.
    pub system_messages: bool,
    /// On the Anthropic wire, such a message can change the effort.
    pub effort_messages: bool,
    /// On the Anthropic and Chat Completions wires, the last message carries a cache marker.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub marks_last_message: bool,
    /// On the Anthropic wire, the address names the model and the body names the version, as on Vertex.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub model_in_path: bool,
}

/// The provider's hosted search.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WebSearch {
    #[default]
    Disabled,
    /// Only pages that the provider already holds, where it can be told so.
    #[serde(alias = "indexed")]
    Cached,
    Live,
}

/// How to ask a provider for its own compaction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemoteCompaction {
    #[default]
    Unsupported,
    /// The `/responses/compact` endpoint.
    V1,
    /// A trigger item at the end of an ordinary request.
    V2,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolMode {
    /// Plain tool calls.
    #[default]
    Function,
    /// The model writes JavaScript that calls the tools.
    Code,
    /// The server's JSON-schema decoding forces each reply to be one call or the answer.
    Constrained,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema with an object at its root.
    pub parameters: Value,
    /// Set if the tool takes one string, which a model may then write without JSON quoting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub freeform: Option<Freeform>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Freeform {
    /// The property of `parameters` that the plain text stands for.
    pub argument: String,
    pub lark_grammar: Option<String>,
}
