//! OpenAI's Responses API, streaming and stateless.

mod decode;

use std::borrow::Cow;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    Call, Capabilities, Content, Format, Image, Item, Message, ReplyPart, Role, Setup, ToolMode, ToolResult, ToolSpec,
    Update, WebSearch,
};

use crate::codec::{Codec, Compaction, Decoder, Facts, Framing, Head, KeyHeader, OptionalField, Run, optional};
use crate::hash::hash;
use crate::json::{is_object, parse_raw};

use crate::render::{arguments_text, data_url, visible};
use crate::{constrained, markers};

/// For a call id and for the cache key.
const MAX_ID_BYTES: usize = 64;
const OPTIONAL_FIELDS: &[OptionalField] = &[
    optional("reasoning.summary", &["reasoning summar"]),
    optional("include", &["encrypted content is not supported", "reasoning.encrypted_content"]),
    optional("prompt_cache_key", &[]),
    optional("text.verbosity", &[]),
    optional("parallel_tool_calls", &[]),
    optional("temperature", &[]),
];

pub(super) struct Responses;

impl Codec for Responses {
    fn facts(&self) -> Facts {
        Facts {
            optional_fields: OPTIONAL_FIELDS,
            compaction: Some(Compaction {
                path: "responses/compact",
                head: compact_head,
                decode: decode::compacted,
                trigger: r#"{"type":"compaction_trigger"}"#,
            }),
            has_websocket_mode: true,
            ..Facts::basic("responses", Framing::ServerSentEvents, &[KeyHeader::Bearer])
        }
    }

    fn has_web_search(&self, _: &Capabilities) -> bool {
        true
    }

    fn head(&self, setup: &Setup) -> Head {
        let capabilities = &setup.capabilities;
        let mut fields = json!({"model": setup.origin.model, "stream": true, "store": false});
        if !setup.cache_key.is_empty() {
            fields["prompt_cache_key"] = json!(short_id(&setup.cache_key));
        }
        if capabilities.reasoning {
            fields["include"] = json!(["reasoning.encrypted_content"]);
        }
        if let Some(effort) = &setup.reasoning_effort {
            fields["reasoning"]["effort"] = json!(effort);
        }
        if let Some(summary) = setup.reasoning_summary.as_ref().filter(|s| capabilities.reasoning && *s != "none") {
            fields["reasoning"]["summary"] = json!(summary);
        }
        if let Some(verbosity) = &setup.verbosity {
            fields["text"]["verbosity"] = json!(verbosity);
        }
        if let Some(schema) = &setup.output_schema {
            fields["text"]["format"] = schema_format(schema);
        }
        if setup.tool_mode == ToolMode::Constrained {
            fields["temperature"] = json!(0);
            fields["max_output_tokens"] = json!(constrained::reply_limit(setup));
        }
        let search = (setup.web_search != WebSearch::Disabled)
            .then(|| json!({"type": "web_search", "external_web_access": setup.web_search == WebSearch::Live}));
        let tools: Vec<Value> = setup.tools.iter().map(|spec| tool(setup, spec)).chain(search).collect();
        if !tools.is_empty() {
            fields["parallel_tool_calls"] = json!(true);
            fields["tools"] = tools.into();
        }
        let mut elements = Vec::new();
        if capabilities.top_level_instructions {
            fields["instructions"] = json!(setup.base_prompt);
        } else if !setup.base_prompt.is_empty() {
            let role = if capabilities.single_system_message { "system" } else { "developer" };
            elements.push(message(role, &setup.base_prompt, &[]).to_string());
        }
        Head { fields, list: "input", elements }
    }

    fn item(&self, setup: &Setup, item: &Item, native: bool) -> Vec<String> {
        match item {
            Item::Message(sent) => vec![sent_message(setup, sent).to_string()],
            Item::Reply(reply) => {
                // The server would look such reasoning up by its id, and so too any item that came with it.
                let lacks_reasoning = setup.refused.fields.contains("include") && reply.parts.iter().any(is_unsealed);
                let parts = reply.parts.iter();
                parts.filter_map(|part| reply_part(setup, part, native, native && !lacks_reasoning)).collect()
            }
            Item::Result(result) => vec![call_output(setup, result, native)],
            Item::Update(update) => vec![configuration_update(update)],
        }
    }

