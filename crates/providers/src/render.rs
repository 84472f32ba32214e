//! The pieces of a request that several wires write in the same way.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use uncut_protocol::{Call, Format, Image, Setup, ToolSpec, Update};

use crate::json::is_object;

/// A call's input as an object, the only form of arguments that every server takes back.
pub(crate) fn arguments(setup: &Setup, call: &Call) -> Map<String, Value> {
    let wrapped = |name: &str| Map::from_iter([(name.to_owned(), json!(call.input))]);
    if call.freeform {
        let freeform = setup.tools.iter().find(|tool| tool.name == call.name).and_then(|tool| tool.freeform.as_ref());
        wrapped(freeform.map_or("input", |freeform| &freeform.argument))
    } else if call.input.trim().is_empty() {
        Map::new()
    } else {
        serde_json::from_str(&call.input).unwrap_or_else(|_| wrapped("invalid_json"))
    }
}

/// As [`arguments`], in the model's own spelling where that will do.
pub(crate) fn arguments_text(setup: &Setup, call: &Call) -> String {
    if !call.freeform && is_object(&call.input) {
        return call.input.clone();
    }
    Value::Object(arguments(setup, call)).to_string()
}

pub(crate) fn function_tool(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

/// Ends the system prompt on a server where a schema binds every reply, so that the model could call no tool.
pub(crate) fn asking_for_schema(schema: &Value) -> String {
    format!("\n\nWrite your final answer as JSON alone, to this schema: {schema}")
}

/// A changed schema, for a server that is only asked to follow one.
pub fn asking_for_update(update: &Update) -> String {
    match &update.format {
        Some(Format::Schema(schema)) => asking_for_schema(schema).trim_start().to_owned(),
        _ => "Your final answer no longer has to follow a schema.".into(),
    }
}

/// Text and images as the model can take them. One that cannot see is told what it is missing.
pub(crate) fn visible<'a>(setup: &Setup, text: &'a str, images: &'a [Image]) -> (Cow<'a, str>, &'a [Image]) {
    if setup.capabilities.images || images.is_empty() {
        return (text.into(), images);
    }
    (format!("{text}\n[{} image(s) left out: this model does not accept images]", images.len()).into(), &[])
}

pub(crate) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// Whether a call's id has only the characters that every provider accepts.
pub(crate) fn is_plain_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
