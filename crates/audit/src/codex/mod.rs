//! The reader for Codex's logs, from release 0.25 on.

mod call;
mod judge;
mod markers;
mod output;
mod record;
mod skim;
mod texts;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use uncut_protocol::{BYTES_PER_TOKEN, MissCause};

use self::call::Call;

use self::output::Printed;
use self::record::{Executed, Kind, Payload, Record, RunningTotal};
use crate::fields::{Parts, field};
use crate::findings::Findings;
use crate::lines::{self, LineReader};
use crate::meter::Meter;
use crate::tool_output::{Asked, Command, ToolOutput};
use crate::{Agent, Output, Prices, Session};

pub(crate) use self::judge::DEFAULT_TOKENS;

/// How the messages that Codex writes in the user's name begin, in logs that do not label them.
const NOT_PROMPTS: [&str; 8] = [
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<user_action>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<skill>",
    "# AGENTS.md instructions",
];

pub(crate) fn read(path: &Path, prices: Prices) -> Session {
    let mut reader = Reader {
        session: Session::unknown(path),
        meter: Meter::new(prices),
        findings: Findings::default(),
        executed: Vec::new(),
        has_usage_records: false,
        calls: HashMap::new(),
        running: HashMap::new(),
        turn: Turn::default(),
        has_header: false,
        own_from: 0,
        history_limit: None,
    };
    let problems = lines::read(path, &mut reader);
    reader.finish(problems)
}

struct Reader<'a> {
    session: Session,
    meter: Meter<'a>,
    findings: Findings,
    /// The commands that cells have run since the last output.
    executed: Vec<Command>,
    has_usage_records: bool,
    /// The calls that await their output, by id.
    calls: HashMap<String, Rc<Call>>,
    /// The calls whose process or cell still runs, by the handle that later calls name.
    running: HashMap<String, Rc<Call>>,
    turn: Turn,
    has_header: bool,
    /// A sub-agent's lines before this ordinal are a copy of its parent's.
    own_from: u64,
    /// For logs that state it once a turn, and not with each output.
    history_limit: Option<u64>,
}

#[derive(Default)]
struct Turn {
    /// Older logs have no events for turns. There a prompt starts one, and an answer ends it.
    has_events: bool,
    answered: bool,
    failed: bool,
    after_failure: bool,
}

impl LineReader for Reader<'_> {
    fn add_line(&mut self, line: &[u8]) -> bool {
        if self.calls.values().any(|call| call.is_cell()) && skim::is_command_of_cell(line) {
            self.executed.extend(Executed::parse(line).and_then(Executed::into_command));
        }
        (self.can_skip(line) && skim::looks_whole(line))
            || skim::parse(line, |record| self.add_record(record)).is_some()
    }

    fn can_skip(&self, start: &[u8]) -> bool {
        skim::is_not_needed(start, self.has_usage_records)
    }
}

