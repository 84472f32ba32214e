//! The errors that servers report, each in its own shape and words.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::wait;
use crate::json::{list, text_at};

/// An error that a server reported, by status or inside a stream.
#[derive(Debug, Default)]
pub(crate) struct ServerError {
    pub status: Option<u16>,
    /// `code`, then `type`: servers put the telling word in either.
    pub codes: Vec<String>,
    pub message: String,
    pub param: String,
    /// Google's `details`, as JSON. Kept as text, because that is how they come inside a gateway's message.
    details: String,
    retry_after: Option<Duration>,
    pub should_retry: Option<bool>,
}

impl ServerError {
    pub fn new(code: &str, message: &str) -> Self {
        Self { codes: vec![code.into()], message: message.into(), ..Self::default() }
    }

    pub fn from_http(status: u16, headers: &HeaderMap, body: &str, now: Timestamp) -> Self {
        Self::from_reply(Some(status), headers, body, now)
    }

    /// An error on a WebSocket may have headers and no status.
    pub fn from_reply(status: Option<u16>, headers: &HeaderMap, body: &str, now: Timestamp) -> Self {
        let retry_after = wait::in_headers(headers, now);
        let should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.parse().ok());
        Self { status, retry_after, should_retry, ..Self::from_body(body) }
    }

    pub fn from_body(body: &str) -> Self {
        let error = serde_json::from_str(body).map(|json| Self::from_json(&json)).unwrap_or_default();
        if error.message.is_empty() { Self { message: body.trim().into(), ..error } } else { error }
    }

    /// Takes an error that is flat, under an `error` key, or in a list of one.
    pub fn from_json(json: &Value) -> Self {
        let json = json.get(0).unwrap_or(json);
        let error = json.get("error").filter(|error| !error.is_null()).unwrap_or(json);
        // Servers built on FastAPI list each fault with its place, and repeat the input beside it.
        let faults = [&error["detail"], &error["message"]["detail"]].into_iter().flat_map(list).map(placed_fault);
        let faults = faults.collect::<Vec<_>>().join("; ");
        let message = error.as_str().or(error["message"].as_str()).unwrap_or(&faults);
        let explanation = text_at(&error["misalignment"], "detailed_explanation");
        // OpenRouter's own message says only that the server behind it failed.
        let upstream = text_at(&error["metadata"], "raw");
        Self {
            // Some servers repeat an HTTP status as the code of an error in a stream.
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()).filter(|s| (400..600).contains(s)),
            codes: ["code", "type"].iter().filter_map(|key| error[key].as_str()).map(str::to_owned).collect(),
            message: format!("{message} {explanation}{upstream}").trim().into(),
            param: text_at(error, "param").into(),
            details: error.get("details").map(Value::to_string).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// All that the server said, in lower case.
    pub fn words(&self) -> String {
        format!("{} {}", self.message, self.details).to_lowercase()
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words().split(|c| !is_in_name(c)).any(|own| own == word)
    }

    /// Whether the error is about a field of this name. A name that is also a plain word counts only if it is set off.
    pub fn names(&self, field: &str) -> bool {
        if self.param.split(|c| !is_in_name(c)).rfind(|name| name.contains(char::is_alphabetic)) == Some(field) {
            return true;
        }
        let words = self.words();
        words.match_indices(field).any(|(start, _)| {
            let (before, after) = (&words[..start], &words[start + field.len()..]);
            // `thinking.display` is about `display`.
            let goes_on = after.strip_prefix('.').unwrap_or(after).starts_with(|c: char| c.is_alphabetic() || c == '_');
            let is_whole = !before.ends_with(is_in_name) && !goes_on;
            let is_set_off =
                before.ends_with(['\'', '"', '`', '.']) || before.ends_with(": ") || after.starts_with(':');
            is_whole && (field.contains('_') || is_set_off)
        })
    }

    /// How long the server asks us to wait, in a header or in its words.
    pub fn wait(&self) -> Option<Duration> {
        self.retry_after.or_else(|| wait::in_words(&self.words()))
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Such as `body.stream_options: Extra inputs are not permitted`.
fn placed_fault(fault: &Value) -> String {
    let steps = list(&fault["loc"]).iter().map(|step| step.as_str().map_or_else(|| step.to_string(), str::to_owned));
    format!("{}: {}", steps.collect::<Vec<_>>().join("."), text_at(fault, "msg"))
}
