//! Rebuilding each request that was answered, and comparing it with the hash that was logged.

use serde::Serialize;
use uncut_protocol::{Content, Reply};
use uncut_providers::Encoder;
use uncut_session::{AsidePurpose, Entry, Record, State, SummaryRequest};
use uncut_text::{count, first_line};

use crate::print::table;

#[derive(Default, Serialize)]
pub struct Steps {
    pub steps: Vec<Step>,
    /// No reply came to these, so the log has no hash for them.
    failed_requests: u64,
    #[serde(skip)]
    encoder: Encoder,
}

#[derive(Serialize)]
pub struct Step {
    step: usize,
    /// Of the record that holds the hash.
    seq: u64,
    reply: String,
    bytes: Option<usize>,
    logged_hash: String,
    rebuilt_hash: Option<String>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Matches,
    Differs,
    /// A request for a summary, in a log that does not say what was asked.
    Unchecked,
}

impl Steps {
    /// Returns the rebuilt body, if the record answers a request.
    pub fn check(&mut self, state: &State, record: &Record) -> Option<Vec<u8>> {
        let mut failure = Verdict::Differs;
        let (request, logged_hash, reply) = match &record.entry {
            Entry::Reply { reply, request_hash, .. } => (state.request(), request_hash, describe(reply)),
            Entry::Aside { asked: Some(asked), request_hash, .. } => {
                (state.summary_request(asked), request_hash, describe_summary(asked).into())
            }
            Entry::Aside { purpose: AsidePurpose::Compaction, request_hash, .. } => {
                failure = Verdict::Unchecked;
                (None, request_hash, "(summary)".into())
            }
            Entry::Aside { request_hash, .. } => (state.request(), request_hash, "(empty, discarded)".into()),
            entry => {
                self.failed_requests += u64::from(matches!(entry, Entry::Fault { .. }));
                return None;
            }
        };
        let body = request.map(|request| self.encoder.body_for(&request));
        let rebuilt_hash = body.as_deref().map(uncut_providers::hash);
        self.steps.push(Step {
            step: self.steps.len() + 1,
            seq: record.seq,
            reply,
            bytes: body.as_ref().map(Vec::len),
            verdict: if rebuilt_hash.as_ref() == Some(logged_hash) { Verdict::Matches } else { failure },
            logged_hash: logged_hash.clone(),
            rebuilt_hash,
        });
        body
    }

    pub fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.verdict == verdict)
    }

    pub fn listing(&self) -> String {
        let row = |step: &Step| {
            let verdict = match step.verdict {
                Verdict::Matches => "matches",
                Verdict::Differs => "DIFFERS",
                Verdict::Unchecked => "unchecked",
            };
            let bytes = step.bytes.map_or("-".into(), |bytes| count(bytes as u64));
            [step.step.to_string(), bytes, verdict.into(), step.reply.clone()]
        };
        table::text(&[">step", ">bytes", "hash", "reply"], self.steps.iter().map(row))
    }

    pub fn summary(&self) -> String {
        let (matching, all) = (self.with(Verdict::Matches).count(), self.steps.len());
        let mut text = format!("{matching} of {all} requests match the hash that was logged when they were sent.");
        if let unchecked @ 1.. = self.with(Verdict::Unchecked).count() {
            text += &format!("\nUnchecked, since the log does not say how the summary was asked for: {unchecked}.");
        }
        if self.failed_requests > 0 {
            text += &format!("\nAttempts that got no reply, and so have no hash: {}.", self.failed_requests);
        }
        text
    }
}

impl Step {
    pub fn mismatch(&self) -> String {
        let Self { step, seq, logged_hash, rebuilt_hash, .. } = self;
        let rebuilt = rebuilt_hash.as_deref().unwrap_or("nothing");
        format!(
            "step {step} (record {seq}) differs: it was sent as {logged_hash} and rebuilds as {rebuilt}. The log has \
             changed ahead of that record, or another version of uncut wrote it."
        )
    }
}

fn describe(reply: &Reply) -> String {
    let last = reply.parts.iter().rev().find_map(|part| match &part.content {
        Content::Call(call) => Some(format!("{} {}", call.name, call.input.trim_start())),
        Content::Text(text) => Some(text.trim_start().to_owned()),
        _ => None,
    });
    first_line(&last.unwrap_or_default(), 70)
}

fn describe_summary(asked: &SummaryRequest) -> &'static str {
    match asked {
        SummaryRequest::Provider => "(the provider's compaction)",
        SummaryRequest::Whole(_) => "(summary)",
        SummaryRequest::RecentHalf(_) => "(summary of the recent half)",
    }
}
