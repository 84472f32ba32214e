//! Items as Anthropic's messages.

use std::sync::Arc;

use serde_json::{Value, json};
use uncut_protocol::{Content, Image, Item, Message, ReplyPart, Role, Setup, ToolResult, Update};

use crate::codec::Run;
use crate::hash::hash;
use crate::json::parse_raw;
use crate::markers;
use crate::render::{arguments, is_plain_id, visible};

/// A run's messages, each with the index of the first item in it.
pub(super) fn arrange(setup: &Setup, run: &Run) -> Vec<(usize, Value)> {
    let in_head = if run.earlier.is_empty() { leading_instructions(run.items).count() } else { 0 };
    let items = || run.items.iter().map(|item| &**item).enumerate().skip(in_head);
    let has_user_turn =
        items().any(|(_, item)| matches!(item, Item::Result(_) | Item::Message(Message { role: Role::User, .. })));
    let mut messages: Vec<(usize, Value)> = Vec::new();
    // A system message must follow the user's and come right before the model's, so a run has one, at its end.
    let mut system = None;
    for (index, item) in items() {
        let blank_system = || (index, json!({"role": "system", "content": []}));
        match item {
            Item::Update(Update { reasoning_effort: Some(level), .. }) => {
                let (owner, message) = system.get_or_insert_with(blank_system);
                (*owner, message["output_config"]) = (index, json!({"effort": effort(level)}));
            }
            Item::Message(Message { role: Role::Developer, text, .. })
                if setup.capabilities.system_messages && has_user_turn =>
            {
                let (_, message) = system.get_or_insert_with(blank_system);
                if let Some(block) = text_block(text) {
                    add_block(message, block);
                }
            }
            Item::Result(result) if index > 0 && matches!(*run.items[index - 1], Item::Result(_)) => {
                if let Some((_, message)) = messages.last_mut() {
                    add_block(message, result_block(setup, result));
                }
            }
            _ => {
                let Some(mut message) = message(setup, item, run.native) else { continue };
                if run.preamble_end == Some(index) {
                    markers::mark(setup, &mut message["content"][0]);
                }
                messages.push((index, message));
            }
        }
    }
    messages.extend(system);
    messages
}

/// An item as a message of its own, in the user's or the model's role.
pub(super) fn message(setup: &Setup, item: &Item, native: bool) -> Option<Value> {
    let (role, content) = match item {
        Item::Message(sent) => ("user", content(setup, &sent.text, &sent.images)),
        Item::Result(result) => ("user", vec![result_block(setup, result)]),
        Item::Reply(reply) => {
            ("assistant", reply.parts.iter().filter_map(|part| reply_block(setup, part, native)).collect())
        }
        Item::Update(_) => return None,
    };
    (!content.is_empty()).then(|| json!({"role": role, "content": content}))
}

fn add_block(message: &mut Value, block: Value) {
    if let Some(blocks) = message["content"].as_array_mut() {
        blocks.push(block);
    }
}

fn content(setup: &Setup, text: &str, images: &[Image]) -> Vec<Value> {
    let (text, images) = visible(setup, text, images);
    let text = text_block(&text).or_else(|| text_block("[empty]").filter(|_| images.is_empty()));
    let images = images.iter().map(|Image { media_type, base64 }| {
        json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}})
    });
    text.into_iter().chain(images).collect()
}

fn result_block(setup: &Setup, result: &ToolResult) -> Value {
    let content = content(setup, &result.text, &result.images);
    let mut block = json!({"type": "tool_result", "tool_use_id": call_id(&result.call_id), "content": content});
    // An error may hold only text.
    if result.failed && result.images.is_empty() {
        block["is_error"] = json!(true);
    }
    block
}

fn reply_block(setup: &Setup, part: &ReplyPart, native: bool) -> Option<Value> {
    let raw = if native { parse_raw(part) } else { None };
    match (&part.content, raw.filter(Value::is_object)) {
        (Content::Call(call), raw) => {
            let mut block = raw.unwrap_or_else(|| json!({"type": "tool_use"}));
            block["id"] = call_id(&call.id);
            block["name"] = json!(call.name);
            block["input"] = arguments(setup, call).into();
            Some(block)
        }
        (Content::Text(text), None) => text_block(text),
        (_, raw) => raw,
    }
}

/// Another provider's ids can hold characters that this one refuses.
fn call_id(id: &str) -> Value {
    if is_plain_id(id) { json!(id) } else { json!(hash(id.as_bytes())) }
}

/// The developer messages that open a conversation. They go in `system`, since no system message may come first.
pub(super) fn leading_instructions(opening: &[Arc<Item>]) -> impl Iterator<Item = &str> {
    opening.iter().map_while(|item| match &**item {
        Item::Message(Message { role: Role::Developer, text, .. }) => Some(text.as_str()),
        _ => None,
    })
}

/// Current models cannot stop thinking, so the levels below `low` become `low`.
pub(super) fn effort(level: &str) -> Value {
    json!(if matches!(level, "none" | "minimal") { "low" } else { level })
}

/// A block with no words in it is refused.
pub(super) fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}
