//! Chat Completions, which nearly every server speaks, each in its own [`uncut_protocol::ChatDialect`].

mod calls;
mod decode;
mod kept;
mod reasoning;

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use uncut_protocol::{Call, Capabilities, Content, Image, Item, Reply, Setup, ToolMode, ToolResult, WebSearch};

use self::kept::kept_fields;
use crate::codec::{Codec, Decoder, Facts, Framing, Head, KeyHeader, OptionalField, Run, optional};
use crate::hash::hash;

use crate::render::{
    arguments_text, asking_for_schema, asking_for_update, data_url, function_tool, is_plain_id, visible,
};
use crate::{constrained, markers};

/// OpenAI's limit on this wire.
const MAX_ID_BYTES: usize = 40;
const OPTIONAL_FIELDS: &[OptionalField] = &[
    optional("stream_options", &["include_usage"]),
    optional("prompt_cache_key", &[]),
    optional("session_id", &[]),
    optional("verbosity", &[]),
    optional("temperature", &[]),
    optional("thinking", &[]),
    optional("chat_template_kwargs", &[]),
];

pub(super) struct Chat;

impl Codec for Chat {
    fn facts(&self) -> Facts {
        Facts {
            optional_fields: OPTIONAL_FIELDS,
            ..Facts::basic("chat/completions", Framing::ServerSentEvents, &[KeyHeader::Bearer])
        }
    }

    fn has_web_search(&self, model: &Capabilities) -> bool {
        model.chat.search_tool.is_some()
    }

    fn head(&self, setup: &Setup) -> Head {
        let dialect = &setup.capabilities.chat;
        let mut fields =
            json!({"model": setup.origin.model, "stream": true, "stream_options": {"include_usage": true}});
        extend(&mut fields, dialect.fields.clone());
        if let Some(marker) = fields.get_mut("cache_control").filter(|_| setup.caches_for_an_hour) {
            *marker = markers::marker(setup);
        }
        if let Some(name) = dialect.cache_key_field.as_ref().filter(|_| !setup.cache_key.is_empty()) {
            fields[name] = json!(setup.cache_key);
        }
        if let Some(effort) = &setup.reasoning_effort {
            match dialect.efforts.get(effort) {
                Some(spelling) => extend(&mut fields, spelling.clone()),
                None => fields["reasoning_effort"] = json!(effort),
            }
        }
        if let Some(verbosity) = &setup.verbosity {
            fields["verbosity"] = json!(verbosity);
        }
        if setup.tool_mode == ToolMode::Constrained {
            fields["temperature"] = json!(0);
            fields[dialect.max_tokens_field.as_deref().unwrap_or("max_tokens")] =
                json!(constrained::reply_limit(setup));
        }
        let search = dialect.search_tool.clone().filter(|_| setup.web_search != WebSearch::Disabled);
        let tools: Vec<Value> = setup.tools.iter().map(function_tool).chain(search).collect();
        let mut system = setup.base_prompt.clone();
        match &setup.output_schema {
            Some(schema) if !setup.enforces_schema() => system += &asking_for_schema(schema),
            Some(schema) => {
                let format = json!({"name": "answer", "strict": true, "schema": schema});
                fields["response_format"] = json!({"type": "json_schema", "json_schema": format});
            }
            None => {}
        }
        if !tools.is_empty() {
            fields["tools"] = tools.into();
        }
        let system =
            (!system.is_empty()).then(|| json!({"role": "system", "content": content(setup, &system)}).to_string());
        Head { fields, list: "messages", elements: system.into_iter().collect() }
    }

    fn item(&self, setup: &Setup, item: &Item, native: bool) -> Vec<String> {
        let element = match item {
            // Templates refuse a second system message, and gateways move it to the front, past the cache.
            Item::Message(sent) => {
                let (text, images) = visible(setup, &sent.text, &sent.images);
                let content = if images.is_empty() { content(setup, &text) } else { parts(&text, images).into() };
                Some(json!({"role": "user", "content": content}))
            }
            Item::Update(update) => Some(json!({"role": "user", "content": asking_for_update(update)})),
            Item::Reply(reply) => assistant(setup, reply, native),
            Item::Result(result) => {
                let (mut text, images) = visible(setup, &result.text, &result.images);
                if !images.is_empty() {
                    text.to_mut().push_str("\n[The image is in the next user message.]");
                }
                let id = call_id(setup, &result.call_id, native);
                Some(json!({"role": "tool", "tool_call_id": id, "content": content(setup, &text)}))
            }
        };
        element.iter().map(Value::to_string).collect()
    }

