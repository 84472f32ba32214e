//! Joins streamed fragments into calls. Servers leave out or repeat the index, the id and the name.

use serde_json::{Map, Value};
use uncut_protocol::{Call, Content, ReplyPart};

use super::kept::with_kept_fields;
use crate::failure::Failure;
use crate::json::{call_input, is_object, text_at};

/// In one reply. Models make a few dozen at most.
const MAX_CALLS: usize = 1024;

#[derive(Default)]
pub(super) struct Calls(Vec<PartialCall>);

/// One streamed fragment, or all the fragments of a call so far, joined.
struct PartialCall {
    index: Option<u64>,
    call: Call,
    /// Gemini's thought signature.
    kept: Map<String, Value>,
}

impl Calls {
    pub fn push(&mut self, fragment: &Value) -> Result<(), Failure> {
        let fragment = PartialCall::read(fragment);
        match self.call_continued_by(&fragment) {
            Some(piece) => piece.append(fragment),
            None => self.0.push(fragment),
        }
        if self.0.len() > MAX_CALLS { Err(Failure::TooLarge) } else { Ok(()) }
    }

    pub fn into_parts(self) -> impl Iterator<Item = ReplyPart> {
        let begun = self.0.into_iter().filter(|piece| !piece.call.name.is_empty() || !piece.call.input.is_empty());
        begun.map(|PartialCall { mut call, kept, .. }| {
            if call.input.trim().is_empty() {
                call.input = "{}".into();
            }
            with_kept_fields(Content::Call(call), &kept)
        })
    }

    fn call_continued_by(&mut self, fragment: &PartialCall) -> Option<&mut PartialCall> {
        let same_index = |piece: &PartialCall| piece.index.zip(fragment.index).is_none_or(|(old, new)| old == new);
        let mut candidates = self.0.iter_mut().rev().filter(|piece| same_index(piece));
        if fragment.call.id.is_empty() {
            return candidates.next().filter(|piece| !fragment.starts_after(piece));
        }
        // A signature can come ahead of its call.
        candidates.find(|piece| piece.call.id == fragment.call.id || piece.is_anonymous())
    }
}

impl PartialCall {
    fn read(fragment: &Value) -> Self {
        let function = &fragment["function"];
        let input = call_input(&function["arguments"]).unwrap_or_default();
        let (id, name) = (text_at(fragment, "id").into(), text_at(function, "name").into());
        let extra = fragment.get("extra_content").filter(|extra| !extra.is_null());
        Self {
            index: fragment["index"].as_u64(),
            call: Call { id, name, input, freeform: false },
            kept: extra.map(|extra| ("extra_content".into(), extra.clone())).into_iter().collect(),
        }
    }

    fn append(&mut self, fragment: Self) {
        for (field, value) in [(&mut self.call.id, fragment.call.id), (&mut self.call.name, fragment.call.name)] {
            if field.is_empty() {
                *field = value;
            }
        }
        self.call.input.push_str(&fragment.call.input);
        self.kept.extend(fragment.kept);
    }

    fn is_anonymous(&self) -> bool {
        self.call.id.is_empty() && self.call.name.is_empty()
    }

    /// With no id to go by, a named fragment is a new call once the arguments before it are whole.
    fn starts_after(&self, earlier: &Self) -> bool {
        let (new, old) = (&self.call, &earlier.call);
        let begins = !new.name.is_empty() && (new.name != old.name || new.input.starts_with('{'));
        begins && !old.name.is_empty() && old.input.trim_end().ends_with('}') && is_object(&old.input)
    }
}
