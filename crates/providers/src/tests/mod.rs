mod anthropic;
mod catalog;
mod chat;
mod constrained;
mod decoding;
mod encoding;
mod faults;
mod finishing;
mod gateways;
mod known_errors;
mod optional;
mod transport;

use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uncut_protocol::{
    Call, Capabilities, Content, Freeform, Image, Item, Message, Origin, Reply, ReplyPart, Request, Role, Setup,
    ToolMode, ToolResult, ToolSpec, Wire,
};

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn origin(wire: Wire, model: &str) -> Origin {
    Origin { provider: "test".into(), wire, model: model.into() }
}

fn tool(name: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: "Does it.".into(), parameters, freeform: None }
}

/// For the model `own`, which can do everything.
fn setup(wire: Wire) -> Setup {
    let freeform = Some(Freeform { argument: "patch".into(), lark_grammar: Some("start: /.+/".into()) });
    Setup {
        origin: origin(wire, "own"),
        pinned: false,
        tool_mode: ToolMode::Function,
        tools: vec![ToolSpec { freeform, ..tool("apply_patch", json!({"type": "object"})) }],
        base_prompt: "Be brief.".into(),
        cache_key: "key".into(),
        billing: Default::default(),
        context_window: 8192,
        capabilities: Capabilities { freeform_tools: true, reasoning: true, images: true, ..Capabilities::default() },
        reasoning_effort: None,
        reasoning_summary: None,
        verbosity: None,
        output_schema: None,
        ..Setup::default()
    }
}

fn request(setup: Setup, items: Vec<Item>) -> Request {
    Request::new(Arc::new(setup), items.into_iter().map(Arc::new).collect())
}

fn body(setup: Setup, items: Vec<Item>) -> Value {
    serde_json::from_slice(&crate::encode(&request(setup, items))).unwrap()
}

fn user(text: &str) -> Item {
    Item::Message(Message::new(Role::User, text))
}

fn reply(wire: Wire, model: &str, parts: Vec<ReplyPart>) -> Item {
    Item::Reply(Reply { origin: origin(wire, model), parts })
}

fn raw(content: Content, json: &str) -> ReplyPart {
    ReplyPart { content, raw: Some(RawValue::from_string(json.into()).unwrap()) }
}

fn text(text: &str) -> Content {
    Content::Text(text.into())
}

fn call(id: &str, input: &str) -> Content {
    Content::Call(Call { id: id.into(), name: "exec_command".into(), input: input.into(), freeform: false })
}

fn patch(id: &str, input: &str) -> Content {
    Content::Call(Call { id: id.into(), name: "apply_patch".into(), input: input.into(), freeform: true })
}

fn result(id: &str, text: &str) -> ToolResult {
    let name = "exec_command".into();
    ToolResult { call_id: id.into(), name, freeform: false, text: text.into(), images: Vec::new(), failed: false }
}

fn picture() -> Vec<Image> {
    vec![Image { media_type: "image/png".into(), base64: "AAAA".into() }]
}

fn contents(parts: &[ReplyPart]) -> Vec<Content> {
    parts.iter().map(|part| part.content.clone()).collect()
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: x\ndata: {event}\n\n")).collect()
}

fn done(item: Value) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}

fn completed() -> Value {
    json!({"type": "response.completed", "response": {"usage": null}})
}

fn said(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

fn called(id: &str, arguments: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": arguments})
}
