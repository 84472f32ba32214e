//! A session's log, replayed as the updates that a front end would have got.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use uncut_agent::CallDescriber;
use uncut_protocol::front_end::Update;
use uncut_protocol::{Call, Content, Event, FileChange, OutputId, PlanStep, Process, ProcessState};
use uncut_session::{Entry, Session, Showing, Store};

use crate::tail;
use crate::updates::UpdateSender;

/// A front end shows only the end of a command's output, and opens the stored file for the rest.
const TAIL_BYTES: u64 = 64 << 10;

pub fn replay(session: &Session, describer: &CallDescriber, updates: &UpdateSender) -> anyhow::Result<()> {
    let mut replayer =
        LogReplayer { updates, describer, store: session.store(), calls: VecDeque::new(), running: HashSet::new() };
    let rewound = rewound(session)?;
    let is_rewound = |seq: u64| {
        let next_span = rewound.get(rewound.partition_point(|span| span.end <= seq));
        next_span.is_some_and(|span| span.contains(&seq))
    };
    let mut records = uncut_session::records(session.folder())?;
    for record in records.by_ref().filter(|record| !is_rewound(record.seq)) {
        replayer.entry(record.entry);
    }
    for output in replayer.running.clone() {
        replayer.end_command(output, ProcessState::Lost);
    }
    records.finish()?;
    Ok(())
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

pub fn send_showing(showing: &Showing, updates: &UpdateSender) {
    for event in showing.events() {
        updates.emit(event);
    }
}

struct LogReplayer<'a> {
    updates: &'a UpdateSender,
    describer: &'a CallDescriber,
    store: &'a Store,
    /// Calls that have not been replayed yet.
    calls: VecDeque<Call>,
    running: HashSet<OutputId>,
}

impl LogReplayer<'_> {
    fn entry(&mut self, entry: Entry) {
        match entry {
            Entry::User(message) => self.updates.send(Update::Said(message.text)),
            Entry::Reply { reply, .. } => {
                for part in reply.parts {
                    self.content(part.content);
                }
            }
            Entry::CallStarted { call_id, output } => self.start_call(&call_id, Some(output)),
            Entry::Result { result, showing, process, changes, plan } => {
                self.start_call(&result.call_id, None);
                let failed = result.failed && process.is_none();
                self.effects(process, &showing.new, changes, plan);
                self.end_call(result.call_id, result.name, failed.then_some(result.text));
                send_showing(&showing, self.updates);
            }
            Entry::NestedCall { name, input, output } => {
                let summary = self.describer.describe(&name, &input);
                self.updates.emit(Event::CallStarted {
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
                    self.updates.emit(Event::Delivered { output: showing.output, name: document.name.clone() });
                }
                send_showing(&showing, self.updates);
            }
            Entry::Compacted(_) => self.updates.emit(Event::Notice("The context was compacted here.".into())),
            Entry::TurnEnded { end, .. } => {
                self.updates.warn(end.failure().map(str::to_owned));
            }
            _ => {}
        }
    }

    fn content(&mut self, content: Content) {
        match content {
            Content::Text(text) if !text.trim().is_empty() => self.updates.emit(Event::Message(text)),
            Content::Reasoning(text) if !text.is_empty() => self.updates.emit(Event::Reasoning(text)),
            Content::Search(search) => self.updates.emit(Event::Searched(search)),
            Content::Call(call) => self.calls.push_back(call),
            _ => {}
        }
    }

    fn start_call(&mut self, id: &str, output: Option<OutputId>) {
        let call = self.calls.iter().position(|call| call.id == id).and_then(|at| self.calls.remove(at));
        if let Some(Call { id, name, input, .. }) = call {
            let summary = self.describer.describe(&name, &input);
            self.updates.emit(Event::CallStarted { id, name, input, summary, output });
        }
    }

    fn end_call(&self, id: String, name: String, error: Option<String>) {
        let failed = error.is_some();
        if let Some(error) = error {
            self.updates.emit(Event::CallFailed { name, error });
        }
        self.updates.emit(Event::CallEnded { id, failed });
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
                self.updates.emit(Event::CommandStarted { output, command });
            }
            if let Ok(bytes) = tail::read(&self.store.path(output), new.clone(), TAIL_BYTES) {
                self.updates.emit(Event::CommandOutput { output, bytes });
            }
            if !state.is_live() {
                self.end_command(output, state);
            }
        }
        if !changes.is_empty() {
            self.updates.emit(Event::FilesChanged { changes, diff: String::new(), applied: true });
        }
        if let Some(plan) = plan {
            self.updates.emit(Event::Plan(plan));
        }
    }

    fn end_command(&mut self, output: OutputId, state: ProcessState) {
        self.running.remove(&output);
        self.updates.emit(Event::CommandEnded { output, path: self.store.path(output), state });
    }
}
