//! One line of a Codex log, in any of its formats.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use uncut_protocol::Usage;
use uncut_shell::syntax::is_shell;

use crate::fields::Parts;
use crate::tool_output::Command;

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

/// A command that a cell ran, as its event has it.
#[derive(Deserialize)]
pub struct Executed {
    command: Value,
    cwd: String,
    aggregated_output: Option<String>,
    exit_code: Option<i64>,
}

impl Executed {
    pub fn parse(line: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Line {
            payload: Event,
        }
        #[derive(Deserialize)]
        struct Event {
            item: Executed,
        }
        serde_json::from_slice::<Line>(line).ok().map(|line| line.payload.item)
    }

    pub fn into_command(self) -> Option<Command> {
        let folder = self
            .cwd
            .strip_prefix("file://")
            .map_or(self.cwd.clone(), |path| percent_decode_str(path).decode_utf8_lossy().into());
        let mut command = Command::new(command_line(&self.command)?, folder.into());
        (command.output, command.failed) = (self.aggregated_output, self.exit_code.is_some_and(|code| code != 0));
        Some(command)
    }
}

pub fn command_line(command: &Value) -> Option<String> {
    let Some(words) = command.as_array() else { return command.as_str().map(Into::into) };
    match words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
        [shell, "-lc" | "-c", script] if is_shell(shell) => Some(script.into()),
        ref words => shlex::try_join(words.iter().copied()).ok(),
    }
}

#[derive(Default, Deserialize)]
pub struct RunningTotal {
    pub total_token_usage: Tokens,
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