    fn run(&self, setup: &Setup, run: &Run) -> Vec<(usize, String)> {
        let results =
            run.items.iter().map_while(|item| if let Item::Result(result) = &**item { Some(result) } else { None });
        let results: Vec<&ToolResult> = results.collect();
        let mut elements = run.elements(|index, item| {
            let images = if index + 1 == results.len() { images_of(setup, &results, run.native) } else { None };
            let mut elements = self.item(setup, item, run.native);
            // With a marker here, new and compacted sessions find the preamble in the cache.
            if run.preamble_end == Some(index) && markers::marks_last_message(setup) {
                for element in &mut elements {
                    *element = markers::marked(setup, element.as_bytes()).unwrap_or(element.clone());
                }
            }
            elements.extend(images);
            elements
        });
        if let Some(text) = &setup.capabilities.chat.text_after_results
            && let Some(&(next_item, _)) = elements.get(results.len())
            && (!results.is_empty() || follows_results_unanswered(run))
        {
            elements.insert(results.len(), (next_item, json!({"role": "assistant", "content": text}).to_string()));
        }
        elements
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Chunks>::default()
    }
}

/// Whether the run is the user's, and only replies that are not sent stand between it and a result.
fn follows_results_unanswered(run: &Run) -> bool {
    let last_sent = run.earlier.iter().rfind(|item| !matches!(&***item, Item::Reply(reply) if is_blank(reply)));
    let is_reply = run.items.first().is_some_and(|item| matches!(**item, Item::Reply(_)));
    !is_reply && last_sent.is_some_and(|item| matches!(&**item, Item::Result(_)))
}

fn is_blank(reply: &Reply) -> bool {
    reply.parts.iter().all(|part| match &part.content {
        Content::Text(text) => text.is_empty(),
        content => !matches!(content, Content::Call(_)),
    })
}

/// A result holds only text, and nothing may come between results, so their images follow them all.
fn images_of(setup: &Setup, results: &[&ToolResult], native: bool) -> Option<String> {
    let with_images = results.iter().filter(|result| setup.capabilities.images && !result.images.is_empty());
    let caption =
        |result: &ToolResult| format!("From {}, call {}:", result.name, call_id(setup, &result.call_id, native));
    let content: Vec<Value> = with_images.flat_map(|result| parts(&caption(result), &result.images)).collect();
    (!content.is_empty()).then(|| json!({"role": "user", "content": content}).to_string())
}

/// Only a part can carry a cache marker. A message keeps that form after the marker has moved on.
fn content(setup: &Setup, text: &str) -> Value {
    if markers::marks_last_message(setup) && !text.is_empty() { parts(text, &[]).into() } else { json!(text) }
}

fn parts(text: &str, images: &[Image]) -> Vec<Value> {
    let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let images = images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}));
    text.into_iter().chain(images).collect()
}

/// Nothing for a reply with neither text nor calls, which servers refuse.
fn assistant(setup: &Setup, reply: &Reply, native: bool) -> Option<Value> {
    if is_blank(reply) {
        return None;
    }
    let dialect = &setup.capabilities.chat;
    let text = reply.texts().collect::<Vec<_>>().join("\n\n");
    let (mut reasoning, mut calls, mut signed) = (Map::new(), Vec::new(), false);
    for part in &reply.parts {
        let kept = if native { kept_fields(part) } else { Map::new() };
        signed |= !kept.is_empty();
        match &part.content {
            Content::Call(call) => calls.push(tool_call(setup, call, native, kept)),
            _ => reasoning.extend(kept),
        }
    }
    let mut message = json!({"role": "assistant", "content": (!text.is_empty()).then_some(text)});
    extend(&mut message, if reasoning.is_empty() { dialect.missing_reasoning.clone() } else { reasoning });
    if let Some(first) = calls.first_mut() {
        if !signed {
            extend(first, dialect.missing_signature.clone());
        }
        message["tool_calls"] = calls.into();
    }
    Some(message)
}

fn tool_call(setup: &Setup, call: &Call, native: bool, kept: Map<String, Value>) -> Value {
    let function = json!({"name": call.name, "arguments": arguments_text(setup, call)});
    let mut element = json!({"id": call_id(setup, &call.id, native), "type": "function", "function": function});
    extend(&mut element, kept);
    element
}

/// A server gets its own ids back as they were. Others must suit whichever model is behind a gateway.
fn call_id<'a>(setup: &Setup, id: &'a str, native: bool) -> Cow<'a, str> {
    if let Some(length) = setup.capabilities.chat.call_id_length {
        let fits = id.len() == length && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        return if fits { id.into() } else { hash(id.as_bytes()).chars().take(length).collect() };
    }
    if native || (is_plain_id(id) && id.len() <= MAX_ID_BYTES) { id.into() } else { hash(id.as_bytes()).into() }
}

fn extend(object: &mut Value, fields: Map<String, Value>) {
    if let Some(object) = object.as_object_mut() {
        object.extend(fields);
    }
}
