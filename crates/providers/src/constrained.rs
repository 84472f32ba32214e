//! Tool use for models that have none, on any wire.
//!
//! A request is rewritten as a plain chat whose output schema allows `{"tool": NAME, ...arguments}`
//! or `{"answer": ...}`, and the reply is read back as an ordinary call or text.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use uncut_protocol::{
    Call, Content, Item, Message, READ_OUTPUT, Reply, ReplyPart, Request, Role, Setup, Stop, ToolMode, ToolSpec,
};

use crate::codec::Decoded;
use crate::render::arguments;

/// The request as the server gets it. Only a constrained one differs.
pub fn as_sent(request: &Request) -> Cow<'_, Request> {
    let setup = &*request.setup;
    if setup.tool_mode != ToolMode::Constrained {
        return Cow::Borrowed(request);
    }
    // A small model goes astray among tools, so `read_output` is on offer only once a result has named it.
    let paging = request.items.iter().any(|item| matches!(&**item, Item::Result(r) if r.text.contains(READ_OUTPUT)));
    let chat = Setup { tools: Vec::new(), output_schema: Some(schema(setup, paging)), ..setup.clone() };
    let items = request.items.iter().map(|item| match &**item {
        Item::Message(_) | Item::Update(_) => item.clone(),
        Item::Reply(reply) => Arc::new(Item::Reply(as_json(setup, reply))),
        Item::Result(result) => Arc::new(Item::Message(Message {
            role: Role::User,
            text: format!("Result:\n{}", result.text),
            images: result.images.clone(),
        })),
    });
    Cow::Owned(Request { preamble: request.preamble, ..Request::new(Arc::new(chat), items.collect()) })
}

/// In tokens. At temperature 0 a small model can repeat itself until the window is full.
pub(crate) fn reply_limit(setup: &Setup) -> u64 {
    (setup.context_window / 8).clamp(256, 4096)
}

/// Turns the JSON of a reply into the call or answer that it stands for.
pub(crate) fn read(setup: &Setup, decoded: Decoded) -> Decoded {
    let reply = Reply { origin: setup.origin.clone(), parts: decoded.parts };
    let text: String = reply.texts().collect();
    let content = match serde_json::from_str(&text) {
        Ok(fields) => action(setup, fields).or(Some(Content::Text(text))),
        // An unfinished answer is worth keeping. An unfinished call must not run.
        Err(_) if decoded.stop == Stop::CutShort => serde_json::from_str(&format!("{text}\"}}"))
            .ok()
            .and_then(|fields| action(setup, fields))
            .filter(|content| matches!(content, Content::Text(_))),
        // The server ignored the schema.
        Err(_) => (!text.is_empty()).then_some(Content::Text(text)),
    };
    Decoded { parts: content.into_iter().map(ReplyPart::from).collect(), ..decoded }
}

fn action(setup: &Setup, mut fields: Map<String, Value>) -> Option<Content> {
    if let Some(Value::String(name)) = fields.shift_remove("tool") {
        let input = Value::Object(fields).to_string();
        return Some(Content::Call(Call { id: String::new(), name, input, freeform: false }));
    }
    Some(Content::Text(match fields.shift_remove("answer")? {
        Value::String(text) if setup.output_schema.is_none() => text,
        structured => structured.to_string(),
    }))
}

fn schema(setup: &Setup, paging: bool) -> Value {
    let answer =
        if setup.output_schema.is_some() { json!({"$ref": "#/$defs/answer"}) } else { json!({"type": "string"}) };
    let calls = setup.tools.iter().filter(|tool| paging || tool.name != READ_OUTPUT).map(call_schema);
    let choices: Vec<Value> = calls.chain([object(json!({"answer": answer}), vec![json!("answer")])]).collect();
    let mut schema = json!({"anyOf": choices});
    if let Some(mut answer) = setup.output_schema.clone() {
        move_references(&mut answer);
        schema["$defs"]["answer"] = answer;
    }
    schema
}

/// Optional arguments are left out, except those with which a notice says where to read on.
fn call_schema(tool: &ToolSpec) -> Value {
    let mut required = tool.parameters["required"].as_array().cloned().unwrap_or_default();
    let mut properties = json!({"tool": {"type": "string", "enum": [tool.name]}});
    for (name, property) in tool.parameters["properties"].as_object().into_iter().flatten() {
        if tool.name == READ_OUTPUT || required.contains(&json!(name)) {
            properties[name] = property.clone();
        }
    }
    required.insert(0, json!("tool"));
    object(properties, required)
}

fn object(properties: Value, required: Vec<Value>) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Keeps a schema's references to itself true once it sits at `#/$defs/answer`.
fn move_references(schema: &mut Value) {
    match schema {
        Value::Array(values) => {
            for value in values {
                move_references(value);
            }
        }
        Value::Object(fields) => {
            if let Some(Value::String(target)) = fields.get_mut("$ref")
                && let Some(path) = target.strip_prefix('#')
            {
                *target = format!("#/$defs/answer{path}");
            }
            for value in fields.values_mut() {
                move_references(value);
            }
        }
        _ => {}
    }
}

/// A past reply in the form that the model is to write.
fn as_json(setup: &Setup, reply: &Reply) -> Reply {
    let mut lines: Vec<String> = reply
        .calls()
        .map(|call| spaced([("tool".to_owned(), json!(call.name))].into_iter().chain(arguments(setup, call))))
        .collect();
    if lines.is_empty() {
        let text = reply.texts().collect::<Vec<_>>().join("\n\n");
        let structured = setup.output_schema.as_ref().and_then(|_| serde_json::from_str(&text).ok());
        lines.push(spaced([("answer".to_owned(), structured.unwrap_or(Value::String(text)))]));
    }
    Reply { origin: reply.origin.clone(), parts: vec![Content::Text(lines.join("\n")).into()] }
}

/// Spaced as in the prompt's example, so that the server can reuse the tokens that it generated.
fn spaced(fields: impl IntoIterator<Item = (String, Value)>) -> String {
    let fields: Vec<String> = fields.into_iter().map(|(name, value)| format!("{}: {value}", json!(name))).collect();
    format!("{{{}}}", fields.join(", "))
}
