//! On this wire, a part's raw JSON holds the fields that came with it and must go back.

use serde_json::{Map, Value};
use uncut_protocol::{Content, ReplyPart};

pub(super) fn kept_fields(part: &ReplyPart) -> Map<String, Value> {
    part.raw.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

pub(super) fn with_kept_fields(content: Content, fields: &Map<String, Value>) -> ReplyPart {
    ReplyPart { content, raw: serde_json::value::to_raw_value(fields).ok().filter(|_| !fields.is_empty()) }
}
