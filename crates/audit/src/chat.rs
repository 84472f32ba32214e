//! A session that is logged as plain messages, as those of Claude Code and pi are.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;
use uncut_protocol::{BYTES_PER_TOKEN, Usage};

use crate::findings::Findings;
use crate::meter::Meter;
use crate::tool_output::ToolOutput;
use crate::{Agent, Output, Prices, Session};

/// Whether the record with this id counts in this log, and not in the one that it was copied from.
pub type IsOwn<'a> = &'a dyn Fn(u64) -> bool;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Answered,
    Failed,
    Interrupted,
}

#[derive(Default)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
}

pub struct Chat<'a> {
    pub session: Session,
    pub meter: Meter<'a>,
    /// The calls that await their result, by id.
    pub calls: HashMap<String, Call>,
    /// How the turn has ended, if it does not go on.
    pub ending: Option<Ending>,
    findings: Findings,
    /// A prompt starts a turn only if the model replies, since a command of the agent's own looks like one.
    has_new_prompt: bool,
}

pub fn record_id(id: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}

impl<'a> Chat<'a> {
    pub fn new(path: &Path, agent: Agent, prices: Prices<'a>) -> Self {
        let (calls, findings) = Default::default();
        Self {
            session: Session { agent, ..Session::unknown(path) },
            meter: Meter::new(prices),
            calls,
            ending: None,
            findings,
            has_new_prompt: false,
        }
    }

    pub fn note_record(&mut self, id: Option<u64>, at: Option<Timestamp>) {
        self.session.record_ids.extend(id);
        (self.session.started, self.session.ended) = (self.session.started.or(at), self.session.ended.max(at));
    }

    pub fn folder(&self) -> PathBuf {
        self.session.project.clone().unwrap_or_default().into()
    }

    pub fn add_prompt(&mut self, text: String, at: Option<Timestamp>) {
        self.session.prompts.push(text);
        self.has_new_prompt = true;
        self.meter.note_input(at);
    }

    /// `usage` is `None` for a reply that was no request, or was aborted.
    pub fn begin_reply(&mut self, provider: &str, model: &str, usage: Option<Usage>, at: Option<Timestamp>) {
        if std::mem::take(&mut self.has_new_prompt) || self.session.counts.turns == 0 {
            self.end_turn();
            self.session.counts.turns += 1;
        }
        self.session.counts.retries += u64::from(self.ending.take() == Some(Ending::Failed));
        if let Some(usage) = usage {
            self.meter.start(Some(provider.into()), false);
            self.meter.set_model(&mut self.session, model);
            self.meter.add(&mut self.session, usage, at);
        }
    }

    pub fn add_text(&mut self, text: &str) {
        self.findings.set_answer(&self.session, Some(text));
        self.ending = Some(Ending::Answered);
    }

    pub fn add_call(&mut self, id: String, call: Call) {
        self.calls.insert(id, call);
        self.ending = None;
    }

    pub fn add_output(&mut self, output: &ToolOutput) {
        let (counts, cuts) = (&mut self.session.counts, self.session.cuts.len());
        counts.tool_outputs += 1;
        counts.tool_errors += u64::from(output.failed);
        let mut bytes = Some(output.text.len() as u64);
        if let Some(loss) = &output.loss {
            counts.outputs_cut += u64::from(loss.marked);
            counts.outputs_cut_unmarked += u64::from(!loss.marked);
            bytes = loss.hole.measured.then_some(loss.hole.head + loss.hole.missing + loss.hole.tail);
        }
        let tokens = bytes.map(|bytes| bytes.div_ceil(BYTES_PER_TOKEN));
        self.session.outputs.push(Output { call_id: output.call_id.clone(), tokens, cut: output.loss.map(|_| cuts) });
        self.findings.add_output(&mut self.session, output);
        self.meter.note_input(output.at);
    }

    fn end_turn(&mut self) {
        let counts = &mut self.session.counts;
        match self.ending.take().filter(|_| counts.turns > 0) {
            Some(Ending::Answered) => counts.turns_finished += 1,
            Some(Ending::Failed) => counts.turns_failed += 1,
            Some(Ending::Interrupted) => counts.turns_interrupted += 1,
            None => {}
        }
    }

    pub fn finish(mut self) -> Session {
        self.end_turn();
        self.findings.finish(&mut self.session);
        self.session
    }
}
