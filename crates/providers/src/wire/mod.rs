//! The wire formats. Each is a pure codec: nothing in this module performs I/O.

pub(crate) mod anthropic;
mod chat;
mod ollama;
pub(crate) mod responses;
pub(crate) mod stream;

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use uncut_protocol::{
    Call, Delta, Format, Image, Item, ReplyPart, Request, Setup, Stop, ToolSpec, Update, Usage, Wire,
};

use crate::fault::Failure;
use stream::Framing;

pub(crate) fn codec(wire: Wire) -> &'static dyn Codec {
    match wire {
        Wire::Responses => &responses::Responses,
        Wire::Chat => &chat::Chat,
        Wire::Ollama => &ollama::Ollama,
        Wire::Anthropic => &anthropic::Anthropic,
    }
}

pub(crate) trait Codec: Sync {
    /// Below the base URL.
    fn path(&self) -> &'static str;

    /// A header that this request needs, beside the provider's.
    fn header(&self, _request: &Request) -> Option<(&'static str, &'static str)> {
        None
    }

    fn head(&self, setup: &Setup) -> Head;

    /// For a wire that moves items of the first run into the head.
    fn head_before(&self, setup: &Setup, _opening: &[Arc<Item>]) -> Head {
        self.head(setup)
    }

    /// An item as elements of the head's list, each in JSON. `native` says that the item, or the
    /// reply that it answers, came from `setup.origin`.
    fn item(&self, setup: &Setup, item: &Item, native: bool) -> Vec<String>;

    /// For a wire that joins, orders or marks items. Each element comes with the index in the run of its first item.
    fn run(&self, setup: &Setup, run: &Run) -> Vec<(usize, String)> {
        run.elements(|_, item| self.item(setup, item, run.native))
    }

    fn framing(&self) -> Framing;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// One reply, or all the items between two replies.
pub(crate) struct Run<'a> {
    pub items: &'a [Arc<Item>],
    pub native: bool,
    /// The conversation starts with this run.
    pub opens: bool,
    /// The index of the last item that a project's sessions share.
    pub preamble_end: Option<usize>,
}

impl Run<'_> {
    fn elements(&self, encode: impl Fn(usize, &Item) -> Vec<String>) -> Vec<(usize, String)> {
        let items = self.items.iter().enumerate();
        items.flat_map(|(index, item)| encode(index, item).into_iter().map(move |element| (index, element))).collect()
    }
}

/// A request's body, up to the first item.
pub(crate) struct Head {
    /// An object with at least one field.
    pub fields: Value,
    /// The name of the last field, which lists the conversation.
    pub list: &'static str,
    /// What that list starts with.
    pub elements: Vec<String>,
}

/// Builds one reply from the events of its stream.
pub(crate) trait Decoder: Send {
    fn event(&mut self, data: &str, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure>;

    /// The reply, if it is whole without a terminal event.
    fn end_of_body(&mut self) -> Option<Decoded> {
        None
    }
}

#[derive(Debug)]
pub(crate) enum Progress {
    /// Nothing shows that the model is at work.
    Idle,
    Advanced,
    Done(Decoded),
}

#[derive(Debug)]
pub(crate) struct Decoded {
    /// Call ids are as the server sent them, so they may be empty or repeated.
    pub parts: Vec<ReplyPart>,
    pub stop: Stop,
    pub usage: Option<Usage>,
}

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
fn arguments_text(setup: &Setup, call: &Call) -> String {
    if !call.freeform && is_object(&call.input) {
        return call.input.clone();
    }
    Value::Object(arguments(setup, call)).to_string()
}

fn is_object(json: &str) -> bool {
    serde_json::from_str::<Map<String, Value>>(json).is_ok()
}

fn function_tool(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

/// Ends the system prompt on a server where a schema binds every reply, so that the model could call no tool.
fn asking_for_schema(schema: &Value) -> String {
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
fn visible<'a>(setup: &Setup, text: &'a str, images: &'a [Image]) -> (Cow<'a, str>, &'a [Image]) {
    if setup.capabilities.images || images.is_empty() {
        return (text.into(), images);
    }
    (format!("{text}\n[{} image(s) left out: this model does not accept images]", images.len()).into(), &[])
}

/// The string at `key`, or an empty one.
pub(crate) fn text_at<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}
