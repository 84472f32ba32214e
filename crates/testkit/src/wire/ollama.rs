//! Ollama's native API.

use serde_json::{Value, json};

use super::contract::{Stream, Wire};
use super::json::{halves, list, require, text};
use crate::script::{Ending, Part};
use crate::{Item, Reply};

pub struct OllamaWire {
    pub model: &'static str,
    pub second_model: Option<&'static str>,
    pub capabilities: &'static [&'static str],
    pub trained_window: u64,
}

impl Default for OllamaWire {
    fn default() -> Self {
        Self {
            model: "scripted:latest",
            second_model: None,
            capabilities: &["completion", "tools", "thinking"],
            trained_window: 16_384,
        }
    }
}

impl Wire for OllamaWire {
    fn name(&self) -> &'static str {
        "ollama"
    }

    fn base_path(&self) -> &'static str {
        ""
    }

    fn reply_path(&self) -> &'static str {
        "/api/chat"
    }

    fn history_field(&self) -> &'static str {
        "messages"
    }

    fn items(&self, body: &Value) -> Vec<Item> {
        list(&body["messages"]).iter().flat_map(read_message).collect()
    }

    fn tools(&self, body: &Value) -> Vec<String> {
        list(&body["tools"]).iter().map(|tool| text(&tool["function"]["name"])).collect()
    }

    fn check(&self, body: &Value) -> Result<(), String> {
        let can = |capability| self.capabilities.contains(&capability);
        require(body["truncate"] == false, "without `truncate: false`, input is dropped in silence")?;
        require(body["options"]["num_ctx"].is_u64(), "without `num_ctx`, the window is the server's small default")?;
        require(can("tools") || list(&body["tools"]).is_empty(), "the model does not support tools")?;
        let thinks = !matches!(body["think"], Value::Null | Value::Bool(false));
        require(can("thinking") || !thinks, "the model does not support thinking")?;
        let mut calls = list(&body["messages"]).iter().flat_map(|message| list(&message["tool_calls"]));
        require(calls.all(|call| call["function"]["arguments"].is_object()), "a call's arguments are not a JSON object")
    }

    fn stream(&self, reply: &Reply, body: &Value, serial: usize) -> Stream {
        let chunk = |field: &str, value: Value| {
            let mut message = json!({"role": "assistant", "content": ""});
            message[field] = value;
            json!({"model": body["model"], "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false})
        };
        let mut chunks = Vec::new();
        for (index, part) in reply.parts.iter().enumerate() {
            match part {
                Part::Say(text) => chunks.extend(halves(text).map(|half| chunk("content", half.into()))),
                Part::Think(text) => chunks.extend(halves(text).map(|half| chunk("thinking", half.into()))),
                Part::Compaction | Part::Search(_) => panic!("Ollama has no compaction or search"),
                Part::Call { name, input, .. } => {
                    let arguments = serde_json::from_str(input).unwrap_or_else(|_| json!(input));
                    let function = json!({"index": index, "name": name, "arguments": arguments});
                    let call = json!({"id": format!("call_{serial}_{index}"), "function": function});
                    chunks.push(chunk("tool_calls", json!([call])));
                }
            }
        }
        let (usage, mut last) = (reply.usage.unwrap_or_default(), chunk("content", "".into()));
        last["done"] = true.into();
        last["done_reason"] = if reply.ending == Ending::OutOfTokens { "length" } else { "stop" }.into();
        last["prompt_eval_count"] = usage.input.into();
        last["eval_count"] = usage.output.into();
        let opening = chunks.iter().map(|chunk| format!("{chunk}\n")).collect();
        Stream { content_type: "application/x-ndjson", opening, keep_alive: "", closing: format!("{last}\n") }
    }

    fn error(&self, _code: &str, message: &str) -> Value {
        json!({"error": message})
    }

    fn other_endpoint(&self, path: &str) -> Option<Value> {
        Some(match path {
            "/api/tags" => {
                let names = [self.model].into_iter().chain(self.second_model);
                json!({"models": Vec::from_iter(names.map(|name| json!({"name": name, "model": name, "size": 1_000_000})))})
            }
            "/api/ps" => json!({"models": []}),
            "/api/show" => json!({
                "capabilities": self.capabilities,
                "template": "{{ range .Messages }}{{ .Role }}: {{ .Content }}{{ end }}",
                "model_info": {"general.architecture": "llama", "llama.context_length": self.trained_window},
            }),
            _ => return None,
        })
    }
}

fn read_message(message: &Value) -> Vec<Item> {
    let (role, content, images) = (text(&message["role"]), text(&message["content"]), list(&message["images"]).len());
    if role == "tool" {
        return vec![Item::Result { id: text(&message["tool_call_id"]), text: content, images }];
    }
    let thinking = message.get("thinking").map(|thinking| Item::Reasoning(text(thinking)));
    let calls = list(&message["tool_calls"]).iter().map(|call| Item::Call {
        id: text(&call["id"]),
        name: text(&call["function"]["name"]),
        input: call["function"]["arguments"].to_string(),
    });
    let said = (!content.is_empty() || calls.len() == 0).then_some(Item::Message { role, text: content, images });
    thinking.into_iter().chain(said).chain(calls).collect()
}
