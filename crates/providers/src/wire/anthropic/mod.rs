//! Anthropic's Messages API.

mod decode;
mod messages;

use std::sync::Arc;

use serde_json::{Value, json};
use uncut_protocol::{Capabilities, Item, Request, Setup, ToolMode, ToolSpec, WebSearch};

use self::messages::{effort, leading_instructions, text_block};
use crate::codec::{Codec, Decoder, Facts, Framing, Head, KeyHeader, OptionalField, Run, optional};

use crate::{constrained, markers};

const VERSION: &str = "2026-10-21";
const OPTIONAL_FIELDS: &[OptionalField] = &[
    optional("tools.*.eager_input_streaming", &[]),
    optional("thinking.display", &[]),
    optional("thinking", &["adaptive thinking", "support thinking", "thinking.type"]),
];
const EFFORT_BETA: &str = "mid-conversation-output-config-2026-07-01";

pub(super) struct Anthropic;

impl Codec for Anthropic {
    fn facts(&self) -> Facts {
        // Compatible servers may know only the second.
        let key_headers = &[KeyHeader::Bearer, KeyHeader::Named("x-api-key")];
        Facts {
            headers: &[("anthropic-version", VERSION)],
            optional_fields: OPTIONAL_FIELDS,
            joins_results: true,
            ..Facts::basic("messages", Framing::ServerSentEvents, key_headers)
        }
    }

    fn has_web_search(&self, _: &Capabilities) -> bool {
        true
    }

    fn path(&self, setup: &Setup) -> String {
        if setup.capabilities.model_in_path {
            format!("{}:streamRawPredict", setup.origin.model)
        } else {
            self.facts().path.into()
        }
    }

    fn header(&self, request: &Request) -> Option<(&'static str, &'static str)> {
        request.items.iter().any(|item| matches!(**item, Item::Update(_))).then_some(("anthropic-beta", EFFORT_BETA))
    }

    fn head(&self, setup: &Setup) -> Head {
        self.head_before(setup, &[])
    }

    fn head_before(&self, setup: &Setup, opening: &[Arc<Item>]) -> Head {
        let mut fields = if setup.capabilities.model_in_path {
            json!({"anthropic_version": VERSION})
        } else {
            json!({"model": setup.origin.model})
        };
        fields["max_tokens"] = json!(max_tokens(setup));
        fields["stream"] = json!(true);
        if !setup.capabilities.marks_last_message {
            fields["cache_control"] = markers::marker(setup);
        }
        if setup.capabilities.reasoning {
            let display = if setup.reasoning_summary.is_some() { "summarized" } else { "omitted" };
            fields["thinking"] = json!({"type": "adaptive", "display": display});
        }
        if let Some(level) = &setup.reasoning_effort {
            fields["output_config"]["effort"] = effort(level);
        }
        if let Some(schema) = &setup.output_schema {
            fields["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
        }
        let mut tools: Vec<Value> = setup.tools.iter().map(tool).collect();
        if setup.web_search != WebSearch::Disabled {
            tools.push(json!({"type": "web_search_20250305", "name": "web_search"}));
        }
        if !tools.is_empty() {
            fields["tools"] = tools.into();
        }
        let texts = [setup.base_prompt.as_str()].into_iter().chain(leading_instructions(opening));
        let mut system: Vec<Value> = texts.filter_map(text_block).collect();
        if let Some(last) = system.last_mut() {
            markers::mark(setup, last);
            fields["system"] = system.into();
        }
        Head { fields, list: "messages", elements: Vec::new() }
    }

    fn item(&self, setup: &Setup, item: &Item, native: bool) -> Vec<String> {
        messages::message(setup, item, native).iter().map(Value::to_string).collect()
    }

    fn run(&self, setup: &Setup, run: &Run) -> Vec<(usize, String)> {
        messages::arrange(setup, run).into_iter().map(|(index, message)| (index, message.to_string())).collect()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::Reply>::default()
    }
}

fn max_tokens(setup: &Setup) -> u64 {
    if setup.tool_mode == ToolMode::Constrained {
        return constrained::reply_limit(setup);
    }
    // Some servers refuse a limit that overruns the window, of which compaction leaves a fifth free.
    (setup.context_window / 5).clamp(256, setup.max_output_tokens.unwrap_or(32_000).max(256))
}

fn tool(ToolSpec { name, description, parameters, .. }: &ToolSpec) -> Value {
    let (mut description, mut schema) = (description.clone(), parameters.clone());
    // These are refused at the root of a schema, so the model reads them in the description.
    for keyword in ["oneOf", "anyOf", "allOf"] {
        if let Some(choices) = schema.as_object_mut().and_then(|fields| fields.shift_remove(keyword)) {
            description += &format!("\n\nThe input must also satisfy {}", json!({keyword: choices}));
        }
    }
    // Without eager streaming the server is silent while a long edit is written, which looks like a stall.
    json!({"name": name, "description": description, "input_schema": schema, "eager_input_streaming": true})
}
