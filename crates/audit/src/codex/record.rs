//! One line of a Codex log, in any of its formats.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeOwned, IgnoredAny, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use uncut_protocol::Usage;

pub struct Record<'a> {
    pub timestamp: Option<Cow<'a, str>>,
    pub ordinal: Option<u64>,
    pub kind: Kind,
    pub payload: Payload<'a>,
    /// The tokens that an output may have as it enters the history.
    pub history_limit: Option<u64>,
}

/// A line's type, or for an item or event its payload's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    SessionMeta,
    TurnContext,
    TokenUsageRecord,
    Compacted,
    ResponseItem,
    EventMsg,
    Message,
    #[serde(rename = "function_call", alias = "custom_tool_call", alias = "local_shell_call")]
    Call,
    #[serde(rename = "function_call_output", alias = "custom_tool_call_output")]
    Output,
    #[serde(alias = "turn_started")]
    TaskStarted,
    #[serde(alias = "turn_complete")]
    TaskComplete,
    TurnAborted,
    TokenCount,
    ThreadRolledBack,
    Error,
    StreamError,
    #[default]
    #[serde(other)]
    Other,
}

/// The fields of every kind together, so that a line is parsed once. Those whose shape varies stay raw.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload<'a> {
    #[serde(rename = "type")]
    kind: Kind,
    pub id: Option<String>,
    pub timestamp: Option<String>,
    pub cwd: Option<String>,
    pub cli_version: Option<String>,
    pub model_provider: Option<String>,
    pub subagent_history_start_ordinal: Option<u64>,
    pub history_base: Option<IgnoredAny>,
    #[serde(borrow)]
    pub source: Option<&'a RawValue>,
    pub git: Option<&'a RawValue>,

    pub model: Option<String>,
    pub effort: Option<&'a RawValue>,
    pub truncation_policy: Option<&'a RawValue>,
    pub usage: Option<Tokens>,
    pub info: Option<&'a RawValue>,
    pub error: Option<IgnoredAny>,

    pub role: Option<String>,
    pub content: Option<&'a RawValue>,
    pub internal_chat_message_metadata_passthrough: Option<&'a RawValue>,
    pub call_id: Option<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub arguments: Option<String>,
    pub input: Option<String>,
    pub action: Option<&'a RawValue>,
    pub output: Option<Parts>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    timestamp: Option<Cow<'a, str>>,
    ordinal: Option<u64>,
    #[serde(rename = "type")]
    kind: Option<Kind>,
    payload: Option<Payload<'a>>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    fallback_token_limit_override: Option<u64>,
}

impl<'a> Record<'a> {
    /// `None` if the line is damaged.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok().filter(|line| line.starts_with('{'))?;
        let Ok(Envelope { timestamp, ordinal, kind, payload, metadata }) = serde_json::from_str(line) else {
            return Self::of_unknown_kind(line);
        };
        // The oldest logs have no envelope, and their header has no type.
        let payload: Payload = payload.or_else(|| serde_json::from_str(line).ok())?;
        let kind = match kind {
            Some(Kind::ResponseItem | Kind::EventMsg) => payload.kind,
            None if payload.id.is_some() && timestamp.is_some() => Kind::SessionMeta,
            kind => kind.unwrap_or_default(),
        };
        let history_limit = metadata.and_then(|metadata| metadata.fallback_token_limit_override);
        Some(Self { timestamp, ordinal, kind, payload, history_limit })
    }

    /// Puts back the texts that were lifted from its output. `None` if they are not just those.
    pub fn with_output(mut self, texts: &mut Vec<String>) -> Option<Self> {
        let Parts(parts) = self.payload.output.as_mut()?;
        (parts.len() == texts.len() && parts.iter().all(String::is_empty)).then(|| std::mem::swap(parts, texts))?;
        Some(self)
    }

    /// A kind from a later release may use a known field's name for something else. That is no damage.
    fn of_unknown_kind(line: &str) -> Option<Self> {
        let line: Value = serde_json::from_str(line).ok()?;
        let kind = match Kind::deserialize(&line["type"]).ok()? {
            Kind::ResponseItem | Kind::EventMsg => Kind::deserialize(&line["payload"]["type"]).ok()?,
            kind => kind,
        };
        let payload = Payload::default();
        (kind == Kind::Other).then_some(Self { timestamp: None, ordinal: None, kind, payload, history_limit: None })
    }
}

/// A raw field, or the default if it is missing or has another shape.
pub fn field<T: DeserializeOwned + Default>(raw: Option<&RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
    reasoning_output_tokens: u64,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self {
            input: tokens.input_tokens,
            cached: tokens.cached_input_tokens,
            cache_write: tokens.cache_write_input_tokens,
            output: tokens.output_tokens,
            reasoning: tokens.reasoning_output_tokens,
            ..Usage::default()
        }
    }
}

/// The texts of a string, an array of parts, or an object with `content`. Images are dropped.
#[derive(Default)]
pub struct Parts(pub Vec<String>);

impl<'de> Deserialize<'de> for Parts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Parts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or a list of parts")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![text.into()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut parts: A) -> Result<Self, A::Error> {
        while let Some(Self(part)) = parts.next_element()? {
            self.0.extend(part);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "text" | "content" => self = fields.next_value::<Option<Self>>()?.unwrap_or_default(),
                _ => {
                    fields.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(self)
    }
}
