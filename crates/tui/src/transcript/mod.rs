//! Turns events into cells. A finished cell is handed to the screen and forgotten, so no key's cost grows with them.

mod call;
mod calls;
mod cell;
mod changes;
mod notes;
mod reply;

use std::collections::HashMap;
use std::path::PathBuf;

use call::Call;
pub use cell::inside;
use reply::Reply;
use uncut_protocol::{Event, OutputId, Unread};
use uncut_text::count;

use crate::outputs::{Content, Outputs};
use crate::text::{Line, paragraph};
use crate::theme::{self, BOLD, DIM, PLAIN};

#[derive(Clone, Copy, Default, PartialEq)]
enum Spacing {
    /// After an empty row.
    #[default]
    Apart,
    /// Next to another of its kind, and apart from the rest.
    Listed,
    Attached,
}

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    pub cwd: PathBuf,
    pub outputs: Outputs,
    finished: Vec<Line>,
    last_spacing: Spacing,
    /// Cells that wait for the streaming message to end.
    deferred: Vec<(Vec<Line>, Spacing)>,
    reply: Reply,
    calls: Vec<Call>,
    /// Why the call that ends next has failed.
    error: Option<String>,
    proposed_diff: Option<String>,
    /// The name and size of each document that came in pages.
    documents: HashMap<OutputId, (String, u64)>,
    /// As of the latest turn's end. A warning comes again only if it has changed.
    unread: Vec<Unread>,
    /// The plan's step in progress.
    step: Option<String>,
}

impl Transcript {
    pub fn new(width: usize) -> Self {
        let title =
            Line::new("uncut", BOLD).with(concat!(" ", env!("CARGO_PKG_VERSION"), " · /help lists the keys"), DIM);
        Self { width, cwd: std::env::current_dir().unwrap_or_default(), finished: title.wrap(width), ..Self::default() }
    }

    pub fn on(&mut self, event: Event) {
        match event {
            Event::Delta(delta) => self.delta(delta),
            Event::Reasoning(text) => self.reasoning(text),
            Event::Message(text) => self.message(&text),
            Event::Context { .. } => self.end_reply(),
            Event::CacheMiss { miss, repeated: false } => self.warn(&miss.to_string()),
            Event::Retrying { cause, .. } => {
                let dropped = if self.take_back_reply() { "\nThe unfinished reply above is dropped." } else { "" };
                self.warn(&format!("{cause}{dropped}"));
            }
            Event::CallStarted { id, summary, output, .. } => self.call_started(Call::new(Some(id), summary, output)),
            Event::CallEnded { id, failed } => self.call_ended(&id, failed),
            Event::ScriptFailed(error) => self.fail(&format!("The script failed: {error}")),
            Event::CallFailed { error, .. } => drop(self.error.get_or_insert(error)),
            Event::CommandDeclined { reason, .. } => self.error = Some(format!("Not run. {reason}")),
            Event::CommandStarted { output, command } => self.command_started(output, command),
            Event::CommandOutput { output, bytes } => {
                self.call_of(output).into_iter().for_each(|call| call.receive(&bytes))
            }
            Event::CommandEnded { output, path, state } => self.command_ended(output, &path, state),
            Event::ServerCallStarted { output, server, tool, arguments } => {
                if let Some(call) = self.call_of(output) {
                    (call.verb, call.subject) = (format!("{server}: {tool}"), arguments.to_string());
                }
            }
            Event::ServerCallEnded { output, result: Ok(answer) } => self.server_answered(output, &answer),
            Event::FilesChanged { changes, diff, applied: true } => self.files_changed(&changes, &diff),
            Event::Plan(steps) => self.plan(&steps),
            Event::Searched(search) => {
                let rows = Line::new("Web search ", BOLD).with(search.query, PLAIN).wrap(inside(self.width));
                self.print_spaced(cell::marked("✓", theme::GOOD, rows), Spacing::Listed);
            }
            Event::Delivered { output, name } => self.outputs.add(&name, Content::Stored(output)),
            Event::Shown { output, ranges } => {
                self.outputs.mark_seen(output, ranges);
                self.report_reading(output);
            }
            Event::Withheld { output, name, shown_bytes, total_bytes } => {
                self.withheld(output, name, shown_bytes, total_bytes);
            }
            Event::Compacted { tokens_before, tokens_after } => {
                self.notice(&format!(
                    "Compacted from about {} to {} tokens.",
                    count(tokens_before),
                    count(tokens_after)
                ));
            }
            Event::Notice(text) => self.notice(&text),
            Event::Warning(text) => self.warn(&text),
            Event::TurnEnded { end, unread, .. } => self.turn_ended(end, unread),
            _ => {}
        }
    }

    pub fn said(&mut self, text: &str, images: usize) {
        let mut rows = paragraph(text, BOLD, inside(self.width));
        if images > 0 {
            rows.push(Line::new(format!("with {images} image{}", if images == 1 { "" } else { "s" }), DIM));
        }
        self.print(cell::marked("›", theme::SELECTED, rows));
    }

    pub fn titled(&mut self, title: &str, rows: Vec<Line>) {
        self.print(cell::marked("•", theme::ACCENT, [paragraph(title, BOLD, inside(self.width)), rows].concat()));
    }

    pub fn notice(&mut self, text: &str) {
        self.print_spaced(cell::note("·", text, DIM, self.width), Spacing::Listed);
    }

    pub fn warn(&mut self, text: &str) {
        self.print(cell::note("!", text, theme::WARNING, self.width));
    }

    pub fn fail(&mut self, text: &str) {
        self.print(cell::note("✗", text, theme::BAD, self.width));
    }

    pub fn work_ended(&mut self) {
        self.end_reply();
        self.abandon_calls();
        (self.reply, self.step, self.error, self.proposed_diff) = Default::default();
    }

    /// What is above belongs to another session, or was taken back.
    pub fn start_over(&mut self) {
        self.work_ended();
        self.print(vec![Line::new("─".repeat(self.width.min(40)), DIM)]);
        (self.calls, self.documents, self.unread, self.outputs) = Default::default();
    }

    /// A word or a few for what is under way.
    pub fn doing(&self) -> &str {
        self.step.as_deref().unwrap_or(if self.reply.is_thinking() { "Thinking" } else { "Working" })
    }

    pub fn take_finished(&mut self) -> Vec<Line> {
        self.settle_reply();
        std::mem::take(&mut self.finished)
    }

    pub fn live(&self) -> Vec<Line> {
        let (mut rows, calls) = (self.live_reply(), self.live_calls());
        if !calls.is_empty() {
            rows.push(Line::default());
        }
        [rows, calls].concat()
    }

    fn print(&mut self, rows: Vec<Line>) {
        self.print_spaced(rows, Spacing::Apart);
    }

    fn print_spaced(&mut self, rows: Vec<Line>, spacing: Spacing) {
        if self.reply.is_streaming() { self.deferred.push((rows, spacing)) } else { self.append(rows, spacing) }
    }

    fn print_deferred(&mut self) {
        std::mem::take(&mut self.deferred).into_iter().for_each(|(rows, spacing)| self.append(rows, spacing));
    }

    fn append(&mut self, rows: Vec<Line>, spacing: Spacing) {
        if rows.is_empty() {
            return;
        }
        if !matches!((self.last_spacing, spacing), (_, Spacing::Attached) | (Spacing::Listed, Spacing::Listed)) {
            self.finished.push(Line::default());
        }
        self.finished.extend(rows);
        self.last_spacing = spacing;
    }
}
