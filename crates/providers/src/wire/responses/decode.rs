//! The events of a Responses stream.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use uncut_protocol::{Call, Content, Delta, ReplyPart, Search, Stop, Usage};

use crate::billed;
use crate::codec::{Decoded, Decoder, Progress};
use crate::failure::{Failure, ServerError};
use crate::json::{call_input, count, is_object, text_at};

#[derive(Default)]
pub(super) struct Reply {
    /// Finished items, each with its `output_index`.
    items: Vec<(u64, Output)>,
    /// Text streamed since the last finished message.
    open_text: String,
    calls_begun: usize,
    in_summary: bool,
}

/// Fields stay raw until the type says that they matter, so an unknown event cannot fail.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    output_index: Value,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    status: Value,
    output: Option<Vec<Box<RawValue>>>,
    usage: Value,
    incomplete_details: Value,
    error: Value,
}

struct Output {
    part: ReplyPart,
    status: String,
}

/// The plain JSON that `/responses/compact` answers with.
pub(super) fn compacted(body: &[u8]) -> Result<Decoded, Failure> {
    // Items keep their raw JSON, which must fit in a log line. A line break can only fall between tokens.
    let line = String::from_utf8_lossy(body).replace(['\r', '\n'], " ");
    Reply::default().end("response.completed", serde_json::from_str(&line)?)
}

impl Decoder for Reply {
    fn event(&mut self, data: &str, on_delta: &dyn Fn(Delta)) -> Result<Progress, Failure> {
        if data == "[DONE]" {
            return Err(Failure::Broken("it ended before the reply did".into()));
        }
        let event: Event = serde_json::from_str(data)?;
        // A delta is only for show, and the finished item has the text. One may hold half a character.
        let delta = || event.delta.and_then(|raw| serde_json::from_str::<String>(raw.get()).ok()).unwrap_or_default();
        match event.kind.as_str() {
            "response.output_text.delta" | "response.refusal.delta" => {
                let text = delta();
                self.open_text.push_str(&text);
                on_delta(Delta::Text(text));
            }
            "response.reasoning_summary_part.added" if self.in_summary => on_delta(Delta::Reasoning("\n\n".into())),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                self.in_summary = true;
                on_delta(Delta::Reasoning(delta()));
            }
            "response.output_item.added" => {
                let output = event.item.and_then(|raw| Output::read(raw.to_owned()).ok());
                self.calls_begun += usize::from(output.is_some_and(|output| output.call().is_some()));
            }
            "response.output_item.done" => {
                let raw = event.item.ok_or_else(|| Failure::Broken("a finished item is missing".into()))?;
                self.add(event.output_index.as_u64(), Output::read(raw.to_owned())?);
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                let summary = event.response.map(|raw| serde_json::from_str(raw.get())).transpose()?;
                return self.end(&event.kind, summary.unwrap_or_default()).map(Progress::Done);
            }
            kind if kind == "error" || (kind.is_empty() && event.error.is_some()) => {
                return Err(Failure::Server(ServerError::from_body(data)));
            }
            "ping" | "keepalive" => return Ok(Progress::Ping),
            "" | "response.in_progress" | "response.queued" => return Ok(Progress::Idle),
            _ => {}
        }
        Ok(Progress::Advanced)
    }
}

impl Reply {
    fn add(&mut self, index: Option<u64>, output: Output) {
        if matches!(output.part.content, Content::Text(_)) {
            self.open_text.clear();
        }
        self.in_summary = false;
        let last = self.items.last();
        // An event sent twice must not run its call twice.
        if !last.is_some_and(|(at, last)| Some(*at) == index && last.json() == output.json()) {
            self.items.push((index.or(last.map(|(at, _)| *at)).unwrap_or_default(), output));
        }
    }

