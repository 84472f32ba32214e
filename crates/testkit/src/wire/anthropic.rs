//! Anthropic's Messages API.

mod rules;

use serde_json::{Value, json};

use super::contract::{Stream, Wire};
use super::json::{halves, list, text};
use crate::script::{Ending, Part};
use crate::{Item, Reply};

pub struct AnthropicWire;

impl Wire for AnthropicWire {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn base_path(&self) -> &'static str {
        "/v1"
    }

    fn reply_path(&self) -> &'static str {
        "/messages"
    }

    fn history_field(&self) -> &'static str {
        "messages"
    }

    fn items(&self, body: &Value) -> Vec<Item> {
        let system = list(&body["system"]).iter().filter_map(|block| read_block("system", block));
        let mut items: Vec<Item> = system.collect();
        for message in list(&body["messages"]) {
            let (role, blocks) = (text(&message["role"]), list(&message["content"]));
            if role == "user" && blocks.iter().all(|block| block["type"] != "tool_result") {
                let (text, images) = read_content(blocks);
                items.push(Item::Message { role, text, images });
            } else {
                items.extend(blocks.iter().filter_map(|block| read_block(&role, block)));
            }
        }
        items
    }

    fn tools(&self, body: &Value) -> Vec<String> {
        list(&body["tools"]).iter().map(|tool| text(&tool["name"])).collect()
    }

    fn check(&self, body: &Value) -> Result<(), String> {
        rules::check(body)
    }

    fn stream(&self, reply: &Reply, body: &Value, serial: usize) -> Stream {
        let usage = reply.usage.unwrap_or_default();
        let mut events = vec![json!({"type": "message_start", "message": {
            "id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": body["model"], "content": [],
            "stop_reason": null, "stop_sequence": null,
            "usage": {
                "input_tokens": usage.input - usage.cached, "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": 0, "output_tokens": 1,
            },
        }})];
        let mut signer = rules::Signer::after(body);
        let parts = reply.parts.iter().enumerate();
        let blocks = parts.flat_map(|(number, part)| blocks(part, &format!("{serial}_{number}"), &mut signer));
        let mut pause = events.len();
        for (index, (block, deltas)) in blocks.enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            events.extend(
                deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            pause = events.len();
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let stop_reason = match reply.parts.last() {
            _ if reply.ending == Ending::OutOfTokens => "max_tokens",
            _ if reply.parts.iter().any(|part| matches!(part, Part::Call { .. })) => "tool_use",
            Some(Part::Search(_)) => "pause_turn",
            _ => "end_turn",
        };
        events.push(json!({
            "type": "message_delta", "delta": {"stop_reason": stop_reason, "stop_sequence": null},
            "usage": {"output_tokens": usage.output, "output_tokens_details": {"thinking_tokens": usage.reasoning}},
        }));
        events.push(json!({"type": "message_stop"}));

        let mut frames = events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", text(&event["type"])));
        let opening = frames.by_ref().take(pause).collect();
        let keep_alive = "event: ping\ndata: {\"type\": \"ping\"}\n\n";
        Stream { content_type: "text/event-stream", opening, keep_alive, closing: frames.collect() }
    }

    /// OpenAI's codes become what Anthropic sends for the same fault, so that one script serves every wire.
    fn error(&self, code: &str, message: &str) -> Value {
        let (kind, lead) = match code {
            "context_length_exceeded" => ("invalid_request_error", "prompt is too long: "),
            "invalid_encrypted_content" => ("invalid_request_error", "Invalid `signature` in `thinking` block: "),
            "invalid_image" => ("invalid_request_error", "Could not process image: "),
            "rate_limit_exceeded" => ("rate_limit_error", ""),
            "server_error" => ("api_error", ""),
            "invalid_api_key" => ("authentication_error", ""),
            "insufficient_quota" => ("billing_error", ""),
            kind => (kind, ""),
        };
        json!({"type": "error", "error": {"type": kind, "message": format!("{lead}{message}")}, "request_id": "req_1"})
    }
}

fn read_block(role: &str, block: &Value) -> Option<Item> {
    Some(match block["type"].as_str()? {
        "text" => Item::Message { role: role.into(), text: text(&block["text"]), images: 0 },
        "thinking" => Item::Reasoning(text(&block["thinking"])),
        "tool_use" => {
            Item::Call { id: text(&block["id"]), name: text(&block["name"]), input: block["input"].to_string() }
        }
        "tool_result" => {
            let (content, images) = read_content(list(&block["content"]));
            Item::Result { id: text(&block["tool_use_id"]), text: content, images }
        }
        _ => return None,
    })
}

/// The text, and the number of images.
fn read_content(blocks: &[Value]) -> (String, usize) {
    let images = blocks.iter().filter(|block| block["type"] == "image").count();
    (blocks.iter().map(|block| text(&block["text"])).collect(), images)
}

/// A part's blocks, each as it starts and with its deltas.
fn blocks(part: &Part, id: &str, signer: &mut rules::Signer) -> Vec<(Value, Vec<Value>)> {
    let deltas =
        |kind: &str, field: &str, text: &str| halves(text).map(|half| json!({"type": kind, field: half})).to_vec();
    match part {
        Part::Say(text) => vec![(json!({"type": "text", "text": ""}), deltas("text_delta", "text", text))],
        Part::Think(text) => {
            let mut deltas = deltas("thinking_delta", "thinking", text);
            deltas.push(json!({"type": "signature_delta", "signature": signer.sign(text)}));
            vec![(json!({"type": "thinking", "thinking": "", "signature": ""}), deltas)]
        }
        Part::Call { name, input, .. } => {
            let block = json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}});
            vec![(block, deltas("input_json_delta", "partial_json", input))]
        }
        Part::Search(query) => {
            let id = format!("srvtoolu_{id}");
            let block = json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}});
            let page = json!({
                "type": "web_search_result", "url": "https://example.com/", "title": query, "encrypted_content": "sealed:page",
            });
            vec![
                (block, deltas("input_json_delta", "partial_json", &json!({"query": query}).to_string())),
                (json!({"type": "web_search_tool_result", "tool_use_id": id, "content": [page]}), Vec::new()),
            ]
        }
        Part::Compaction => panic!("this wire has no compaction of its own"),
    }
}
