//! Chat Completions, as the servers that differ most speak it.

use serde_json::{Value, json};

use super::contract::{Stream, Wire};
use super::json::{halves, list, require, text};
use crate::script::{Ending, Part};
use crate::{Item, Reply};

/// What Gemini takes in place of a signature, on a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ChatWire {
    /// Reasoning is in `reasoning`, as on vLLM.
    #[default]
    Plain,
    /// Streams `reasoning_details` in pieces, and wants each entry back whole.
    OpenRouter,
    /// Wants `reasoning_content` on every past reply.
    DeepSeek,
    /// Signs a reply's first call and wants that back. Sends no index, and no `[DONE]`.
    Gemini,
}

impl Wire for ChatWire {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn base_path(&self) -> &'static str {
        "/v1"
    }

    fn reply_path(&self) -> &'static str {
        "/chat/completions"
    }

    fn history_field(&self) -> &'static str {
        "messages"
    }

    fn items(&self, body: &Value) -> Vec<Item> {
        list(&body["messages"]).iter().flat_map(|message| self.read_message(message)).collect()
    }

    fn tools(&self, body: &Value) -> Vec<String> {
        let name = |tool: &Value| text(tool["function"].get("name").unwrap_or(&tool["type"]));
        list(&body["tools"]).iter().map(name).collect()
    }

    fn check(&self, body: &Value) -> Result<(), String> {
        require(body["stream"] == true, "`stream` is not true")?;
        require(body["tools"] != json!([]), "`tools` is empty")?;
        let allowed = |tool: &Value| tool["type"] == "function" || *self == Self::OpenRouter;
        require(list(&body["tools"]).iter().all(allowed), "a tool is not a function")?;
        require(*self != Self::DeepSeek || body["response_format"]["type"] != "json_schema", "no schema is accepted")?;
        let messages = list(&body["messages"]);
        require(!messages.is_empty(), "`messages` is empty")?;
        for (index, message) in messages.iter().enumerate() {
            let content = &message["content"];
            match text(&message["role"]).as_str() {
                "system" => require(index == 0, "System message must be at the beginning")?,
                "user" => require(content.is_string() || content.is_array(), "a message is empty")?,
                "tool" => require(content.is_string() || content[0]["type"] == "text", "a result is not text")?,
                "assistant" => self.check_reply(message)?,
                role => return Err(format!("the role {role:?} is unknown")),
            }
        }
        Ok(())
    }

    fn stream(&self, reply: &Reply, body: &Value, serial: usize) -> Stream {
        let chunk = |choices: Value, usage: Value| {
            let chunk = json!({
                "id": format!("chatcmpl-{serial}"), "object": "chat.completion.chunk", "created": 0,
                "model": body["model"], "choices": choices, "usage": usage,
            });
            format!("data: {chunk}\n\n")
        };
        let choice = |delta, reason| chunk(json!([{"index": 0, "delta": delta, "finish_reason": reason}]), Value::Null);
        let mut opening = choice(json!({"role": "assistant", "content": ""}), None);
        let mut calls = 0;
        for part in &reply.parts {
            let deltas = match part {
                Part::Say(text) => halves(text).map(|half| json!({"content": half})).into(),
                Part::Think(text) => self.thinking(text),
                Part::Call { name, input, .. } => {
                    calls += 1;
                    self.calling(calls - 1, &format!("call_{serial}_{calls}"), name, input)
                }
                _ => panic!("the chat wire has no such part"),
            };
            opening.extend(deltas.into_iter().map(|delta| choice(delta, None)));
        }
        let reason = match reply.ending {
            Ending::OutOfTokens => "length",
            _ if calls > 0 && *self != Self::Gemini => "tool_calls",
            _ => "stop",
        };
        let mut closing = choice(json!({}), Some(reason));
        if body["stream_options"]["include_usage"] == true {
            closing += &chunk(json!([]), self.usage(reply));
        }
        if *self != Self::Gemini {
            closing += "data: [DONE]\n\n";
        }
        Stream { content_type: "text/event-stream", opening, keep_alive: ": keep-alive\n\n", closing }
    }

    fn error(&self, code: &str, message: &str) -> Value {
        let error = json!({"error": {"type": code, "code": code, "message": message, "param": null}});
        if *self == Self::Gemini { json!([error]) } else { error }
    }
}