    fn run(&self, setup: &Setup, run: &Run) -> Vec<(usize, String)> {
        run.elements(|index, item| match item {
            // With a breakpoint here, new and compacted sessions find the preamble in the cache.
            Item::Message(sent) if markers::has_breakpoint(setup) && run.preamble_end == Some(index) => {
                let mut message = sent_message(setup, sent);
                message["content"][0]["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
                vec![message.to_string()]
            }
            _ => self.item(setup, item, run.native),
        })
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Reply>::default()
    }
}

/// The head for `/responses/compact`, which takes few fields and no `instructions`.
fn compact_head(setup: &Setup) -> Head {
    let mut head = Responses.head(setup);
    if let Some(fields) = head.fields.as_object_mut() {
        fields.retain(|name, _| ["model", "tools", "reasoning", "prompt_cache_key"].contains(&name.as_str()));
    }
    head
}

fn tool(setup: &Setup, spec: &ToolSpec) -> Value {
    let ToolSpec { name, description, parameters, freeform } = spec;
    let Some(freeform) = freeform.as_ref().filter(|_| setup.capabilities.freeform_tools) else {
        return json!({
            "type": "function", "name": name, "description": description, "strict": false, "parameters": parameters
        });
    };
    let format = match &freeform.lark_grammar {
        Some(grammar) => json!({"type": "grammar", "syntax": "lark", "definition": grammar}),
        None => json!({"type": "text"}),
    };
    json!({"type": "custom", "name": name, "description": description, "format": format})
}

fn schema_format(schema: &Value) -> Value {
    json!({"type": "json_schema", "name": "answer", "strict": true, "schema": schema})
}

fn configuration_update(update: &Update) -> String {
    let mut item = json!({"type": "configuration_update"});
    if let Some(effort) = &update.reasoning_effort {
        item["reasoning"]["effort"] = json!(effort);
    }
    match &update.format {
        Some(Format::Text) => item["text"]["format"] = json!({"type": "text"}),
        Some(Format::Schema(schema)) => item["text"]["format"] = schema_format(schema),
        None => {}
    }
    item.to_string()
}

fn sent_message(setup: &Setup, sent: &Message) -> Value {
    let as_developer = sent.role == Role::Developer && !setup.capabilities.single_system_message;
    let (text, images) = visible(setup, &sent.text, &sent.images);
    message(if as_developer { "developer" } else { "user" }, &text, images)
}

fn message(role: &str, text: &str, images: &[Image]) -> Value {
    json!({"type": "message", "role": role, "content": content(text, images)})
}

fn content(text: &str, images: &[Image]) -> Value {
    let text = (!text.is_empty() || images.is_empty()).then(|| json!({"type": "input_text", "text": text}));
    let images =
        images.iter().map(|image| json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"}));
    text.into_iter().chain(images).collect()
}

/// Whether it is reasoning that came without its encrypted content.
fn is_unsealed(part: &ReplyPart) -> bool {
    let item = parse_raw(part).unwrap_or_default();
    item["type"] == "reasoning" && !item["encrypted_content"].is_string()
}

fn reply_part(setup: &Setup, part: &ReplyPart, native: bool, echoes: bool) -> Option<String> {
    match (&part.content, part.raw.as_deref().filter(|_| echoes)) {
        (Content::Call(call), raw) => {
            Some(raw.and_then(|raw| echo_call(setup, call, raw)).unwrap_or_else(|| rebuild_call(setup, call, native)))
        }
        (_, Some(raw)) => Some(raw.get().to_owned()),
        (Content::Text(text), None) if !text.is_empty() => {
            Some(json!({"type": "message", "role": "assistant", "content": text}).to_string())
        }
        (_, None) => None,
    }
}

/// The server's own JSON, changed only where it would be refused.
fn echo_call(setup: &Setup, call: &Call, raw: &RawValue) -> Option<String> {
    if call.freeform && !setup.capabilities.freeform_tools {
        return None;
    }
    let mut fields: Map<String, Value> = serde_json::from_str(raw.get()).ok()?;
    let string = |key: &str| fields.get(key).and_then(Value::as_str);
    let same_id = string("call_id") == Some(&call.id);
    let acceptable = call.freeform || string("arguments").is_some_and(is_object);
    if same_id && acceptable {
        return Some(raw.get().to_owned());
    }
    fields.insert("call_id".into(), json!(call.id));
    if !acceptable {
        fields.insert("arguments".into(), json!(arguments_text(setup, call)));
    }
    Some(Value::Object(fields).to_string())
}

fn rebuild_call(setup: &Setup, call: &Call, native: bool) -> String {
    let id = call_id(&call.id, native);
    if call.freeform && setup.capabilities.freeform_tools {
        json!({"type": "custom_tool_call", "call_id": id, "name": call.name, "input": call.input}).to_string()
    } else {
        let arguments = arguments_text(setup, call);
        json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": arguments}).to_string()
    }
}

fn call_output(setup: &Setup, result: &ToolResult, native: bool) -> String {
    let custom = result.freeform && setup.capabilities.freeform_tools;
    let kind = if custom { "custom_tool_call_output" } else { "function_call_output" };
    let (text, images) = visible(setup, &result.text, &result.images);
    let output = if images.is_empty() { json!(text) } else { content(&text, images) };
    json!({"type": kind, "call_id": call_id(&result.call_id, native), "output": output}).to_string()
}

/// A server gets its own ids back as they were, since some keep state in them.
fn call_id(id: &str, native: bool) -> Cow<'_, str> {
    if native { id.into() } else { short_id(id) }
}

fn short_id(id: &str) -> Cow<'_, str> {
    if (1..=MAX_ID_BYTES).contains(&id.len()) { id.into() } else { hash(id.as_bytes()).into() }
}
