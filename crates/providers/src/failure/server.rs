//! The errors that servers report, each in its own shape and words.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::wait;
use crate::json::text_at;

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
        let message = error.as_str().unwrap_or(text_at(error, "message"));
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
    pub(super) fn words(&self) -> String {
        format!("{} {}", self.message, self.details).to_lowercase()
    }

    /// How long the server asks us to wait, in a header or in its words.
    pub fn wait(&self) -> Option<Duration> {
        self.retry_after.or_else(|| wait::in_words(&self.words()))
    }
}
