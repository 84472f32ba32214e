//! The ways into the history for tool output. Each goes through the gate.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use uncut_protocol::{
    Addition, Call, Capture, Document, Mixed, Outcome, OutputId, OutputKind, Process, ProcessState, ToolError,
    ToolResult, parse_arguments,
};

use super::Session;
use crate::error::IoContext;
use crate::gate::{self, Frame, Gated, OutputLimits, Reread};
use crate::state::{CAUTIOUS_BYTES_PER_TOKEN, MIN_ROOM_BYTES};
use crate::store::Stored;
use crate::{Entry, Error, Showing};

/// The name of the document that holds it.
pub const PIPED_INPUT: &str = "the piped input";

impl Session {
    /// Logs that a call is about to run, and gives it somewhere to write.
    pub fn start_call(&mut self, call: &Call) -> Result<Arc<dyn Capture>, Error> {
        let capture = self.store.create();
        self.append(Entry::CallStarted { call_id: call.id.clone(), output: capture.id() })?;
        Ok(capture)
    }

    /// Answers a call from what it wrote to `output`.
    pub fn finish_call(
        &mut self,
        call: &Call,
        output: OutputId,
        outcome: Result<Outcome, ToolError>,
    ) -> Result<Showing, Error> {
        let mut failed = outcome.is_err();
        let Outcome { kind, process, ends_at, notes, mixed, images, changes, plan, failed: tells_of_failure, .. } =
            match outcome {
                Ok(outcome) => outcome,
                Err(ToolError(message)) => {
                    self.store.append_line(output, &message).at("write", &self.store.path(output))?;
                    Outcome::default()
                }
            };
        let Gated { text, showing } = match &process {
            Some(process) => {
                failed = !matches!(
                    process.state,
                    ProcessState::Exited(0) | ProcessState::Detached(0) | ProcessState::Running
                );
                let frame = Frame::process(process).with_notes(&notes);
                self.gate_up_to(ends_at, process.output, process.state.is_live(), kind, mixed.as_deref(), &frame)?
            }
            None => self.gate(output, false, kind, &Frame::default())?,
        };
        let text = if text.is_empty() && images.is_empty() { "[The output is empty.]".into() } else { text };
        let result = ToolResult { images, failed: failed || tells_of_failure, ..ToolResult::new(call, text) };
        self.append(Entry::Result { result, showing: showing.clone(), process, changes, plan })?;
        if let Some(document) = &showing.document {
            self.follow_reads(&document.reads)?;
        }
        Ok(showing)
    }

