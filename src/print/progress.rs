//! Live progress on stderr: a line for each thing done, and on a terminal a status line for what is under way.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anstyle::Style;
use uncut_protocol::{BYTES_PER_TOKEN, CallKind, CallSummary, Delta, Event, OutputId, ProcessState, StepStatus};
use uncut_runtime::undo::describe_change;
use uncut_text::{count, first_line};

use super::stderr::Stderr;
use super::terminal::{BOLD, DIM, PLAIN, RED, YELLOW};

const PREVIEW_LINES: usize = 4;
const PREVIEW_COLUMNS: usize = 160;
const TAIL_BYTES: usize = 2000;

pub struct Progress {
    pub cwd: PathBuf,
    /// With `--json` the events tell the story, and only warnings come here.
    quiet: bool,
    stderr: Stderr,
    streamed: String,
    /// The model's latest message. If it turns out to be the answer, it belongs on stdout.
    held: Option<String>,
    commands: HashMap<OutputId, Command>,
    last_started: Option<OutputId>,
}

struct Command {
    text: String,
    lines: usize,
    tail: Vec<u8>,
}

impl Progress {
    pub fn new(stderr: Stderr, cwd: &Path, quiet: bool) -> Self {
        let (streamed, commands) = Default::default();
        Self { cwd: cwd.to_owned(), quiet, stderr, streamed, held: None, commands, last_started: None }
    }

    pub fn on(&mut self, event: &Event) {
        match event {
            Event::Warning(text) => self.line(YELLOW, &format!("warning: {text}")),
            Event::Notice(text) => self.line(DIM, text),
            Event::CacheMiss { miss, repeated: false } => self.line(YELLOW, &miss.to_string()),
            Event::Retrying { attempt, of, wait, cause } => {
                self.line(YELLOW, &format!("{cause}\nRetry {attempt} of {of} in {:.1} s.", wait.as_secs_f64()));
            }
            Event::Compacted { tokens_before, tokens_after } => {
                self.line(
                    DIM,
                    &format!("Compacted from about {} to {} tokens.", count(*tokens_before), count(*tokens_after)),
                );
            }
            Event::CommandDeclined { command, reason } => {
                self.line(YELLOW, &format!("not run: {}\n  {reason}", clip(command)))
            }
            _ if self.quiet => {}
            Event::TurnStarted => self.stderr.start_status(),
            Event::Delta(Delta::Text(text) | Delta::Reasoning(text)) => {
                self.streamed.push_str(text);
                self.streamed.drain(..self.streamed.floor_char_boundary(self.streamed.len().saturating_sub(70)));
                self.stderr.show_status(&self.streamed);
            }
            Event::Reasoning(text) => self.line(DIM, text.trim()),
            Event::Message(text) => {
                self.release_message();
                self.held = Some(text.clone());
            }
            Event::Searched(search) => {
                self.release_message();
                self.line(BOLD, &format!("web search: {}", clip(&search.query)));
            }
            Event::CallStarted { name, summary, .. } => self.call_started(name, summary),
            Event::CallFailed { name, error } => self.line(RED, &format!("{name} failed: {}", clip(error))),
            Event::ScriptFailed(error) => self.line(RED, &format!("exec failed: {}", clip(error))),
            Event::ServerCallStarted { server, tool, arguments, .. } => {
                let from = if server.is_empty() { String::new() } else { format!(" {server}") };
                self.line(BOLD, &format!("mcp{from}: {tool} {}", clip(&arguments.to_string())));
            }
            Event::ServerCallEnded { result: Ok(raw), .. } => {
                let text = raw["content"].as_array().into_iter().flatten().find_map(|block| block["text"].as_str());
                let style = if raw["isError"] == true { RED } else { DIM };
                if let Some(text) = text {
                    self.print(style, &format!("  {}", clip(text)));
                }
            }
            Event::CommandStarted { output, command } => {
                self.line(BOLD, &format!("$ {}", command.trim()));
                self.commands.insert(*output, Command { text: clip(command), lines: 0, tail: Vec::new() });
                self.last_started = Some(*output);
            }
            Event::CommandOutput { output, bytes } => self.command_output(*output, bytes),
            Event::CommandEnded { output, state, .. } => self.command_ended(*output, *state),
            Event::FilesChanged { changes, applied: true, .. } => {
                for change in changes {
                    self.line(BOLD, &describe_change(&change.path, change.kind, &self.cwd));
                }
            }
            Event::Plan(steps) => {
                for step in steps {
                    let mark = match step.status {
                        StepStatus::Pending => "[ ]",
                        StepStatus::InProgress => "[>]",
                        StepStatus::Completed => "[x]",
                    };
                    self.line(PLAIN, &format!("{mark} {}", step.step));
                }
            }
            Event::Withheld { name, shown_bytes, total_bytes, .. } => {
                let (shown, total) = (count(shown_bytes / BYTES_PER_TOKEN), count(total_bytes / BYTES_PER_TOKEN));
                let what = match name {
                    _ if *shown_bytes == 0 => "none of the output".into(),
                    Some(name) => format!("the first page of {name}"),
                    None => "a digest of the log".into(),
                };
                self.line(
                    DIM,
                    &format!("  The model got {what}: {shown} of {total} tokens, and the call for the rest."),
                );
            }
            _ => {}
        }
    }

