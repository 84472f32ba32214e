//! Ollama's native chat API, the only one of its APIs that can be told not to drop input.

use std::mem::take;

use serde_json::{Value, json};
use uncut_protocol::{Call, Capabilities, Content, Delta, Image, Item, Reply, ReplyPart, Setup, Stop, ToolMode, Usage};

use crate::codec::{Codec, Decoded, Decoder, Facts, Framing, Head, KeyHeader, OptionalField, Progress, optional};
use crate::constrained;
use crate::failure::{Failure, ServerError};
use crate::finish;
use crate::json::{call_input, count, list, text_at};

use crate::render::{arguments, asking_for_schema, asking_for_update, function_tool, visible};

const OPTIONAL_FIELDS: &[OptionalField] = &[optional("think", &["does not support thinking"])];

pub(super) struct Ollama;

impl Codec for Ollama {
    fn facts(&self) -> Facts {
        Facts {
            optional_fields: OPTIONAL_FIELDS,
            forbids_truncation: true,
            ..Facts::basic("api/chat", Framing::JsonLines, &[KeyHeader::Bearer])
        }
    }

    fn has_web_search(&self, _: &Capabilities) -> bool {
        false
    }

    fn head(&self, setup: &Setup) -> Head {
        let mut fields = json!({
            "model": setup.origin.model,
            "stream": true,
            "truncate": false,
            "shift": false,
            "options": {"num_ctx": setup.context_window},
        });
        if setup.tool_mode == ToolMode::Constrained {
            fields["options"]["temperature"] = json!(0);
            fields["options"]["num_predict"] = json!(constrained::reply_limit(setup));
            fields["think"] = json!(false);
        } else if setup.capabilities.reasoning {
            fields["think"] = think(setup.reasoning_effort.as_deref());
        }
        let mut system = setup.base_prompt.clone();
        match &setup.output_schema {
            Some(schema) if setup.enforces_schema() => fields["format"] = schema.clone(),
            Some(schema) => system += &asking_for_schema(schema),
            None => {}
        }
        if !setup.tools.is_empty() {
            fields["tools"] = setup.tools.iter().map(function_tool).collect();
        }
        Head { fields, list: "messages", elements: vec![message(setup, "system", &system, &[]).to_string()] }
    }

    fn item(&self, setup: &Setup, item: &Item, native: bool) -> Vec<String> {
        let element = match item {
            // Many chat templates refuse or ignore a second system message.
            Item::Message(sent) => message(setup, "user", &sent.text, &sent.images),
            Item::Update(update) => message(setup, "user", &asking_for_update(update), &[]),
            Item::Reply(reply) => assistant(setup, reply, native),
            Item::Result(result) => {
                let mut element = message(setup, "tool", &result.text, &result.images);
                element["tool_name"] = json!(result.name);
                element["tool_call_id"] = json!(result.call_id);
                element
            }
        };
        vec![element.to_string()]
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Chunks>::default()
    }
}

fn think(effort: Option<&str>) -> Value {
    match effort {
        None => json!(true),
        Some("none") => json!(false),
        Some("minimal") => json!("low"),
        Some("xhigh" | "max") => json!("high"),
        Some(level) => json!(level),
    }
}

fn message(setup: &Setup, role: &str, text: &str, images: &[Image]) -> Value {
    let (text, images) = visible(setup, text, images);
    let mut message = json!({"role": role, "content": text});
    if !images.is_empty() {
        message["images"] = images.iter().map(|image| image.base64.as_str()).collect();
    }
    message
}

fn assistant(setup: &Setup, reply: &Reply, native: bool) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.texts().collect::<Vec<_>>().join("\n\n")});
    if let Some(ReplyPart { content: Content::Reasoning(thinking), .. }) = reply.parts.first().filter(|_| native) {
        message["thinking"] = json!(thinking);
    }
    let calls: Vec<Value> = reply
        .calls()
        .map(|call| json!({"id": call.id, "function": {"name": call.name, "arguments": arguments(setup, call)}}))
        .collect();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

/// A reply so far. Ollama sends a call only once it is whole.
#[derive(Default)]
struct Chunks {
    thinking: String,
    text: String,
    calls: Vec<Call>,
}

impl Decoder for Chunks {
    fn event(&mut self, data: &str, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure> {
        let chunk: Value = serde_json::from_str(data)?;
        if !chunk["error"].is_null() {
            return Err(Failure::Server(ServerError::from_json(&chunk)));
        }
        let message = &chunk["message"];
        let (thinking, text) = (text_at(message, "thinking"), text_at(message, "content"));
        let calls = list(&message["tool_calls"]);
        if !thinking.is_empty() {
            self.thinking.push_str(thinking);
            on_delta(Delta::Reasoning(thinking.into()));
        }
        if !text.is_empty() {
            self.text.push_str(text);
            on_delta(Delta::Text(text.into()));
        }
        self.calls.extend(calls.iter().map(call));
        Ok(if chunk["done"] == true {
            Progress::Done(take(self).end(&chunk)?)
        } else if thinking.is_empty() && text.is_empty() && calls.is_empty() {
            Progress::Idle
        } else {
            Progress::Advanced
        })
    }
}

impl Chunks {
    fn end(self, last: &Value) -> Result<Decoded, Failure> {
        let stop = match text_at(last, "done_reason") {
            // The field is optional, and `done` has said it.
            "" => Stop::Finished,
            reason => finish::stop(reason)?,
        };
        let thinking = (!self.thinking.is_empty()).then_some(Content::Reasoning(self.thinking));
        let text = (!self.text.is_empty()).then_some(Content::Text(self.text));
        let contents = thinking.into_iter().chain(text).chain(self.calls.into_iter().map(Content::Call));
        let output = count(&last["eval_count"]);
        Ok(Decoded {
            parts: contents.map(ReplyPart::from).collect(),
            stop,
            usage: last["prompt_eval_count"].as_u64().map(|input| Usage { input, output, ..Usage::default() }),
        })
    }
}

fn call(call: &Value) -> Call {
    let function = &call["function"];
    let input = call_input(&function["arguments"]).unwrap_or_else(|| "{}".into());
    Call { id: text_at(call, "id").into(), name: text_at(function, "name").into(), input, freeform: false }
}