    /// Answers a `read_output` call. An inner error is the model's, and the call is still open.
    pub fn read_output(&mut self, call: &Call, arguments: Value) -> Result<Result<Showing, ToolError>, Error> {
        let (last, limit) = (OutputId(self.state.facts.last_output), self.limit_bytes());
        let first_line = |output| self.state.facts.ledger.first_line(output);
        match parse_arguments(arguments).and_then(|reread: Reread| reread.run(&self.store, last, limit, first_line)) {
            Ok(Gated { text, showing }) => {
                let result = ToolResult::new(call, text);
                self.append(Entry::Result {
                    result,
                    showing: showing.clone(),
                    process: None,
                    changes: Vec::new(),
                    plan: None,
                })?;
                Ok(Ok(showing))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    /// Adds input that was piped to uncut and written to the store.
    pub fn add_piped_input(&mut self, output: OutputId) -> Result<Showing, Error> {
        let document = Document { name: PIPED_INPUT.into(), ..Document::default() };
        let gated = self.gate(output, false, OutputKind::Document(document), &Frame::piped_input())?;
        self.deliver(gated, None)
    }

    pub fn add_addition(&mut self, Addition { heading, bytes, kind }: Addition) -> Result<Showing, Error> {
        let capture = self.store.create();
        capture.append(&bytes).at("write", capture.path())?;
        let gated = self.gate(capture.id(), false, kind, &Frame::headed(&heading))?;
        self.deliver(gated, None)
    }

    /// Shows the model a command that the user ran, and that wrote to the store.
    pub fn add_user_command(&mut self, process: Process) -> Result<Showing, Error> {
        self.deliver_log(&Frame::user_command(&process), process)
    }

    /// Shows the model a run of its goal's check.
    pub fn add_check(&mut self, process: Process) -> Result<Showing, Error> {
        self.deliver_log(&Frame::check(&process), process)
    }

    /// Whether this many more bytes leave enough of the window to work in.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.state.context_tokens() + bytes as u64 / CAUTIOUS_BYTES_PER_TOKEN <= self.window() / 4 * 3
    }

    /// Adds a document that the user wants read whole, past the limit. Returns false, and adds nothing, if there is no room.
    pub fn add_whole(&mut self, Addition { heading, bytes, kind }: Addition) -> Result<bool, Error> {
        let len = bytes.len() as u64;
        if !self.has_room_for(bytes.len()) {
            return Ok(false);
        }
        let capture = self.store.create();
        let pass = || {
            capture.append(&bytes)?;
            // A byte that is not UTF-8 is shown as three.
            gate::pass(
                &self.store.open(capture.id())?,
                0..len,
                kind,
                &Frame::headed(&heading),
                3 * len + MIN_ROOM_BYTES,
                OutputLimits::new(Some(u64::MAX)),
            )
        };
        let gated = pass().at("write", capture.path())?;
        self.deliver(gated, None)?;
        Ok(true)
    }

    /// Answers the calls that a kill or a failed write left open.
    pub(super) fn answer_open_calls(&mut self) -> Result<(), Error> {
        while let Some((call, started)) = self.state.history.open_calls.front().cloned() {
            let Some(output) = started else {
                let not_run = ToolError("Not run: uncut was stopped before this call began.".into());
                self.finish_call(&call, self.store.create().id(), Err(not_run))?;
                continue;
            };
            let Gated { text, showing } =
                self.gate(output, false, OutputKind::default(), &Frame::interrupted_call())?;
            let result = ToolResult { failed: true, ..ToolResult::new(&call, text) };
            self.append(Entry::Result { result, showing, process: None, changes: Vec::new(), plan: None })?;
        }
        Ok(())
    }

    /// Tells the model of the commands that ended with the last run, and what they printed after it last looked.
    pub fn close_lost_commands(&mut self) -> Result<(), Error> {
        for (id, running) in self.state.facts.running.clone() {
            let (command, output, state) = (running.command, OutputId(id), ProcessState::Lost);
            let process = Process {
                command,
                output,
                state,
                wall_time: Default::default(),
                denial: None,
                pipes: Vec::new(),
                is_cell: running.is_cell,
            };
            self.deliver_log(&Frame::process(&process), process)?;
        }
        Ok(())
    }

    fn deliver_log(&mut self, frame: &Frame, process: Process) -> Result<Showing, Error> {
        let gated = self.gate(process.output, false, OutputKind::default(), frame)?;
        self.deliver(gated, Some(process))
    }

    /// Adds output that answers no call to the history.
    pub(super) fn deliver(
        &mut self,
        Gated { text, showing }: Gated,
        process: Option<Process>,
    ) -> Result<Showing, Error> {
        self.append(Entry::Delivery { text, showing: showing.clone(), process })?;
        Ok(showing)
    }

    pub(super) fn gate(
        &self,
        output: OutputId,
        still_growing: bool,
        kind: OutputKind,
        frame: &Frame,
    ) -> Result<Gated, Error> {
        self.gate_up_to(None, output, still_growing, kind, None, frame)
    }

    pub(super) fn gate_up_to(
        &self,
        end: Option<u64>,
        output: OutputId,
        still_growing: bool,
        kind: OutputKind,
        mixed: Option<&dyn Mixed>,
        frame: &Frame,
    ) -> Result<Gated, Error> {
        let pass = || {
            let (mut stored, mut new) = self.new_part(output, still_growing)?;
            if let Some(end) = end {
                new.end = end.clamp(new.start, new.end);
                stored.len = new.end;
            }
            let limit = self.limit_bytes();
            let pass =
                |span, kind, frame: &Frame, limit| gate::pass(&stored, span, kind, frame, limit, self.limits.by_kind());
            match mixed {
                Some(mixed) if new.end - new.start > limit => {
                    gate::pass_mixed(&stored, new, kind, mixed, frame, limit, pass)
                }
                _ => pass(new, kind, frame, limit),
            }
        };
        pass().at("read", &self.store.path(output))
    }

    /// An output, and the part of it that no result has covered yet.
    pub(super) fn new_part(&self, output: OutputId, still_growing: bool) -> std::io::Result<(Stored, Range<u64>)> {
        let stored = self.store.open(output)?;
        let end = if still_growing { stored.len_in_whole_chars()? } else { stored.len };
        let start = self.state.facts.running.get(&output.0).map_or(0, |running| running.gated_bytes.min(end));
        Ok((stored, start..end))
    }

    /// The limit on a document or a page, which no other kind exceeds: its own, a quarter of the window, or the room left.
    pub(super) fn limit_bytes(&self) -> u64 {
        let tokens = crate::output_token_limit(self.limits.by_kind().document, self.window());
        tokens.saturating_mul(uncut_protocol::BYTES_PER_TOKEN).min(self.room_bytes().max(MIN_ROOM_BYTES))
    }

    pub(super) fn room_bytes(&self) -> u64 {
        self.state.room_bytes(self.window(), self.compaction_limit)
    }
}
