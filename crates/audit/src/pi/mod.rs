//! The reader for pi's logs.

mod judge;

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use uncut_protocol::{MissCause, Usage};

use crate::chat::{Call, Chat, Ending, IsOwn, record_id};
use crate::fields::{Parts, field};
use crate::lines::{self, LineReader};
use crate::tool_output::{Asked, Command, END, ToolOutput};
use crate::{Agent, Prices, Session};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry<'a> {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    timestamp: Option<String>,
    cwd: Option<String>,
    #[serde(borrow)]
    message: Option<Message<'a>>,
    usage: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message<'a> {
    role: String,
    provider: String,
    model: String,
    stop_reason: String,
    tool_call_id: String,
    tool_name: String,
    is_error: bool,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    usage: Option<&'a RawValue>,
    details: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    #[serde(rename = "type")]
    kind: String,
    text: String,
    id: String,
    name: String,
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    truncation: Truncation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Truncation {
    total_bytes: Option<u64>,
}

/// `None` if all that it holds is a copy of another log.
pub(crate) fn read(path: &Path, prices: Prices, is_own: IsOwn) -> Option<Session> {
    let mut reader = Reader { chat: Chat::new(path, Agent::Pi, prices), is_own, has_copies: false };
    let problems = lines::read(path, &mut reader);
    let session = Session { problems, ..reader.chat.finish() };
    (!reader.has_copies || !session.record_ids.is_empty()).then_some(session)
}

struct Reader<'a> {
    chat: Chat<'a>,
    is_own: IsOwn<'a>,
    has_copies: bool,
}

impl LineReader for Reader<'_> {
    fn add_line(&mut self, line: &[u8]) -> bool {
        serde_json::from_slice(line).map(|entry| self.add_entry(entry)).is_ok()
    }
}

impl Reader<'_> {
    fn add_entry(&mut self, entry: Entry) {
        let at = entry.timestamp.as_ref().and_then(|text| text.parse().ok());
        if entry.kind == "session" {
            (self.chat.session.id, self.chat.session.project) = (entry.id.unwrap_or_default(), entry.cwd);
            return self.chat.note_record(None, at);
        }
        // An id is unique only within its session, and the oldest logs have none.
        let id = at.map(|at: Timestamp| record_id((&entry.id, at)));
        if id.is_some_and(|id| !(self.is_own)(id)) {
            self.has_copies = true;
            return;
        }
        self.chat.note_record(id, at);
        if entry.kind == "compaction" {
            self.chat.meter.note_break(MissCause::Compaction);
        }
        if let Some(usage) = usage(entry.usage) {
            self.chat.meter.add(&mut self.chat.session, usage, at);
        }
        match (&*entry.kind, entry.message) {
            ("compaction", _) => self.chat.meter.compact(&mut self.chat.session),
            ("branch_summary", _) => self.chat.meter.forget_prefix(),
            ("message", Some(message)) => match &*message.role {
                "user" => self.chat.add_prompt(field::<Parts>(message.content).0.join("\n"), at),
                "assistant" => self.add_reply(&message, at),
                "toolResult" => self.add_result(message, at),
                _ => {}
            },
            _ => {}
        }
    }

    fn add_reply(&mut self, message: &Message, at: Option<Timestamp>) {
        self.chat.begin_reply(&message.provider, &message.model, usage(message.usage), at);
        for block in field::<Vec<Block>>(message.content) {
            match &*block.kind {
                "text" => self.chat.add_text(&block.text),
                "toolCall" => self.chat.add_call(block.id, Call { tool: block.name, arguments: block.arguments }),
                _ => {}
            }
        }
        self.chat.ending = match &*message.stop_reason {
            "toolUse" => None,
            "aborted" => Some(Ending::Interrupted),
            "error" => Some(Ending::Failed),
            _ => Some(Ending::Answered),
        };
    }

    fn add_result(&mut self, message: Message, at: Option<Timestamp>) {
        let arguments = self.chat.calls.remove(&message.tool_call_id).unwrap_or_default().arguments;
        let (tool, text, limit) =
            (&*message.tool_name, field::<Parts>(message.content).0.join("\n"), arguments["limit"].as_u64());
        let notice =
            judge::notice(tool, &text, limit.is_some(), field::<Details>(message.details).truncation.total_bytes);
        let asked = match (tool, arguments["path"].as_str(), arguments["command"].as_str()) {
            ("read", Some(name), _) => {
                let start = arguments["offset"].as_u64().unwrap_or(1).saturating_sub(1);
                let stops_early = notice.more_lines > 0 || notice.loss.is_some();
                let end = limit.filter(|_| stops_early).map_or(END, |limit| start.saturating_add(limit));
                let total_lines =
                    notice.total_lines.or((notice.more_lines > 0).then(|| end.saturating_add(notice.more_lines)));
                Asked::File {
                    name: name.into(),
                    path: uncut_shell::resolve(&self.chat.folder(), name),
                    lines: start..end,
                    total_lines,
                }
            }
            ("write", Some(name), _) => Asked::written(name, &self.chat.folder()),
            ("bash", _, Some(line)) => Asked::Commands(vec![Command::new(line.into(), self.chat.folder())]),
            _ => Asked::Other { description: format!("{tool} {arguments}"), is_document: false },
        };
        self.chat.add_output(&ToolOutput {
            call_id: message.tool_call_id,
            at,
            tool,
            is_wait: asked.only_sleeps(),
            asked,
            text: &text,
            failed: message.is_error,
            is_piece: false,
            loss: notice.loss,
            saved_at: notice.saved_at,
        });
    }
}

/// `None` for an aborted reply, which has zeros.
fn usage(logged: Option<&RawValue>) -> Option<Usage> {
    let logged: Value = field(logged);
    let [fresh, cached, cache_write, output] =
        ["input", "cacheRead", "cacheWrite", "output"].map(|key| logged[key].as_u64().unwrap_or(0));
    // A model that pi has no price for costs 0.
    let dollars = logged["cost"]["total"].as_f64().filter(|dollars| *dollars > 0.0);
    let input = fresh.saturating_add(cached).saturating_add(cache_write);
    let billed_nanodollars = dollars.map(|dollars| (dollars * 1e9).round() as u64);
    Some(Usage { input, cached, cache_write, output, billed_nanodollars, ..Usage::default() })
        .filter(|usage| usage.total() > 0)
}