    fn end(&mut self, kind: &str, summary: Summary) -> Result<Decoded, Failure> {
        if kind == "response.failed" || summary.status == "failed" {
            return Err(Failure::Server(ServerError::from_json(&summary.error)));
        }
        if summary.status == "cancelled" {
            return Err(Failure::Broken("the server cancelled the reply".into()));
        }
        let incomplete = kind == "response.incomplete" || summary.status == "incomplete";
        if incomplete && summary.incomplete_details["reason"] == "content_filter" {
            return Err(Failure::Server(ServerError::new("content_filter", "A content filter stopped the reply")));
        }

        let mut outputs = self.outputs(summary.output.unwrap_or_default())?;
        let calls = |outputs: &[Output]| outputs.iter().filter_map(Output::call).count();
        let calls_begun = self.calls_begun.max(calls(&outputs));
        if incomplete {
            outputs.pop_if(|last| last.call().is_some_and(|call| !is_whole(call, &last.status)));
        }
        let unfinished = |status: &str| status == "incomplete" || (incomplete && status == "in_progress");
        outputs.retain(|output| output.call().is_none() || !unfinished(&output.status));
        let stop = if incomplete || calls(&outputs) < calls_begun { Stop::CutShort } else { Stop::Finished };
        // Servers refuse a reasoning item that nothing follows.
        while outputs.pop_if(|last| matches!(last.part.content, Content::Reasoning(_))).is_some() {}
        Ok(Decoded {
            parts: outputs.into_iter().map(|output| output.part).collect(),
            stop,
            usage: usage(&summary.usage),
        })
    }

    /// The streamed items, unless the terminal event lists more: some servers announce items only there.
    fn outputs(&mut self, listed: Vec<Box<RawValue>>) -> Result<Vec<Output>, Failure> {
        if listed.len() > self.items.len() {
            return listed.into_iter().map(Output::read).collect();
        }
        self.items.sort_by_key(|(index, _)| *index);
        let mut outputs: Vec<Output> = self.items.drain(..).map(|(_, output)| output).collect();
        if !self.open_text.is_empty() {
            let part = Content::Text(std::mem::take(&mut self.open_text)).into();
            outputs.push(Output { part, status: String::new() });
        }
        Ok(outputs)
    }
}

impl Output {
    fn read(raw: Box<RawValue>) -> Result<Self, Failure> {
        let item: Value = serde_json::from_str(raw.get())?;
        let call = |input: &Value, freeform: bool| {
            let input = call_input(input).unwrap_or_default();
            Content::Call(Call {
                id: text_at(&item, "call_id").into(),
                name: text_at(&item, "name").into(),
                input,
                freeform,
            })
        };
        let content = match text_at(&item, "type") {
            "message" => Content::Text(joined(&item["content"], "")),
            "reasoning" => match joined(&item["summary"], "\n\n") {
                summary if summary.is_empty() => Content::Reasoning(joined(&item["content"], "\n\n")),
                summary => Content::Reasoning(summary),
            },
            "function_call" => call(&item["arguments"], false),
            "custom_tool_call" => call(&item["input"], true),
            "web_search_call" => Content::Search(search(&item)),
            "compaction" => Content::Compaction,
            "" => return Err(Failure::Broken("an item has no type".into())),
            _ => Content::Opaque,
        };
        Ok(Self { part: ReplyPart { content, raw: Some(raw) }, status: text_at(&item, "status").into() })
    }

    fn call(&self) -> Option<&Call> {
        match &self.part.content {
            Content::Call(call) => Some(call),
            _ => None,
        }
    }

    fn json(&self) -> Option<&str> {
        self.part.raw.as_deref().map(RawValue::get)
    }
}

/// Whether the call that ends an incomplete reply is certain to have been finished.
fn is_whole(call: &Call, status: &str) -> bool {
    if call.freeform { status == "completed" } else { is_object(&call.input) }
}

fn search(item: &Value) -> Search {
    let action = item["action"].clone();
    let query = [&action["query"], &action["queries"][0], &action["url"]].into_iter().find_map(Value::as_str);
    Search { id: text_at(item, "id").into(), query: query.unwrap_or_default().into(), action }
}

fn joined(parts: &Value, separator: &str) -> String {
    let Some(parts) = parts.as_array() else {
        return parts.as_str().unwrap_or_default().to_owned();
    };
    let texts = parts.iter().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
    texts.collect::<Vec<_>>().join(separator)
}

fn usage(usage: &Value) -> Option<Usage> {
    Some(Usage {
        input: usage["input_tokens"].as_u64()?,
        cached: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        cache_write_hour: None,
        output: count(&usage["output_tokens"]),
        reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        billed_nanodollars: billed::nanodollars(usage),
    })
}
