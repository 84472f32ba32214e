//! Which agent wrote a log.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Agent;
use crate::lines::{self, LineReader};

const MAX_LINES_TRIED: usize = 1000;
const CODEX_KINDS: [&str; 6] =
    ["session_meta", "response_item", "event_msg", "turn_context", "token_usage_record", "compacted"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Keys {
    #[serde(rename = "type")]
    kind: Option<String>,
    id: Option<IgnoredAny>,
    timestamp: Option<IgnoredAny>,
    cwd: Option<IgnoredAny>,
    payload: Option<IgnoredAny>,
    #[serde(rename = "record_type")]
    record_type: Option<IgnoredAny>,
    #[serde(rename = "call_id")]
    call_id: Option<IgnoredAny>,
    session_id: Option<IgnoredAny>,
    is_sidechain: Option<IgnoredAny>,
    leaf_uuid: Option<IgnoredAny>,
    snapshot: Option<IgnoredAny>,
}

#[derive(Default)]
struct Guess {
    agent: Agent,
    lines: usize,
    has_json: bool,
}

/// The error holds the problems of a file in no known format.
pub fn agent_of(path: &Path) -> Result<Agent, Vec<String>> {
    let mut guess = Guess::default();
    let mut problems = lines::read(path, &mut guess);
    if guess.agent != Agent::Unknown {
        return Ok(guess.agent);
    }
    problems.retain(|problem| problem.starts_with("cannot"));
    let reason = if !problems.is_empty() || guess.has_json {
        "it is no log of uncut, Codex, Claude Code or pi"
    } else if guess.lines == 0 {
        "it is empty"
    } else {
        "it is not UTF-8 with one JSON object on each line"
    };
    problems.push(format!("skipped, since {reason}"));
    Err(problems)
}

impl LineReader for Guess {
    fn add_line(&mut self, line: &[u8]) -> bool {
        self.lines += 1;
        let Ok(keys) = serde_json::from_slice::<Keys>(line) else { return true };
        self.has_json |= line.starts_with(b"{");
        self.agent = match keys.kind.as_deref() {
            Some(kind) if keys.payload.is_some() && CODEX_KINDS.contains(&kind) => Agent::Codex,
            // The oldest logs have no envelope.
            None if keys.record_type.is_some() => Agent::Codex,
            Some("function_call" | "function_call_output") if keys.call_id.is_some() => Agent::Codex,
            Some("session") if keys.id.is_some() && keys.timestamp.is_some() && keys.cwd.is_some() => Agent::Pi,
            Some("user" | "assistant") if keys.session_id.is_some() && keys.is_sidechain.is_some() => Agent::ClaudeCode,
            Some("queue-operation") if keys.session_id.is_some() => Agent::ClaudeCode,
            Some("summary") if keys.leaf_uuid.is_some() => Agent::ClaudeCode,
            Some("file-history-snapshot") if keys.snapshot.is_some() => Agent::ClaudeCode,
            _ => Agent::Unknown,
        };
        true
    }

    fn has_enough(&self) -> bool {
        self.agent != Agent::Unknown || self.lines >= MAX_LINES_TRIED
    }
}
