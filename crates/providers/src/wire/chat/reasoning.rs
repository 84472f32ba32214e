//! Collects a reply's reasoning under the names it came in, which are the names it goes back under.

use serde_json::{Map, Value};
use uncut_protocol::{Content, ReplyPart};

use super::kept::with_kept_fields;
use crate::json::{list, text_at};

const TEXT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// The fields of OpenRouter's entries that arrive in pieces.
const DETAIL_TEXT_FIELDS: [&str; 2] = ["text", "summary"];

#[derive(Default)]
pub(super) struct Reasoning {
    readable: String,
    fields: Map<String, Value>,
    details: Vec<Map<String, Value>>,
}

impl Reasoning {
    /// Returns the new readable text, once, though a server may send it under several names.
    pub fn push(&mut self, delta: &Value) -> String {
        for name in TEXT_FIELDS {
            if let Some(text) = delta[name].as_str() {
                append(&mut self.fields, name, text);
            }
        }
        // Gemini signs a reply without calls here.
        if let Some(extra) = delta.get("extra_content").filter(|extra| !extra.is_null()) {
            self.fields.insert("extra_content".into(), extra.clone());
        }
        let details = list(&delta["reasoning_details"]);
        for piece in details.iter().filter_map(Value::as_object) {
            self.push_detail(piece);
        }

        let in_details = || details.iter().flat_map(|piece| DETAIL_TEXT_FIELDS.map(|name| text_at(piece, name)));
        let plain = TEXT_FIELDS.into_iter().map(|name| text_at(delta, name)).find(|text| !text.is_empty());
        let text = plain.map_or_else(|| in_details().collect(), str::to_owned);
        self.readable.push_str(&text);
        text
    }

    pub fn into_part(mut self) -> Option<ReplyPart> {
        if !self.details.is_empty() {
            self.fields.insert("reasoning_details".into(), self.details.into());
        }
        let content = if self.readable.is_empty() { Content::Opaque } else { Content::Reasoning(self.readable) };
        (!self.fields.is_empty()).then(|| with_kept_fields(content, &self.fields))
    }

    /// A signature covers an entry's whole text, so the pieces must be joined again.
    fn push_detail(&mut self, piece: &Map<String, Value>) {
        let Some(entry) = self.details.last_mut().filter(|entry| continues(entry, piece)) else {
            return self.details.push(piece.clone());
        };
        for (name, value) in piece {
            match value.as_str() {
                Some(text) if DETAIL_TEXT_FIELDS.contains(&name.as_str()) => append(entry, name, text),
                _ if filled(entry, name).is_none() => _ = entry.insert(name.clone(), value.clone()),
                _ => {}
            }
        }
    }
}

/// Entries can share an index, so a change of type or a signature ends one too.
fn continues(entry: &Map<String, Value>, piece: &Map<String, Value>) -> bool {
    let agree = |name| filled(entry, name).zip(filled(piece, name)).is_none_or(|(old, new)| old == new);
    let in_pieces = entry.get("type").is_some_and(|kind| kind == "reasoning.text" || kind == "reasoning.summary");
    let past_signature = filled(entry, "signature").is_some() && filled(piece, "text").is_some();
    in_pieces && !past_signature && ["type", "index", "id", "signature"].into_iter().all(agree)
}

fn filled<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    fields.get(name).filter(|value| !value.is_null() && *value != "")
}

fn append(fields: &mut Map<String, Value>, name: &str, text: &str) {
    match fields.get_mut(name) {
        Some(Value::String(so_far)) => so_far.push_str(text),
        _ => _ = fields.insert(name.into(), text.into()),
    }
}
