//! A session's log, told as the updates that a front end would have got.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use uncut_agent::CallDescriber;
use uncut_protocol::front_end::Update;
use uncut_protocol::{Call, Content, Event, FileChange, OutputId, PlanStep, Process, ProcessState};
use uncut_session::{Entry, Session, Showing, Store};

use super::line::Out;
use crate::exec;

/// A front end shows only the end of a command's output, and opens the stored file for the rest.
const TAIL_BYTES: u64 = 64 << 10;

pub fn tell(session: &Session, describer: &CallDescriber, out: &Out) -> anyhow::Result<()> {
    let mut teller = Teller { out, describer, store: session.store(), calls: VecDeque::new(), running: HashSet::new() };
    let mut records = uncut_session::records(session.folder())?;
    let rewound = rewound(session)?;
    let stands =
        |seq: u64| rewound.get(rewound.partition_point(|span| span.end <= seq)).is_none_or(|span| seq < span.start);
    records.by_ref().filter(|record| stands(record.seq)).for_each(|record| teller.entry(record.entry));
    teller.running.clone().into_iter().for_each(|output| teller.end_command(output, ProcessState::Lost));
    Ok(records.finish().map(drop)?)
}

/// The records that rewinds took out of the conversation, in order.
fn rewound(session: &Session) -> anyhow::Result<Vec<Range<u64>>> {
    let mut spans: Vec<Range<u64>> = Vec::new();
    for record in uncut_session::records(session.folder())? {
        if let Entry::Rewound(rewind) = record.entry {
            spans.truncate(spans.partition_point(|span| span.start < rewind.to));
            spans.push(rewind.to..record.seq);
        }
    }
    Ok(spans)
}

pub fn tell_showing(showing: &Showing, out: &Out) {
    let (output, shown_bytes, withheld) = (showing.output, showing.shown.bytes(), showing.withheld().bytes());
    out.emit(Event::Shown { output, ranges: showing.shown.iter().collect() });
    if withheld > 0 {
        let name = showing.document.as_ref().map(|document| document.name.clone());
        out.emit(Event::Withheld { output, name, shown_bytes, total_bytes: shown_bytes + withheld });
    }
}

struct Teller<'a> {
    out: &'a Out,
    describer: &'a CallDescriber,
    store: &'a Store,
    /// Calls that have not been told yet.
    calls: VecDeque<Call>,
    running: HashSet<OutputId>,
}

impl Teller<'_> {
    fn entry(&mut self, entry: Entry) {
        match entry {
            Entry::User(message) => self.out.send(Update::Said(message.text)),
            Entry::Reply { reply, .. } => reply.parts.into_iter().for_each(|part| self.content(part.content)),
            Entry::CallStarted { call_id, output } => self.start_call(&call_id, Some(output)),
            Entry::Result { result, showing, process, changes, plan } => {
                self.start_call(&result.call_id, None);
                let failed = result.failed && process.is_none();
                self.effects(process, &showing.new, changes, plan);
                self.end_call(result.call_id, result.name, failed.then_some(result.text));
                tell_showing(&showing, self.out);
            }
            Entry::NestedCall { name, input, output } => {
                let summary = self.describer.describe(&name, &input);
                self.out.emit(Event::CallStarted {
                    id: output.to_string(),
                    name,
                    input,
                    summary,
                    output: Some(output),
                });
            }
            Entry::NestedResult { name, output, call, new, error, process, changes, plan } => {
                self.effects(process, &new, changes, plan);
                self.end_call(call.unwrap_or(output).to_string(), name, error);
            }
            Entry::Delivery { showing, process, .. } => {
                self.effects(process, &showing.new, Vec::new(), None);
                if let Some(document) = &showing.document {
                    self.out.emit(Event::Delivered { output: showing.output, name: document.name.clone() });
                }
                tell_showing(&showing, self.out);
            }
            Entry::Compacted(_) => self.out.emit(Event::Notice("The context was compacted here.".into())),
            Entry::TurnEnded { end, .. } => {
                exec::failure(&end).into_iter().for_each(|why| self.out.emit(Event::Warning(why)))
            }
            _ => {}
        }
    }

    fn content(&mut self, content: Content) {
        match content {
            Content::Text(text) if !text.trim().is_empty() => self.out.emit(Event::Message(text)),
            Content::Reasoning(text) if !text.is_empty() => self.out.emit(Event::Reasoning(text)),
            Content::Search(search) => self.out.emit(Event::Searched(search)),
            Content::Call(call) => self.calls.push_back(call),
            _ => {}
        }
    }

    fn start_call(&mut self, id: &str, output: Option<OutputId>) {
        let call = self.calls.iter().position(|call| call.id == id).and_then(|at| self.calls.remove(at));
        if let Some(Call { id, name, input, .. }) = call {
            let summary = self.describer.describe(&name, &input);
            self.out.emit(Event::CallStarted { id, name, input, summary, output });
        }
    }

    fn end_call(&self, id: String, name: String, error: Option<String>) {
        let failed = error.is_some();
        error.into_iter().for_each(|error| self.out.emit(Event::CallFailed { name: name.clone(), error }));
        self.out.emit(Event::CallEnded { id, failed });
    }

    fn effects(
        &mut self,
        process: Option<Process>,
        new: &Range<u64>,
        changes: Vec<FileChange>,
        plan: Option<Vec<PlanStep>>,
    ) {
        if let Some(Process { command, output, state, is_cell: false, .. }) = process {
            if self.running.insert(output) {
                self.out.emit(Event::CommandStarted { output, command });
            }
            if let Ok(bytes) = self.tail(output, new) {
                self.out.emit(Event::CommandOutput { output, bytes });
            }
            if !state.is_live() {
                self.end_command(output, state);
            }
        }
        if !changes.is_empty() {
            self.out.emit(Event::FilesChanged { changes, diff: String::new(), applied: true });
        }
        plan.into_iter().for_each(|plan| self.out.emit(Event::Plan(plan)));
    }

    fn end_command(&mut self, output: OutputId, state: ProcessState) {
        self.running.remove(&output);
        self.out.emit(Event::CommandEnded { output, path: self.store.path(output), state });
    }

    fn tail(&self, output: OutputId, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let len = range.end.saturating_sub(range.start).min(TAIL_BYTES);
        let mut bytes = vec![0; len as usize];
        File::open(self.store.path(output))?.read_exact_at(&mut bytes, range.end - len)?;
        Ok(bytes)
    }
}
