//! The markers that tell a server what to cache.
//!
//! Claude caches a prompt only up to a marker. A marker at the top level of a request stands for one on its last block,
//! and lets the history stay the same byte for byte. Gateways and clouds drop or refuse that one, so there the last
//! message carries the marker. Markers are no part of what is cached, so one that moves costs nothing.

use serde_json::{Value, json};
use uncut_protocol::{Setup, Wire};

use crate::failure::ServerError;

// The names under which a session remembers a refusal.
const TOP_LEVEL: &str = "cache_control";
const IN_MESSAGES: &str = "messages.*.cache_control";
const LIFETIME: &str = "cache_control.ttl";
const BREAKPOINT: &str = "input.*.prompt_cache_breakpoint";

pub(crate) fn marker(setup: &Setup) -> Value {
    if asks_for_an_hour(setup) { json!({"type": "ephemeral", "ttl": "1h"}) } else { json!({"type": "ephemeral"}) }
}

pub(crate) fn asks_for_an_hour(setup: &Setup) -> bool {
    setup.caches_for_an_hour && takes_markers(setup.origin.wire) && !setup.refused.fields.contains(LIFETIME)
}

/// Whether the wire has a place for Claude's kind of marker.
pub fn takes_markers(wire: Wire) -> bool {
    matches!(wire, Wire::Anthropic | Wire::Chat)
}

/// Marks a block, unless the server refuses that.
pub(crate) fn mark(setup: &Setup, block: &mut Value) {
    if !setup.refused.fields.contains(IN_MESSAGES) {
        block["cache_control"] = marker(setup);
    }
}

/// Whether the preamble ends in OpenAI's kind of marker.
pub(crate) fn has_breakpoint(setup: &Setup) -> bool {
    setup.origin.wire == Wire::Responses
        && setup.capabilities.cache_breakpoints
        && !setup.refused.fields.contains(BREAKPOINT)
}

/// Whether the last message carries a marker.
pub(crate) fn marks_last_message(setup: &Setup) -> bool {
    let refused = &setup.refused.fields;
    let is_wanted = setup.capabilities.marks_last_message || refused.contains(TOP_LEVEL);
    is_wanted && takes_markers(setup.origin.wire) && !refused.contains(IN_MESSAGES)
}

/// A message in JSON, with a marker on its last block. `None` if it is not the user's or a tool's.
pub(crate) fn marked(setup: &Setup, message: &[u8]) -> Option<String> {
    let mut message: Value = serde_json::from_slice(message).ok()?;
    if message["role"] != "user" && message["role"] != "tool" {
        return None;
    }
    mark(setup, message["content"].as_array_mut()?.last_mut()?);
    Some(message.to_string())
}

/// What to give up for an error about markers. The least goes first, so that as much as possible is still cached.
pub(crate) fn refused_by(
    error: &ServerError,
    setup: &Setup,
    head: &Value,
    names_an_item: bool,
) -> Option<&'static str> {
    if has_breakpoint(setup) && error.names("prompt_cache_breakpoint") {
        return Some(BREAKPOINT);
    }
    let has_top_level = !head[TOP_LEVEL].is_null();
    let in_messages = marks_last_message(setup)
        || (setup.origin.wire == Wire::Anthropic && !setup.refused.fields.contains(IN_MESSAGES));
    if error.has_word("ttl") && asks_for_an_hour(setup) && (has_top_level || in_messages) {
        return Some(LIFETIME);
    }
    // The second is Bedrock's wording, for a model that it does not cache.
    if !error.has_word("cache_control") && !error.words().contains("allow prompt caching") {
        return None;
    }
    if has_top_level && !names_an_item { Some(TOP_LEVEL) } else { in_messages.then_some(IN_MESSAGES) }
}
