//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::contract::{Stream, Wire};
use super::json::{halves, list, require, text};
use crate::script::{Ending, Part};
use crate::{Item, Reply};

pub struct ResponsesWire;

impl Wire for ResponsesWire {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn base_path(&self) -> &'static str {
        "/v1"
    }

    fn reply_path(&self) -> &'static str {
        "/responses"
    }

    fn history_field(&self) -> &'static str {
        "input"
    }

    fn items(&self, body: &Value) -> Vec<Item> {
        let instructions = body.get("instructions").map(|text| json!({"role": "system", "content": text}));
        instructions.iter().chain(list(&body["input"])).map(read_item).collect()
    }

    fn tools(&self, body: &Value) -> Vec<String> {
        list(&body["tools"]).iter().map(|tool| text(&tool["name"])).collect()
    }

    fn check(&self, body: &Value) -> Result<(), String> {
        // The compact endpoint takes neither field.
        require(
            body["stream"].is_null() || (body["stream"] == true && body["store"] == false),
            "`store` is not false",
        )?;
        require(body["previous_response_id"].is_null(), "there is no stored response to refer to")?;
        let input = list(&body["input"]);
        require(!input.is_empty(), "`input` is empty")?;
        for (index, item) in input.iter().enumerate() {
            if item["type"] == "function_call" {
                let arguments = serde_json::from_str::<Value>(&text(&item["arguments"])).unwrap_or_default();
                require(arguments.is_object(), "a call's arguments are not a JSON object")?;
            } else if item["type"] == "configuration_update" {
                let repeated = input.get(index + 1).is_some_and(|next| next["type"] == item["type"]);
                require(!repeated, "two updates are adjacent")?;
                require(body["stream"] == true, "the compact endpoint takes no updates")?;
            } else if item["type"] == "reasoning" {
                require(item["encrypted_content"].is_string(), "a reasoning item lacks its encrypted content")?;
                let followed = input.get(index + 1).is_some_and(is_from_the_model);
                require(followed, "a reasoning item lacks its follower")?;
            }
        }
        Ok(())
    }

    fn stream(&self, reply: &Reply, body: &Value, serial: usize) -> Stream {
        let response = json!({
            "id": format!("resp_{serial}"), "object": "response", "created_at": 0, "model": body["model"],
            "status": "in_progress", "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        });
        let mut events = vec![("created", json!({"response": response}))];
        let (mut output, mut pause) = (Vec::new(), events.len());
        for (index, part) in reply.parts.iter().enumerate() {
            let id = format!("{serial}_{index}");
            let Streamed { item, empty, during, after } = stream_part(part, &id);
            let at = json!({"output_index": index, "item_id": item["id"]});
            let placed = |(kind, fields)| (kind, merged(&at, fields));
            events.push(("output_item.added", json!({"output_index": index, "item": merged(&item, empty)})));
            events.extend(during.into_iter().map(placed));
            pause = events.len();
            events.extend(after.into_iter().map(placed));
            events.push(("output_item.done", json!({"output_index": index, "item": item})));
            output.push(item);
        }
        let usage = reply.usage.unwrap_or_default();
        let usage = json!({
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        });
        let (status, details) = match reply.ending {
            Ending::OutOfTokens => ("incomplete", json!({"reason": "max_output_tokens"})),
            _ => ("completed", Value::Null),
        };
        let end = json!({"status": status, "incomplete_details": details, "output": output, "usage": usage});
        events.push((status, json!({"response": merged(&response, end)})));

        let mut frames = events.into_iter().enumerate().map(|(number, (kind, fields))| {
            let event = merged(&json!({"type": format!("response.{kind}"), "sequence_number": number}), fields);
            format!("event: response.{kind}\ndata: {event}\n\n")
        });
        let opening = frames.by_ref().take(pause).collect();
        Stream { content_type: "text/event-stream", opening, keep_alive: ": keep-alive\n\n", closing: frames.collect() }
    }

    fn whole(&self, path: &str, reply: &Reply, serial: usize) -> Option<Value> {
        let output: Vec<_> = reply.parts.iter().map(|part| stream_part(part, &serial.to_string()).item).collect();
        path.ends_with("/compact")
            .then(|| json!({"id": "cmp", "object": "response.compaction", "created_at": 0, "output": output}))
    }

    fn error(&self, code: &str, message: &str) -> Value {
        json!({"error": {"type": code, "code": code, "message": message, "param": null}})
    }
}

fn read_item(item: &Value) -> Item {
    let id = text(&item["call_id"]);
    match item["type"].as_str().unwrap_or("message") {
        "reasoning" => Item::Reasoning(read_content(&item["summary"]).0),
        "function_call" => Item::Call { id, name: text(&item["name"]), input: text(&item["arguments"]) },
        "custom_tool_call" => Item::Call { id, name: text(&item["name"]), input: text(&item["input"]) },
        "function_call_output" | "custom_tool_call_output" => {
            let (text, images) = read_content(&item["output"]);
            Item::Result { id, text, images }
        }
        _ => {
            let (role, (text, images)) = (text(&item["role"]), read_content(&item["content"]));
            Item::Message { role, text, images }
        }
    }
}

/// The text, and the number of images.
fn read_content(content: &Value) -> (String, usize) {
    let parts = list(content);
    let texts = parts.iter().map(|part| &part["text"]).chain([content]);
    (texts.map(text).collect(), parts.iter().filter(|part| part["type"] == "input_image").count())
}

fn is_from_the_model(item: &Value) -> bool {
    match read_item(item) {
        Item::Message { role, .. } => role == "assistant" || item["type"] == "web_search_call",
        Item::Result { .. } => false,
        Item::Reasoning(_) | Item::Call { .. } => true,
    }
}

struct Streamed {
    item: Value,
    /// The fields that differ when the item is first announced.
    empty: Value,
    during: Vec<(&'static str, Value)>,
    after: Vec<(&'static str, Value)>,
}

fn stream_part(part: &Part, id: &str) -> Streamed {
    let deltas = |kind, text, fields: &Value| halves(text).map(|half| (kind, merged(fields, json!({"delta": half}))));
    match part {
        Part::Say(text) => {
            let content = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
            let at = json!({"content_index": 0, "logprobs": []});
            let added = ("content_part.added", json!({"content_index": 0, "part": content("")}));
            Streamed {
                item: json!({
                    "type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": "completed",
                    "content": [content(text)],
                }),
                empty: json!({"status": "in_progress", "content": []}),
                during: [added].into_iter().chain(deltas("output_text.delta", text, &at)).collect(),
                after: vec![
                    ("output_text.done", merged(&at, json!({"text": text}))),
                    ("content_part.done", json!({"content_index": 0, "part": content(text)})),
                ],
            }
        }
        Part::Think(text) => {
            let summary = |text: &str| json!({"type": "summary_text", "text": text});
            let at = json!({"summary_index": 0});
            let added = ("reasoning_summary_part.added", merged(&at, json!({"part": summary("")})));
            Streamed {
                item: json!({
                    "type": "reasoning", "id": format!("rs_{id}"), "summary": [summary(text)],
                    "encrypted_content": format!("sealed:{text}"),
                }),
                empty: json!({"summary": [], "encrypted_content": null}),
                during: [added].into_iter().chain(deltas("reasoning_summary_text.delta", text, &at)).collect(),
                after: vec![
                    ("reasoning_summary_text.done", merged(&at, json!({"text": text}))),
                    ("reasoning_summary_part.done", merged(&at, json!({"part": summary(text)}))),
                ],
            }
        }
        Part::Search(query) => Streamed {
            item: json!({
                "type": "web_search_call", "id": format!("ws_{id}"), "status": "completed",
                "action": {"type": "search", "query": query},
            }),
            empty: json!({"status": "in_progress"}),
            during: vec![("web_search_call.searching", json!({}))],
            after: vec![("web_search_call.completed", json!({}))],
        },
        Part::Compaction => Streamed {
            item: json!({"type": "compaction", "id": format!("cmp_{id}"), "encrypted_content": "sealed:history"}),
            empty: json!({}),
            during: Vec::new(),
            after: Vec::new(),
        },
        Part::Call { name, input, freeform } => {
            let (kind, prefix, field, delta, done) = if *freeform {
                ("custom_tool_call", "ctc", "input", "custom_tool_call_input.delta", "custom_tool_call_input.done")
            } else {
                ("function_call", "fc", "arguments", "function_call_arguments.delta", "function_call_arguments.done")
            };
            // Only a function call has a status.
            let status = |status: &str| if *freeform { json!({}) } else { json!({"status": status}) };
            let item = json!({
                "type": kind, "id": format!("{prefix}_{id}"), "call_id": format!("call_{id}"), "name": name, field: input,
            });
            Streamed {
                item: merged(&item, status("completed")),
                empty: merged(&json!({field: ""}), status("in_progress")),
                during: deltas(delta, input, &json!({})).into(),
                after: vec![(done, json!({field: input}))],
            }
        }
    }
}

fn merged(base: &Value, top: Value) -> Value {
    let fields = [base, &top].into_iter().filter_map(Value::as_object).flatten();
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}
