//! Reading JSON whose shape a server decides.

use serde_json::{Map, Value};
use uncut_protocol::ReplyPart;

/// The string at `key`, or an empty one.
pub(crate) fn text_at<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// The elements of a list, or none.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A count, or 0.
pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// A call's input as text. Servers send it as a string, as an object, or not at all.
pub(crate) fn call_input(input: &Value) -> Option<String> {
    match input {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// The provider's own JSON for a part, if it has any.
pub(crate) fn parse_raw(part: &ReplyPart) -> Option<Value> {
    serde_json::from_str(part.raw.as_ref()?.get()).ok()
}

pub(crate) fn is_object(json: &str) -> bool {
    serde_json::from_str::<Map<String, Value>>(json).is_ok()
}
