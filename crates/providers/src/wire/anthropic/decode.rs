//! The events of a Messages stream.

use std::collections::BTreeMap;
use std::mem::take;

use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};
use uncut_protocol::{Call, Content, Delta, ReplyPart, Search, Stop, Usage};

use crate::billed;
use crate::codec::{Decoded, Decoder, Progress};
use crate::failure::{Failure, ServerError};
use crate::finish;
use crate::json::{count, text_at};

#[derive(Default)]
pub(super) struct Reply {
    blocks: BTreeMap<u64, Block>,
    /// The latest value of each count, since they are cumulative.
    counts: Map<String, Value>,
    stop_reason: String,
    explanation: String,
}

struct Block {
    /// Always an object.
    json: Value,
    /// A call's input, as streamed.
    input: String,
    closed: bool,
}

impl Decoder for Reply {
    fn event(&mut self, data: &str, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure> {
        let event: Value = serde_json::from_str(data)?;
        let (index, delta) = (event["index"].as_u64().unwrap_or_default(), &event["delta"]);
        match text_at(&event, "type") {
            "message_start" => self.note_usage(&event["message"]["usage"]),
            "content_block_start" if event["content_block"]["type"].is_string() => {
                let block = Block { json: event["content_block"].clone(), input: String::new(), closed: false };
                if self.blocks.insert(index, block).is_some() {
                    return Err(Failure::Broken("a block began twice".into()));
                }
            }
            "content_block_start" => return Err(Failure::Broken("a block has no type".into())),
            "content_block_delta" => self.block(index)?.extend(delta, on_delta),
            "content_block_stop" => self.block(index)?.closed = true,
            "message_delta" => {
                self.note_usage(&event["usage"]);
                if let Some(reason) = delta["stop_reason"].as_str() {
                    self.stop_reason = reason.into();
                    self.explanation = text_at(&delta["stop_details"], "explanation").into();
                }
            }
            "message_stop" => return take(self).end().map(Progress::Done),
            "ping" => return Ok(Progress::Ping),
            kind if kind == "error" || !event["error"].is_null() => {
                return Err(Failure::Server(ServerError::from_json(&event)));
            }
            _ => return Ok(Progress::Idle),
        }
        Ok(Progress::Advanced)
    }
}

impl Reply {
    fn block(&mut self, index: u64) -> Result<&mut Block, Failure> {
        self.blocks.get_mut(&index).ok_or_else(|| Failure::Broken("an event is about a block that never began".into()))
    }

    fn note_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        self.counts.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }

    fn end(self) -> Result<Decoded, Failure> {
        let mut blocks: Vec<Block> = self.blocks.into_values().collect();
        let mut stop = match self.stop_reason.as_str() {
            // A gateway closes the message even when the server behind it broke off.
            "" => return Err(Failure::Broken("it ended with no `stop_reason`".into())),
            "refusal" => {
                let message = format!("The model declined to go on. {}", self.explanation);
                return Err(Failure::Server(ServerError::new("refusal", message.trim_end())));
            }
            "schema_enforcement_failed" => {
                blocks.clear();
                Stop::Finished
            }
            "pause_turn" => Stop::Paused,
            reason => finish::stop(reason)?,
        };
        if stop == Stop::CutShort {
            // The server closes even a call that it cut off. A search with no result would be refused later.
            blocks.pop_if(|last| last.is("tool_use") && last.streamed_input().is_none());
            while blocks.pop_if(|last| last.is("server_tool_use")).is_some() {}
        }
        let is_unfinished_call = |block: &Block| block.is("tool_use") && !block.closed;
        if blocks.iter().any(is_unfinished_call) {
            blocks.retain(|block| !is_unfinished_call(block));
            stop = Stop::CutShort;
        }
        // Neither empty text nor a message that ends in thinking can be sent back.
        blocks.retain(|block| !block.is("text") || !text_at(&block.json, "text").is_empty());
        while blocks.pop_if(|last| last.is("thinking") || last.is("redacted_thinking")).is_some() {}
        Ok(Decoded { parts: parts(blocks)?, stop, usage: usage(&self.counts.into()) })
    }
}

