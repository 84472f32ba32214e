//! Turns events into cells. A finished cell is handed to the screen and forgotten, so no key's cost grows with them.

mod call;
mod calls;
mod cell;
mod changes;
mod looks;
mod notes;
mod reply;
mod state;

pub use cell::inside;
pub use state::Transcript;
use uncut_protocol::Event;
use uncut_text::count;

use self::call::Call;
use self::state::Spacing;
use crate::outputs::Content;
use crate::text::Line;
use crate::theme::{self, BOLD, DIM, PLAIN};

impl Transcript {
    pub fn on(&mut self, event: Event) {
        match event {
            Event::Delta(delta) => self.delta(delta),
            Event::Reasoning(text) => self.reasoning(text),
            Event::Message(text) => {
                self.message(&text);
                self.last_message = text;
            }
            Event::Context { .. } => self.end_reply(),
            Event::CacheMiss { miss, repeated: false } => self.warn(&miss.to_string()),
            Event::Retrying { cause, .. } => {
                let dropped = if self.take_back_reply() { "\nThe unfinished reply above is dropped." } else { "" };
                self.warn(&format!("{cause}{dropped}"));
            }
            Event::CallStarted { id, summary, output, .. } => self.call_started(Call::new(Some(id), summary, output)),
            Event::CallEnded { id, failed } => self.call_ended(&id, failed),
            Event::ScriptFailed(error) => self.fail(&format!("The script failed: {error}")),
            Event::CallFailed { error, .. } => {
                self.error.get_or_insert(error);
            }
            Event::CommandDeclined { reason, .. } => self.error = Some(format!("Not run. {reason}")),
            Event::CommandStarted { output, command } => self.command_started(output, command),
            Event::CommandOutput { output, bytes } => {
                if let Some(call) = self.call_of(output) {
                    call.receive(&bytes);
                }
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

    pub fn work_ended(&mut self) {
        self.end_reply();
        self.abandon_calls();
        self.print_looks();
        (self.reply, self.step, self.error, self.proposed_diff) = Default::default();
    }

    /// What is above belongs to another session, or was taken back.
    pub fn start_over(&mut self) {
        self.work_ended();
        self.print(vec![Line::new("─".repeat(self.width.min(40)), DIM)]);
        (self.calls, self.documents, self.unread, self.outputs, self.last_message) = Default::default();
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
        let mut looks = self.looks.rows(self.width);
        if !looks.is_empty() {
            looks.insert(0, Line::default());
        }
        [looks, rows, calls].concat()
    }
}