    pub fn finish(&mut self, answered: bool) {
        if !answered {
            self.release_message();
        }
        self.stderr.end_status();
    }

    fn call_started(&mut self, name: &str, summary: &CallSummary) {
        self.release_message();
        match summary.kind {
            // These announce themselves with events of their own.
            CallKind::Command | CallKind::Edit | CallKind::Plan | CallKind::Server | CallKind::Resource => {}
            CallKind::Script => self.line(DIM, &format!("{name} {}", describe_script(&summary.subject))),
            _ => self.line(BOLD, format!("{name} {}", clip(&summary.subject)).trim_end()),
        }
    }

    fn command_output(&mut self, output: OutputId, bytes: &[u8]) {
        let Some(command) = self.commands.get_mut(&output) else { return };
        command.lines += bytes.iter().filter(|&&byte| byte == b'\n').count();
        command.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        command.tail.drain(..command.tail.len().saturating_sub(TAIL_BYTES));
        if self.stderr.is_terminal {
            let latest = command.last_lines().pop().unwrap_or_default();
            self.stderr.show_status(&latest);
        }
    }

    fn command_ended(&mut self, output: OutputId, state: ProcessState) {
        let Some(command) = self.commands.remove(&output) else { return };
        let mut lines = command.last_lines();
        if command.lines > lines.len() {
            lines.insert(0, format!("… {} earlier lines", count((command.lines - lines.len()) as u64)));
        }
        if self.last_started.take() != Some(output) {
            lines.insert(0, format!("from `{}`:", command.text));
        }
        if !lines.is_empty() {
            self.print(DIM, &format!("  {}", lines.join("\n  ")));
        }
        match state {
            ProcessState::Exited(code @ 1..) | ProcessState::Detached(code @ 1..) => {
                self.print(RED, &format!("  exit {code}"))
            }
            ProcessState::Interrupted | ProcessState::OutOfSpace => self.print(DIM, "  stopped"),
            _ => {}
        }
    }

    fn release_message(&mut self) {
        if let Some(text) = self.held.take() {
            self.print(PLAIN, text.trim());
        }
    }

    fn line(&mut self, style: Style, text: &str) {
        self.streamed.clear();
        self.stderr.show_status("");
        self.print(style, text);
    }

    fn print(&self, style: Style, text: &str) {
        self.stderr.say(style, text.to_owned());
    }
}

impl Command {
    fn last_lines(&self) -> Vec<String> {
        let text = uncut_text::without_escapes(&String::from_utf8_lossy(&self.tail)).into_owned();
        let last_state = |line: &str| clip(line.trim_end().rsplit('\r').next().unwrap_or_default());
        let mut lines: Vec<_> = text.lines().rev().take(PREVIEW_LINES).map(last_state).collect();
        lines.reverse();
        lines
    }
}

/// A script's first line of code, and its length.
fn describe_script(source: &str) -> String {
    let first = source.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("//"));
    let length = match source.lines().count() {
        0 | 1 => String::new(),
        lines => format!(" ({lines} lines)"),
    };
    format!("{}{length}", clip(first.unwrap_or_default()))
}

fn clip(text: &str) -> String {
    first_line(text, PREVIEW_COLUMNS)
}
