//! Pages and digests, and how much of their rest the model went on to see.

use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use regex::Regex;
use uncut_protocol::{BYTES_PER_TOKEN, Call, Item, OutputId, Process, Reply, ToolResult};
use uncut_session::{Ranges, Showing};

use crate::label::shorten;
use crate::pattern::pattern;
use crate::{Cut, Limit, Output, Rest, Session};

const PRAGMA: &str = "@exec:";

#[derive(Default)]
pub(super) struct Cuts {
    /// The calls of the latest reply.
    calls: HashMap<String, Call>,
    /// Shown since that reply. A compaction can still drop these before the model sees them.
    unconfirmed: Vec<Shown>,
    partial: Vec<Shown>,
    outputs: Vec<Output>,
    /// What the model saw of each output after its first showing, there or elsewhere.
    later: HashMap<OutputId, Ranges>,
    /// The first cut document of each size and set of files.
    first_copies: HashMap<(u64, Vec<PathBuf>), OutputId>,
    /// Second copies of a cut document. The ledger settles these unread, since it already tracks the first copy.
    copies: HashMap<OutputId, OutputId>,
}

struct Shown {
    at: Timestamp,
    showing: Showing,
    /// `None` for output that answers no call.
    call: Option<Call>,
    command: Option<String>,
    /// The `max_output_tokens` of the call, if that made the cut.
    asked_tokens: Option<u64>,
}

impl Cuts {
    pub fn replied(&mut self, reply: &Reply) {
        self.confirm();
        self.calls = reply.calls().map(|call| (call.id.clone(), call.clone())).collect();
    }

    pub fn result(&mut self, at: Timestamp, result: &ToolResult, showing: &Showing, process: Option<&Process>) {
        let (id, name) = (result.call_id.clone(), result.name.clone());
        let mut call = self.calls.remove(&id).unwrap_or(Call { id, name, input: String::new(), freeform: false });
        let input = take(&mut call.input);
        // Older logs do not name the limit. There a digest took a quarter of it, so a `max_output_tokens` of more than
        // four times the digest did not make the cut. Nor does it ever shorten a document or a search.
        let limit = showing.limit.unwrap_or(4 * result.text.len() as u64);
        let could_cut = showing.new.end.saturating_sub(showing.new.start).min(limit);
        let is_log = showing.document.is_none() && !showing.is_search;
        let is_digest = is_log && !showing.withheld().without(&showing.described).is_empty();
        let asked_tokens = is_digest.then(|| asked_tokens(&call, &input)).flatten();
        let asked_tokens = asked_tokens.filter(|tokens| tokens.saturating_mul(BYTES_PER_TOKEN) < could_cut);
        let command = command(showing, process).or_else(|| (!input.is_empty()).then(|| shorten(&input)));
        self.unconfirmed.push(Shown { at, showing: showing.clone(), call: Some(call), command, asked_tokens });
    }

    pub fn delivery(&mut self, at: Timestamp, showing: &Showing, process: Option<&Process>) {
        let command = command(showing, process);
        self.unconfirmed.push(Shown { at, showing: showing.clone(), call: None, command, asked_tokens: None });
    }

    /// After a compaction, which left `history`.
    pub fn keep_only(&mut self, history: &[Arc<Item>]) {
        let is_kept =
            |call: &Call| history.iter().any(|item| matches!(&**item, Item::Result(kept) if kept.call_id == call.id));
        for shown in self.unconfirmed.iter_mut().filter(|shown| shown.call.as_ref().is_some_and(|call| !is_kept(call)))
        {
            (shown.showing.shown, shown.asked_tokens) = Default::default();
        }
    }

    pub fn settle(&mut self, output: OutputId, ranges: &Ranges) {
        let cut = self.partial.iter().rev().map(|shown| &shown.showing).find(|showing| showing.output == output);
        let first =
            cut.and_then(|showing| self.first_copies.get(&document_key(showing)?)).filter(|first| **first != output);
        match first {
            Some(&first) => {
                self.copies.insert(output, first);
            }
            None => self.mark_seen_later(output, ranges),
        }
    }

