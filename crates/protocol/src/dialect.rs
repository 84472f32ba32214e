//! How servers differ on the Chat Completions wire.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What a server needs beyond the common ground, which is the default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChatDialect {
    /// Added to every request.
    pub fields: Map<String, Value>,
    /// For an effort that the server spells otherwise, the fields to send in place of `reasoning_effort`.
    pub efforts: BTreeMap<String, Map<String, Value>>,
    /// The field that takes the cache key.
    pub cache_key_field: Option<String>,
    /// The field that limits a reply, if it is not `max_tokens`.
    pub max_tokens_field: Option<String>,
    /// Added to a past reply that has no reasoning to send back.
    pub missing_reasoning: Map<String, Value>,
    /// Added to the first call of a past reply that has no signature to send back.
    pub missing_signature: Map<String, Value>,
    /// The entry of `tools` that turns on the server's own search.
    pub search_tool: Option<Value>,
    pub enforces_schema: Option<EnforcesSchema>,
    /// Set if a call's id must be exactly this many letters or digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id_length: Option<usize>,
    /// Set if a user's message may not follow a result. The assistant says this between the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_after_results: Option<String>,
}

/// When a server can enforce an output schema. At other times the prompt asks for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EnforcesSchema {
    #[default]
    Always,
    /// It binds every reply, so that the model could call no tool.
    WithoutTools,
    Never,
}

impl ChatDialect {
    pub(crate) fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Takes whatever `top` sets. Tables are merged.
    pub fn overlay(&mut self, top: Self) {
        self.fields.extend(top.fields);
        self.efforts.extend(top.efforts);
        self.cache_key_field = top.cache_key_field.or(self.cache_key_field.take());
        self.max_tokens_field = top.max_tokens_field.or(self.max_tokens_field.take());
        self.missing_reasoning.extend(top.missing_reasoning);
        self.missing_signature.extend(top.missing_signature);
        self.search_tool = top.search_tool.or(self.search_tool.take());
        self.enforces_schema = top.enforces_schema.or(self.enforces_schema);
        self.call_id_length = top.call_id_length.or(self.call_id_length);
        self.text_after_results = top.text_after_results.or(self.text_after_results.take());
    }
}