impl ChatWire {
    fn reasoning_field(self) -> &'static str {
        if self == Self::DeepSeek { "reasoning_content" } else { "reasoning" }
    }

    fn read_message(self, message: &Value) -> Vec<Item> {
        let (role, parts) = (text(&message["role"]), list(&message["content"]));
        let words: String = parts.iter().map(|part| &part["text"]).chain([&message["content"]]).map(text).collect();
        let images = parts.iter().filter(|part| part["type"] == "image_url").count();
        if role == "tool" {
            return vec![Item::Result { id: text(&message["tool_call_id"]), text: words, images }];
        }
        let reasoning = Some(text(&message[self.reasoning_field()])).filter(|text| !text.is_empty());
        let said = (role != "assistant" || !words.is_empty()).then_some(Item::Message { role, text: words, images });
        let calls = list(&message["tool_calls"]).iter().map(|call| Item::Call {
            id: text(&call["id"]),
            name: text(&call["function"]["name"]),
            input: text(&call["function"]["arguments"]),
        });
        reasoning.map(Item::Reasoning).into_iter().chain(said).chain(calls).collect()
    }

    fn check_reply(self, message: &Value) -> Result<(), String> {
        let calls = list(&message["tool_calls"]);
        require(!calls.is_empty() || !text(&message["content"]).is_empty(), "a reply has neither text nor calls")?;
        require(message["tool_calls"] != json!([]), "`tool_calls` is empty")?;
        for call in calls {
            let arguments = serde_json::from_str::<Value>(&text(&call["function"]["arguments"])).unwrap_or_default();
            require(arguments.is_object(), "a call's arguments are not a JSON object")?;
            require(call["type"] == "function" && text(&call["id"]).len() <= 40, "a call's type or id is refused")?;
        }
        let details = list(&message["reasoning_details"]);
        match self {
            Self::Plain => require(details.is_empty(), "`reasoning_details` is unknown"),
            Self::DeepSeek => require(message["reasoning_content"].is_string(), "`reasoning_content` is missing"),
            Self::OpenRouter => {
                let whole = |entry: &Value| entry["signature"] == format!("sealed:{}", text(&entry["text"]));
                require(details.iter().all(whole), "a signature does not match its reasoning")?;
                require(message["reasoning"].is_null() || !details.is_empty(), "`reasoning_details` is missing")
            }
            Self::Gemini => calls.first().map_or(Ok(()), |call| {
                let signature = text(&call["extra_content"]["google"]["thought_signature"]);
                let valid =
                    signature == NO_SIGNATURE || signature == format!("sealed:{}", text(&call["function"]["name"]));
                require(valid, "a call lacks its thought signature")
            }),
        }
    }

    fn thinking(self, text: &str) -> Vec<Value> {
        let mut deltas: Vec<_> = halves(text).map(|half| json!({self.reasoning_field(): half})).into();
        if self == Self::OpenRouter {
            let entry = |name: &str, value: &str| json!([{"type": "reasoning.text", "index": 0, name: value}]);
            for (delta, half) in deltas.iter_mut().zip(halves(text)) {
                delta["reasoning_details"] = entry("text", half);
            }
            deltas.push(json!({"reasoning_details": entry("signature", &format!("sealed:{text}"))}));
        }
        deltas
    }

    fn calling(self, index: usize, id: &str, name: &str, input: &str) -> Vec<Value> {
        let fragments: Vec<Value> = if self == Self::Gemini {
            let whole = json!({"id": id, "type": "function", "function": {"name": name, "arguments": input}});
            let signature = json!({"extra_content": {"google": {"thought_signature": format!("sealed:{name}")}}});
            [whole].into_iter().chain((index == 0).then_some(signature)).collect()
        } else {
            let function = json!({"name": name, "arguments": ""});
            let rest = halves(input).map(|half| json!({"index": index, "function": {"arguments": half}}));
            [json!({"index": index, "id": id, "type": "function", "function": function})]
                .into_iter()
                .chain(rest)
                .collect()
        };
        fragments.into_iter().map(|fragment| json!({"tool_calls": [fragment]})).collect()
    }

    fn usage(self, reply: &Reply) -> Value {
        let usage = reply.usage.unwrap_or_default();
        let mut fields = json!({
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        });
        if self == Self::DeepSeek {
            fields["prompt_cache_hit_tokens"] = json!(usage.cached);
            fields["prompt_cache_miss_tokens"] = json!(usage.input - usage.cached);
        } else {
            fields["prompt_tokens_details"] = json!({"cached_tokens": usage.cached});
        }
        fields
    }
}