    pub fn finish(mut self, session: &mut Session) {
        // No reply followed these, so the model never got to read on in them.
        for shown in self.unconfirmed.iter_mut().filter(|shown| shown.showing.new.is_empty()) {
            shown.showing.shown = Ranges::default();
        }
        self.confirm();
        for (copy, first) in take(&mut self.copies) {
            let seen = self.later.get(&first).cloned().unwrap_or_default();
            self.mark_seen_later(copy, &seen);
        }
        session.cuts = self.partial.into_iter().map(|shown| shown.into_cut(&self.later)).collect();
        session.outputs = self.outputs;
        session.counts.outputs_cut = session.cuts.len() as u64;
        session.counts.tokens_reported_cut = session.cuts.iter().map(Cut::tokens_cut).fold(0, u64::saturating_add);
    }

    /// Counts as seen all that was shown since the last reply.
    fn confirm(&mut self) {
        for shown in take(&mut self.unconfirmed) {
            let Showing { output, new, shown: ranges, .. } = &shown.showing;
            let cut = (!shown.showing.withheld().is_empty()).then_some(self.partial.len());
            if let Some(call) = &shown.call {
                let bytes = if new.is_empty() { ranges.bytes() } else { new.end - new.start };
                let tokens = Some(bytes.div_ceil(BYTES_PER_TOKEN));
                self.outputs.push(Output { call_id: call.id.clone(), tokens, cut });
            }
            if new.is_empty() {
                self.mark_seen_later(*output, ranges);
            } else if cut.is_some() {
                if let Some(document_key) = document_key(&shown.showing) {
                    self.first_copies.entry(document_key).or_insert(*output);
                }
                self.partial.push(shown);
            }
        }
    }

    fn mark_seen_later(&mut self, output: OutputId, ranges: &Ranges) {
        let later = self.later.entry(output).or_default();
        *later = later.with(ranges);
    }
}

impl Shown {
    fn into_cut(self, later: &HashMap<OutputId, Ranges>) -> Cut {
        let (missing, Showing { output, new, shown, document, .. }) = (self.showing.withheld(), self.showing);
        let seen_later = later.get(&output).map(|later| later.within(&missing)).unwrap_or_default();
        let (call_id, tool) = self.call.map_or((output.to_string(), "input".into()), |call| (call.id, call.name));
        Cut {
            limit: match self.asked_tokens {
                None => Limit::Gate,
                Some(_) if tool == "exec" => Limit::Pragma,
                Some(_) => Limit::Call,
            },
            limit_tokens: self.asked_tokens,
            call_id,
            at: Some(self.at),
            tool,
            command: self.command,
            file: document.as_ref().and_then(|document| match &document.files[..] {
                [file] => Some(file.display().to_string()),
                _ => None,
            }),
            document: document.is_some(),
            marked: true,
            bytes: new.end - new.start,
            seen: relative_to(&new, &shown),
            rest: match seen_later.bytes() {
                0 => Rest::Unread,
                bytes if bytes < missing.bytes() => Rest::PartlyRead,
                _ => Rest::Read,
            },
            seen_later: relative_to(&new, &seen_later),
        }
    }
}

/// A command that is polled has one stored output, and a result for each part of it.
fn relative_to(part: &Range<u64>, ranges: &Ranges) -> Ranges {
    let inside = ranges.within(&part.clone().into());
    inside.iter().map(|range| range.start - part.start..range.end - part.start).collect()
}

fn document_key(showing: &Showing) -> Option<(u64, Vec<PathBuf>)> {
    Some((showing.new.end, showing.document.as_ref()?.files.clone()))
}

fn command(showing: &Showing, process: Option<&Process>) -> Option<String> {
    let named = showing.document.as_ref().map(|document| &document.name);
    named.or(process.map(|process| &process.command)).map(|command| shorten(command))
}

/// A call's `max_output_tokens`, or that of a cell's pragma.
fn asked_tokens(call: &Call, input: &str) -> Option<u64> {
    // A cell that comes as a JSON argument has its quotes and newlines escaped.
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"max_output_tokens\\?"\s*:\s*"?([0-9]+)"#));
    let text = if call.name == "exec" { input.split_once(PRAGMA)?.1.split('}').next()? } else { input };
    TOKENS.captures(text)?[1].parse().ok()
}
