//! The reader for Claude Code's logs, from release 1.0 on.

mod judge;
mod record;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uncut_protocol::{MissCause, Usage};

use self::record::{Attachment, Block, Detail, Message, Record};
use crate::chat::{Call, Chat, Ending, IsOwn, record_id};
use crate::fields::field;
use crate::lines::{self, LineReader};
use crate::tool_output::{Asked, Command, ToolOutput};
use crate::{Agent, Prices, Session};

/// How the messages that Claude Code writes in the user's name begin.
const NOT_PROMPTS: [&str; 4] = ["<local-command-", "<bash-", "<task-notification>", "<system-reminder>"];
const WAITS: [&str; 4] = ["BashOutput", "TaskOutput", "AgentOutputTool", "Sleep"];

/// Release 1.0 keeps sub-agents in their parent's file, so there may be several. A file with no message has none.
pub(crate) fn read(path: &Path, prices: Prices, is_own: IsOwn) -> Vec<Session> {
    let mut reader =
        Reader { path, prices, is_own, threads: Vec::new(), thread_of: HashMap::new(), seen: HashSet::new() };
    let problems = lines::read(path, &mut reader);
    let mut sessions: Vec<_> = reader.threads.into_iter().map(Thread::finish).collect();
    match sessions.first_mut() {
        Some(first) => first.problems = problems,
        None if !problems.is_empty() => sessions.push(Session { problems, ..Session::unknown(path) }),
        None => {}
    }
    sessions
}

struct Reader<'a> {
    path: &'a Path,
    prices: Prices<'a>,
    is_own: IsOwn<'a>,
    threads: Vec<Thread<'a>>,
    /// By a sub-agent's id, or where it has none, by the id of each of its records. The main thread's key is empty.
    thread_of: HashMap<String, usize>,
    seen: HashSet<u64>,
}

/// One agent's messages.
struct Thread<'a> {
    chat: Chat<'a>,
    reply_id: Option<String>,
    /// A notice of a cut can follow these, up to the next reply.
    results: Vec<LoggedResult>,
}

struct LoggedResult {
    block: Block,
    detail: Detail,
    banner: Option<String>,
    cwd: Option<PathBuf>,
    at: Option<Timestamp>,
}

impl LineReader for Reader<'_> {
    fn add_line(&mut self, line: &[u8]) -> bool {
        serde_json::from_slice(line).ok().and_then(|record| self.add_record(&record)).is_some()
    }
}

impl<'a> Reader<'a> {
    /// `None` if the record is damaged.
    fn add_record(&mut self, record: &Record) -> Option<()> {
        let (id, at) =
            (record.uuid.as_ref().map(record_id), record.timestamp.as_ref().and_then(|text| text.parse().ok()));
        let is_message = matches!(&*record.kind, "user" | "assistant");
        let is_needed = is_message || (matches!(&*record.kind, "attachment" | "system") && !self.threads.is_empty());
        if !is_needed || id.is_some_and(|id| !(self.is_own)(id) || !self.seen.insert(id)) {
            return Some(());
        }
        let thread = self.thread(record);
        thread.chat.note_record(id, at);
        if !is_message {
            thread.add_notice(record);
            return Some(());
        }
        let message: Message = serde_json::from_str(record.message?.get()).ok()?;
        let blocks = message.blocks()?;
        if record.kind == "user" {
            thread.add_input(record, blocks, at)
        } else {
            thread.add_reply(record, message, blocks, at)
        }
        Some(())
    }

    fn thread(&mut self, record: &Record) -> &mut Thread<'a> {
        let key = match (record.is_sidechain, &record.agent_id) {
            (false, _) => Some(""),
            (true, Some(id)) => Some(id.as_str()),
            (true, None) => record.parent_uuid.as_deref(),
        };
        let index = key.and_then(|key| self.thread_of.get(key).copied()).unwrap_or(self.threads.len());
        if index == self.threads.len() {
            let mut chat = Chat::new(self.path, Agent::ClaudeCode, self.prices);
            let session = &mut chat.session;
            let own_id = if record.is_sidechain {
                record.agent_id.as_ref().or(record.uuid.as_ref())
            } else {
                record.session_id.as_ref()
            };
            session.id = own_id.cloned().unwrap_or_default();
            session.parent = record.session_id.clone().filter(|_| record.is_sidechain);
            (session.project, session.version) = (record.cwd.clone(), record.version.clone());
            self.threads.push(Thread { chat, reply_id: None, results: Vec::new() });
            self.thread_of.extend(key.map(|key| (key.to_owned(), index)));
        }
        if record.is_sidechain && record.agent_id.is_none() {
            self.thread_of.extend(record.uuid.clone().map(|uuid| (uuid, index)));
        }
        &mut self.threads[index]
    }
}

