//! Follows calls, commands and scripts from their start to their cell.

use std::path::Path;

use serde_json::Value;
use uncut_protocol::{CallKind, CallSummary, Decision, OutputId, ProcessState};

use super::call::{Call, End, Kind};
use super::cell::{self, inside};
use super::state::{Spacing, Transcript};
use crate::markdown;
use crate::outputs::Content;
use crate::text::{Line, paragraph};
use crate::theme;

const SCRIPT_LINES: usize = 8;

impl Transcript {
    pub(super) fn call_started(&mut self, mut call: Call) {
        call.nested = self.calls.iter().any(|open| open.kind == Kind::Script);
        if call.kind == Kind::Script && !call.subject.is_empty() {
            let width = inside(self.width);
            let (source, abridged) = cell::head(&call.subject, SCRIPT_LINES, |text| markdown::code(text, "js", width));
            if abridged {
                self.outputs.add("Script", Content::Text(call.subject.as_str().into()));
            }
            self.print(cell::marked("•", theme::SPECIAL, [vec![Line::new("Script", theme::BOLD)], source].concat()));
        }
        if let Some(output) = call.output.filter(|_| call.kind != Kind::Quiet) {
            let title = if call.kind == Kind::Script { "What the script printed".into() } else { call.title() };
            self.outputs.add(&title, Content::Stored(output));
        }
        self.calls.push(call);
    }

    pub(super) fn call_ended(&mut self, id: &str, failed: bool) {
        let error = self.error.take();
        let Some(index) = self.calls.iter().position(|call| call.id.as_deref() == Some(id)) else { return };
        let mut call = self.calls.remove(index);
        if call.has_process {
            self.print_call(&call, &End::Process(ProcessState::Running));
            call.go_to_background();
            return self.calls.push(call);
        }
        if let Some(output) = call.output.filter(|_| failed && call.kind == Kind::Quiet) {
            self.outputs.add(&call.title(), Content::Stored(output));
        }
        if let Some(refusal) = call.refusal.take() {
            self.print_call(&call, &End::Failed(refusal));
        } else if failed {
            self.print_call(&call, &End::Failed(error.unwrap_or_else(|| "failed".into())));
        } else if matches!(call.kind, Kind::Command | Kind::Other) {
            self.print_call(&call, &End::Done);
        }
    }

    pub(super) fn command_started(&mut self, output: OutputId, command: String) {
        if self.call_of(output).is_none() {
            let summary = CallSummary::new(CallKind::Command, "Run", &command);
            self.call_started(Call::new(None, summary, Some(output)));
        }
        if let Some(call) = self.call_of(output) {
            (call.kind, call.verb, call.subject, call.has_process) = (Kind::Command, "$".into(), command, true);
        }
    }

    pub(super) fn command_ended(&mut self, output: OutputId, path: &Path, state: ProcessState) {
        if let Some(index) = self.calls.iter().position(|call| call.output == Some(output)) {
            let mut call = self.calls.remove(index);
            call.set_stored_len(path.metadata().map_or(0, |file| file.len()));
            self.print_call(&call, &End::Process(state));
        }
    }

    pub(super) fn server_answered(&mut self, output: OutputId, answer: &Value) {
        let Some(call) = self.call_of(output) else { return };
        for text in answer["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()) {
            call.receive(format!("{}\n", text.trim_end()).as_bytes());
        }
    }

    pub(super) fn call_of(&mut self, output: OutputId) -> Option<&mut Call> {
        self.calls.iter_mut().find(|call| call.output == Some(output))
    }

    pub fn answered(&mut self, call_id: &str, decision: &Decision) {
        let answer = match decision {
            Decision::Refused(why) => why.replacen("the user", "you", 1),
            Decision::Answered(answer) => answer.clone(),
            _ => "you said yes".into(),
        };
        match self.calls.iter_mut().find(|call| call.id.as_deref() == Some(call_id)) {
            Some(call) => call.refusal = matches!(decision, Decision::Refused(_)).then_some(answer),
            // A question, or a sub-agent's call, gets no cell that would show the answer.
            None => {
                self.print_spaced(cell::indented(paragraph(&answer, theme::DIM, inside(self.width))), Spacing::Attached)
            }
        }
    }

    /// Unless the work goes on, the host stops every command when the interface leaves.
    pub fn close(&mut self, work_goes_on: bool) {
        // One with no process may still wait for approval.
        for call in std::mem::take(&mut self.calls).into_iter().filter(|call| call.has_process || !work_goes_on) {
            self.print_call(
                &call,
                &End::Process(if work_goes_on { ProcessState::Running } else { ProcessState::Interrupted }),
            );
        }

        self.work_ended();
    }

    /// Gives a cell to each call that will never report its end.
    pub(super) fn abandon_calls(&mut self) {
        let unfinished: Vec<_> = self.calls.extract_if(.., |call| !call.has_process).collect();
        for call in &unfinished {
            self.print_call(call, &End::Process(ProcessState::Interrupted));
        }
    }

    pub(super) fn live_calls(&self) -> Vec<Line> {
        let watched =
            |call: &Call| self.calls.iter().any(|other| other.watches.is_some() && other.watches == call.output);
        let shown = self.calls.iter().filter(|call| match call.kind {
            Kind::Script | Kind::Quiet => false,
            Kind::Command | Kind::Other => !call.in_background || watched(call),
        });
        shown.flat_map(|call| call.live(self.width)).collect()
    }

    pub fn background_commands(&self) -> usize {
        self.calls.iter().filter(|call| call.in_background).count()
    }

    fn print_call(&mut self, call: &Call, end: &End) {
        let (rows, abridged) = call.finished(end, self.width);
        if abridged {
            self.outputs.add(&call.title(), Content::Text(call.subject.as_str().into()));
        }
        if call.only_looks
            && !call.nested
            && matches!(end, End::Done | End::Process(ProcessState::Exited(0)))
            && !self.reply.is_streaming()
        {
            return self.looks.add(call.subject.lines().next().unwrap_or_default(), rows);
        }
        let spacing = match rows.len() {
            _ if call.nested => Spacing::Attached,
            1 => Spacing::Listed,
            _ => Spacing::Apart,
        };
        self.print_spaced(rows, spacing);
    }
}
