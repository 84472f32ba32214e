//! One call of a tool: a row or a few while it runs, and a compact cell when it ends.

use std::time::{Duration, Instant};

use uncut_protocol::{AgentCall, CallKind, CallSummary, OutputId, ProcessState};

use super::cell::{self, inside};
use crate::markdown;
use crate::status::duration;
use crate::text::{Line, paragraph, printed_line};
use crate::theme::{self, DIM, PLAIN};

const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 4;
const TITLE_LINES: usize = 6;
const WORTH_TIMING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    Script,
    /// Another event tells of it, so it gets a cell only if it fails.
    Quiet,
    Other,
}

pub struct Call {
    /// `None` for the user's own command, and for one that has outlived its call.
    pub id: Option<String>,
    pub output: Option<OutputId>,
    pub kind: Kind,
    pub verb: String,
    pub subject: String,
    /// It began while a script ran.
    pub nested: bool,
    /// What the user said, if that was no.
    pub refusal: Option<String>,
    /// It reads or searches, and changes nothing.
    pub only_looks: bool,
    pub has_process: bool,
    pub in_background: bool,
    /// The running command that this call waits for.
    pub watches: Option<OutputId>,
    started: Instant,
    tail: Vec<u8>,
    line_breaks: usize,
    received: u64,
    /// Only the end of the output came, as in a session's past, so its lines cannot be counted.
    is_partial: bool,
}

pub enum End {
    Done,
    Failed(String),
    Process(ProcessState),
}

impl Call {
    pub fn new(id: Option<String>, summary: CallSummary, output: Option<OutputId>) -> Self {
        let CallSummary { kind, verb, subject, only_looks, .. } = summary;
        let only_looks = only_looks || matches!(kind, CallKind::Read | CallKind::Search);
        let watches = match kind {
            CallKind::CommandInput(command) | CallKind::CommandWait(command) => command,
            _ => None,
        };
        let (kind, verb) = match kind {
            CallKind::Command => (Kind::Command, "$".into()),
            CallKind::Script => (Kind::Script, "Script".into()),
            CallKind::ScriptWait => (Kind::Script, verb),
            CallKind::CommandWait(_)
            | CallKind::Edit
            | CallKind::Plan
            | CallKind::Agent(AgentCall::Wait | AgentCall::List | AgentCall::Stop { .. }) => (Kind::Quiet, verb),
            _ => (Kind::Other, verb),
        };
        Self {
            nested: false,
            id,
            output,
            kind,
            verb,
            subject,
            refusal: None,
            only_looks,
            has_process: false,
            in_background: false,
            watches,
            started: Instant::now(),
            tail: Vec::new(),
            line_breaks: 0,
            received: 0,
            is_partial: false,
        }
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.verb, self.subject)
    }

    pub fn receive(&mut self, bytes: &[u8]) {
        self.received += bytes.len() as u64;
        self.line_breaks += memchr::memchr_iter(b'\n', bytes).count();
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    /// `stored_bytes` is the length of the whole output, of which less may have been received.
    pub fn set_stored_len(&mut self, stored_bytes: u64) {
        self.is_partial = self.received < stored_bytes;
    }

    /// Forgets the output that a cell has shown, for a command that runs on.
    pub fn go_to_background(&mut self) {
        (self.id, self.in_background, self.tail, self.line_breaks) = (None, true, Vec::new(), 0);
    }

    pub fn live(&self, width: usize) -> Vec<Line> {
        let width = if self.nested { inside(width) } else { width };
        let subject = if self.kind == Kind::Script { "" } else { self.subject.lines().next().unwrap_or_default() };
        let subject = &subject[..subject.floor_char_boundary(width * 4)];
        let title = Line::new(&self.verb, theme::BOLD).with(format!(" {subject}"), PLAIN).clip(inside(width));
        self.placed(cell::marked("◦", theme::ACCENT, [vec![title], self.last_lines(inside(width))].concat()))
    }

    /// Also says whether part of the call's input is left out.
    pub fn finished(&self, end: &End, width: usize) -> (Vec<Line>, bool) {
        let width = inside(if self.nested { inside(width) } else { width });
        let (mut rows, abridged) = self.heading(width);
        rows.extend(self.last_lines(width));
        let (failed, mut remark) = match end {
            End::Done | End::Process(ProcessState::Exited(0)) => (false, String::new()),
            End::Failed(error) => (true, error.trim().to_owned()),
            End::Process(ProcessState::Running) => (false, "still running".into()),
            End::Process(ProcessState::Detached(0)) => (false, "left a process running".into()),
            End::Process(ProcessState::Exited(code) | ProcessState::Detached(code)) => (true, format!("exit {code}")),
            End::Process(ProcessState::Interrupted) => (true, "stopped".into()),
            End::Process(ProcessState::OutOfSpace) => (true, "stopped: no room to store its output".into()),
            End::Process(ProcessState::Lost) => (true, "how it ended is not known".into()),
        };
        let took = self.started.elapsed();
        if self.has_process && (took >= WORTH_TIMING || self.in_background) {
            remark = format!("{} after {}", if remark.is_empty() { "ended" } else { &remark }, duration(took));
        }
        let style = if failed { theme::BAD } else { DIM };
        rows.extend(cell::head(&remark, TAIL_LINES, |text| paragraph(text, style, width)).0);
        let (mark, style) = if failed { ("✗", theme::BAD) } else { ("✓", theme::GOOD) };
        (self.placed(cell::marked(mark, style, rows)), abridged)
    }

    fn heading(&self, width: usize) -> (Vec<Line>, bool) {
        match self.kind {
            Kind::Command => {
                let (rows, abridged) =
                    cell::head(&self.subject, TITLE_LINES, |text| markdown::code(text, "bash", inside(width)));
                (cell::marked("$", theme::BOLD, rows), abridged)
            }
            Kind::Script => (vec![Line::new(&self.verb, theme::BOLD)], false),
            Kind::Quiet | Kind::Other => {
                let verb = Line::new(&self.verb, theme::BOLD);
                cell::head(&self.subject, 1, |text| verb.clone().with(format!(" {}", text.trim()), PLAIN).wrap(width))
            }
        }
    }

    fn last_lines(&self, width: usize) -> Vec<Line> {
        if self.tail.is_empty() {
            return Vec::new();
        }
        let lines = self.line_breaks + usize::from(!self.tail.ends_with(b"\n"));
        let tail = self.tail.strip_suffix(b"\n").unwrap_or(&self.tail);
        // A row that says "1 earlier line" might as well be that line.
        let wanted = if lines == TAIL_LINES + 1 { lines } else { TAIL_LINES };
        let last = tail.rsplit(|&byte| byte == b'\n').take(wanted);
        let mut rows: Vec<_> = last.map(|line| Line::new(printed_line(line), DIM)).collect();
        if self.is_partial {
            rows.push(Line::new("… earlier lines · Ctrl-O", DIM));
        } else if lines > rows.len() {
            rows.push(cell::left_out(lines - rows.len(), "earlier"));
        }
        cell::quoted(rows.into_iter().rev().map(|row| row.clip(inside(width))).collect())
    }

    fn placed(&self, rows: Vec<Line>) -> Vec<Line> {
        if self.nested { cell::indented(rows) } else { rows }
    }
}