impl Reader<'_> {
    fn add_record(&mut self, record: Record) {
        let Record { timestamp, ordinal, kind, payload, history_limit } = record;
        self.has_usage_records |= kind == Kind::TokenUsageRecord;
        if kind == Kind::Other || ordinal.is_some_and(|ordinal| ordinal < self.own_from) {
            return;
        }
        let at = timestamp.and_then(|text| text.parse().ok());
        self.session.agent = Agent::Codex;
        self.session.started = self.session.started.or(at);
        self.session.ended = self.session.ended.max(at);
        match kind {
            Kind::SessionMeta if !self.has_header => self.header(payload),
            Kind::TurnContext => self.context(payload),
            Kind::Message => self.message(&payload, at),
            Kind::Call => self.call(payload),
            Kind::Output => self.output(payload, history_limit.or(self.history_limit), at),
            Kind::TokenUsageRecord => {
                self.meter.has_records = true;
                if let Some(model) = &payload.model {
                    self.meter.set_model(&mut self.session, model);
                }
                self.meter.add(&mut self.session, payload.usage.unwrap_or_default().into(), at);
            }
            Kind::TokenCount if !self.meter.has_records => {
                let total = field::<RunningTotal>(payload.info).total_token_usage;
                self.meter.add_running_total(&mut self.session, total.into(), at);
            }
            Kind::Compacted => self.meter.compact(&mut self.session),
            Kind::ThreadRolledBack => self.meter.forget_prefix(),
            Kind::TaskStarted => {
                self.start_turn();
                self.turn.has_events = true;
                self.meter.note_input(at);
            }
            Kind::TaskComplete => self.end_turn(payload.error.is_some()),
            Kind::TurnAborted => {
                self.turn.answered = false;
                self.session.counts.turns_interrupted += 1;
            }
            Kind::Error => self.turn.failed = true,
            Kind::StreamError => self.session.counts.retries += 1,
            _ => {}
        }
    }

    fn header(&mut self, header: Payload) {
        let (source, git): (Value, Value) = (field(header.source), field(header.git));
        let spawn = &source["subagent"]["thread_spawn"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let session = &mut self.session;
        session.id = header.id.unwrap_or_default();
        session.version = header.cli_version;
        session.project = header.cwd;
        session.commit = text(&git["commit_hash"]);
        session.parent = text(&spawn["parent_thread_id"]);
        session.name = text(&spawn["agent_path"]).or_else(|| text(&spawn["agent_nickname"]));
        session.started = header.timestamp.and_then(|text| text.parse().ok()).or(session.started);
        self.own_from = header.subagent_history_start_ordinal.unwrap_or(0);
        self.meter.start(header.model_provider, header.history_base.is_some() || self.own_from > 0);
        self.has_header = true;
    }

    fn context(&mut self, context: Payload) {
        if let Some(model) = &context.model {
            self.meter.set_model(&mut self.session, model);
        }
        let effort = context.effort.map_or("", |effort| effort.get());
        if self.meter.effort.replace(effort.into()).is_some_and(|before| before != effort) {
            self.meter.note_break(MissCause::SettingChanged);
        }
        self.session.project = self.session.project.take().or(context.cwd);
        let policy: Value = field(context.truncation_policy);
        let unit = if policy["mode"] == "bytes" { BYTES_PER_TOKEN } else { 1 };
        self.history_limit = policy["limit"].as_u64().map(|limit| limit.saturating_mul(6).div_ceil(5 * unit));
    }

    fn message(&mut self, message: &Payload, at: Option<Timestamp>) {
        #[derive(Default, Deserialize)]
        struct Labels {
            content_item_kinds: Option<Vec<String>>,
        }
        match message.role.as_deref() {
            Some("assistant") => {
                self.turn.answered = true;
                self.findings.set_answer(&self.session, Some(&field::<Parts>(message.content).0.join("\n")));
                return self.meter.note_reply();
            }
            Some("user") => self.meter.note_input(at),
            _ => return,
        }
        let kinds = field::<Labels>(message.internal_chat_message_metadata_passthrough).content_item_kinds;
        if kinds.as_ref().is_some_and(|kinds| !kinds.iter().any(|kind| kind == "user.text")) {
            return;
        }
        let text = field::<Parts>(message.content).0.join("\n");
        if kinds.is_none() && NOT_PROMPTS.iter().any(|start| text.trim_start().starts_with(start)) {
            let folder = text.split_once("<cwd>").and_then(|(_, rest)| rest.split_once("</cwd>"));
            self.session.project = self.session.project.take().or(folder.map(|(folder, _)| folder.into()));
            return;
        }
        if !self.turn.has_events {
            self.start_turn();
        }
        self.session.prompts.push(text);
    }

    fn start_turn(&mut self) {
        self.end_turn_without_events();
        (self.turn.answered, self.turn.failed) = (false, false);
        self.session.counts.turns += 1;
    }

    fn end_turn_without_events(&mut self) {
        if !self.turn.has_events && self.session.counts.turns > 0 && (self.turn.answered || self.turn.failed) {
            self.end_turn(false);
        }
    }

    fn end_turn(&mut self, with_error: bool) {
        let (failed, counts) = (with_error || self.turn.failed, &mut self.session.counts);
        counts.turns_failed += u64::from(failed);
        counts.turns_finished += u64::from(!failed);
        counts.recoveries += u64::from(!failed && self.turn.after_failure);
        self.turn.after_failure = failed;
    }

    fn call(&mut self, mut payload: Payload) {
        let id = payload.call_id.take().unwrap_or_default();
        let call = Call::new(payload, &self.running);
        self.session.counts.cells += u64::from(call.starts_cell());
        self.session.counts.cells_with_pragma += u64::from(call.starts_cell() && call.max_tokens.is_some());
        self.calls.insert(id, Rc::new(call));
        self.turn.answered = false;
        self.meter.note_reply();
    }

    fn output(&mut self, payload: Payload, history_limit: Option<u64>, at: Option<Timestamp>) {
        let call_id = payload.call_id.unwrap_or_default();
        let call = self.calls.remove(&call_id).unwrap_or_default();
        let printed = Printed::new(payload.output.unwrap_or_default().0);
        if let Some(handle) = &printed.running {
            self.running.insert(handle.clone(), call.origin.clone().unwrap_or_else(|| Rc::clone(&call)));
        }
        let verdict = judge::judge(&call, &printed, history_limit);
        let session = &mut self.session;
        session.counts += verdict.counts;
        session.output_limit = history_limit.map(judge::setting).or(session.output_limit);
        session.outputs.push(Output {
            call_id: call_id.clone(),
            tokens: verdict.tokens,
            cut: verdict.loss.is_some().then_some(session.cuts.len()),
        });
        let folder =
            uncut_shell::resolve(Path::new(session.project.as_deref().unwrap_or("")), call.workdir().unwrap_or(""));
        let mut commands = if call.is_cell() { std::mem::take(&mut self.executed) } else { Vec::new() };
        if commands.is_empty() {
            commands = call.commands().into_iter().map(|line| Command::new(line, folder.clone())).collect();
        }
        let asked = if commands.is_empty() {
            Asked::Other { description: call.describe(), is_document: call.is_mcp() }
        } else {
            Asked::Commands(commands)
        };
        let is_wait = call.is_wait() || asked.only_sleeps();
        let output = ToolOutput {
            call_id,
            at,
            tool: &call.tool,
            asked,
            text: &printed.text(),
            failed: printed.failed,
            is_wait,
            is_piece: call.origin.is_some() || printed.running.is_some(),
            loss: verdict.loss,
            saved_at: None,
        };
        self.findings.add_output(session, &output);
        self.meter.note_input(at);
    }

    fn finish(mut self, problems: Vec<String>) -> Session {
        self.end_turn_without_events();
        self.meter.finish(&mut self.session);
        let mut session = Session { problems, ..self.session };
        self.findings.finish(&mut session);
        if !self.has_header {
            session.problems.push("the header is missing".into());
        }
        session
    }
}
