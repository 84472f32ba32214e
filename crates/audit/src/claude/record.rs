//! One line of a log of Claude Code's.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use uncut_protocol::Usage;

use crate::fields::Parts;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record<'a> {
    #[serde(rename = "type")]
    pub kind: String,
    pub subtype: Option<String>,
    pub uuid: Option<String>,
    pub parent_uuid: Option<String>,
    pub timestamp: Option<String>,
    pub session_id: Option<String>,
    pub agent_id: Option<String>,
    pub cwd: Option<String>,
    pub version: Option<String>,
    pub is_sidechain: bool,
    pub is_meta: bool,
    pub is_compact_summary: bool,
    pub is_api_error_message: bool,
    /// These have other shapes in other kinds of record.
    #[serde(borrow)]
    pub message: Option<&'a RawValue>,
    pub attachment: Option<&'a RawValue>,
    /// The model did not see it.
    pub tool_use_result: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message<'a> {
    pub id: Option<String>,
    pub model: Option<String>,
    pub usage: Option<Tokens>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block {
    #[serde(rename = "type")]
    pub kind: String,
    pub text: String,
    #[serde(alias = "tool_use_id")]
    pub id: String,
    pub name: String,
    pub input: Value,
    pub content: Option<Parts>,
    pub is_error: Option<bool>,
}

impl Message<'_> {
    /// `None` if they are damaged.
    pub fn blocks(&self) -> Option<Vec<Block>> {
        match self.content.map_or("[]", RawValue::get) {
            text if text.starts_with('"') => {
                Some(vec![Block { kind: "text".into(), text: serde_json::from_str(text).ok()?, ..Block::default() }])
            }
            blocks => serde_json::from_str(blocks).ok(),
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    input_tokens: u64,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: u64,
    cache_creation: Option<Lifetimes>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Lifetimes {
    ephemeral_1h_input_tokens: u64,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let (cached, cache_write) =
            (tokens.cache_read_input_tokens.unwrap_or(0), tokens.cache_creation_input_tokens.unwrap_or(0));
        Self {
            input: tokens.input_tokens.saturating_add(cached).saturating_add(cache_write),
            cached,
            cache_write,
            cache_write_hour: tokens.cache_creation.map(|lifetimes| lifetimes.ephemeral_1h_input_tokens),
            output: tokens.output_tokens,
            ..Self::default()
        }
    }
}

/// A result's `toolUseResult`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Detail {
    pub file: Option<FileDetail>,
    pub persisted_output_size: Option<u64>,
    pub stdout: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileDetail {
    /// Counted from 1.
    pub start_line: u64,
    pub num_lines: u64,
    /// With the empty line after a final line break.
    pub total_lines: u64,
    pub truncated_by_token_cap: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Attachment {
    #[serde(rename = "toolUseID")]
    pub call_id: String,
    pub banner: String,
}