impl Thread<'_> {
    fn add_notice(&mut self, record: &Record) {
        match record.subtype.as_deref() {
            Some("compact_boundary") => {
                self.judge_results();
                self.chat.meter.compact(&mut self.chat.session);
            }
            Some("microcompact_boundary") => self.chat.meter.note_break(MissCause::Compaction),
            Some("api_error") => self.chat.session.counts.retries += 1,
            _ => {}
        }
        let Attachment { call_id, banner } = field(record.attachment.filter(|_| !self.results.is_empty()));
        if let Some(result) = self.results.iter_mut().find(|result| result.block.id == call_id && !banner.is_empty()) {
            result.banner = Some(banner);
        }
    }

    fn add_input(&mut self, record: &Record, blocks: Vec<Block>, at: Option<Timestamp>) {
        let mut texts = Vec::new();
        for block in blocks {
            match &*block.kind {
                "tool_result" => {
                    let (detail, cwd) = (field(record.tool_use_result), record.cwd.as_ref().map(PathBuf::from));
                    self.results.push(LoggedResult { block, detail, banner: None, cwd, at });
                }
                "text" if block.text.starts_with("[Request interrupted by user") => {
                    self.chat.ending = Some(Ending::Interrupted)
                }
                "text" if !NOT_PROMPTS.iter().any(|start| block.text.starts_with(start)) => texts.push(block.text),
                _ => {}
            }
        }
        if !texts.is_empty() && !record.is_meta && !record.is_compact_summary {
            self.judge_results();
            self.chat.add_prompt(texts.join("\n"), at);
        }
    }

    /// Each block of a reply is a record of its own, which repeats the usage.
    fn add_reply(&mut self, record: &Record, message: Message, blocks: Vec<Block>, at: Option<Timestamp>) {
        let model = message.model.as_deref().unwrap_or("unknown");
        let is_synthetic = model == "<synthetic>";
        let usage = message.usage.map(Usage::from).filter(|usage| !is_synthetic && usage.total() > 0);
        if is_synthetic && !record.is_api_error_message {
            return;
        }
        if message.id.is_none() || message.id != self.reply_id {
            self.judge_results();
            self.chat.begin_reply("anthropic", model, usage, at);
            self.reply_id = message.id.filter(|_| usage.is_some());
        } else if let Some(usage) = usage {
            self.chat.meter.raise_last_output(&mut self.chat.session, usage.output);
        }
        for block in blocks {
            match &*block.kind {
                _ if is_synthetic => self.chat.ending = Some(Ending::Failed),
                "text" => self.chat.add_text(&block.text),
                "tool_use" => self.chat.add_call(block.id, Call { tool: block.name, arguments: block.input }),
                _ => {}
            }
        }
    }

    fn judge_results(&mut self) {
        for LoggedResult { block, detail, banner, cwd, at } in std::mem::take(&mut self.results) {
            let Call { tool, arguments } = self.chat.calls.remove(&block.id).unwrap_or_default();
            let (text, failed) = (block.content.unwrap_or_default().0.join("\n"), block.is_error == Some(true));
            let folder = cwd.unwrap_or_else(|| self.chat.folder());
            let (mut loss, mut saved_at) = judge::other(&tool, &arguments, &text, failed, &detail).unzip();
            let asked = match (&*tool, arguments["file_path"].as_str(), arguments["command"].as_str()) {
                ("Read", Some(name), _) => {
                    let read = judge::read(&arguments, &text, failed, detail.file, banner.as_deref());
                    (loss, saved_at) = (read.loss, None);
                    let path = uncut_shell::resolve(&folder, name);
                    Asked::File { name: name.into(), path, lines: read.lines, total_lines: read.total_lines }
                }
                ("Write", Some(name), _) => Asked::written(name, &folder),
                ("Bash", _, Some(line)) => Asked::Commands(vec![Command::new(line.into(), folder)]),
                _ => {
                    Asked::Other { description: format!("{tool} {arguments}"), is_document: tool.starts_with("mcp__") }
                }
            };
            let is_wait = WAITS.contains(&&*tool) || asked.only_sleeps();
            let (is_piece, saved_at) = (arguments["run_in_background"] == true, saved_at.flatten());
            self.chat.add_output(&ToolOutput {
                call_id: block.id,
                at,
                tool: &tool,
                asked,
                text: &text,
                failed,
                is_wait,
                is_piece,
                loss,
                saved_at,
            });
        }
    }

    fn finish(mut self) -> Session {
        self.judge_results();
        self.chat.finish()
    }
}