impl Block {
    fn is(&self, kind: &str) -> bool {
        self.json["type"] == kind
    }

    fn streamed_input(&self) -> Option<Value> {
        serde_json::from_str(&self.input).ok().filter(Value::is_object)
    }

    fn extend(&mut self, delta: &Value, on_delta: &dyn Fn(Delta)) {
        let mut append = |key: &str| {
            let more = text_at(delta, key);
            match &mut self.json[key] {
                Value::String(text) => text.push_str(more),
                absent => *absent = json!(more),
            }
            more.to_owned()
        };
        match text_at(delta, "type") {
            "text_delta" => on_delta(Delta::Text(append("text"))),
            "thinking_delta" => on_delta(Delta::Reasoning(append("thinking"))),
            "signature_delta" => self.json["signature"] = json!(text_at(delta, "signature")),
            "input_json_delta" => self.input.push_str(text_at(delta, "partial_json")),
            "citations_delta" => match &mut self.json["citations"] {
                Value::Array(citations) => citations.push(delta["citation"].clone()),
                absent => *absent = json!([delta["citation"]]),
            },
            _ => {}
        }
    }

    fn content(&mut self) -> Content {
        let id = text_at(&self.json, "id").to_owned();
        if self.is("tool_use") {
            // Some servers send the whole input with the block's start.
            let whole = self.json["input"].as_object().map(|input| json!(input).to_string());
            let input = if self.input.is_empty() { whole.unwrap_or_default() } else { take(&mut self.input) };
            return Content::Call(Call { id, name: text_at(&self.json, "name").into(), input, freeform: false });
        }
        if let Some(input) = self.streamed_input() {
            self.json["input"] = input;
        }
        match text_at(&self.json, "type") {
            "text" => Content::Text(text_at(&self.json, "text").into()),
            "thinking" | "redacted_thinking" => Content::Reasoning(text_at(&self.json, "thinking").into()),
            "server_tool_use" if self.json["name"] == "web_search" => {
                let query = text_at(&self.json["input"], "query").to_owned();
                Content::Search(Search { id, action: json!({"type": "search", "query": query}), query })
            }
            _ => Content::Opaque,
        }
    }
}

/// Citations split one answer into many blocks. The first of such a row stands for the text of all.
fn parts(blocks: Vec<Block>) -> Result<Vec<ReplyPart>, Failure> {
    let mut parts: Vec<ReplyPart> = Vec::new();
    let mut row_start = None;
    for mut block in blocks {
        let (mut content, index) = (block.content(), parts.len());
        if !block.is("text") {
            row_start = None;
        } else if let Some(ReplyPart { content: Content::Text(text), .. }) =
            parts.get_mut(*row_start.get_or_insert(index))
        {
            text.push_str(text_at(&block.json, "text"));
            content = Content::Opaque;
        }
        parts.push(ReplyPart { content, raw: Some(to_raw_value(&block.json)?) });
    }
    Ok(parts)
}

/// Here `input_tokens` leaves out what was read from or written to the cache.
fn usage(counts: &Value) -> Option<Usage> {
    let (cached, cache_write) =
        (count(&counts["cache_read_input_tokens"]), count(&counts["cache_creation_input_tokens"]));
    Some(Usage {
        input: counts["input_tokens"].as_u64()?.saturating_add(cached).saturating_add(cache_write),
        cached,
        cache_write,
        cache_write_hour: counts["cache_creation"]["ephemeral_1h_input_tokens"].as_u64(),
        output: count(&counts["output_tokens"]),
        reasoning: count(&counts["output_tokens_details"]["thinking_tokens"]),
        billed_nanodollars: billed::nanodollars(counts),
    })
}
