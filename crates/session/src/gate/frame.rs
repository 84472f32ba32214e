//! The lines that uncut puts around an output, such as a command's exit code.

use uncut_protocol::{Process, ProcessState};

use super::notice::push_line;
use crate::short_line::one_short_line;

const MAX_PIPE_NOTES: usize = 16;

/// uncut's own words around an output's text.
#[derive(Default)]
pub(crate) struct Frame {
    pub(super) before: String,
    after: &'static str,
}

impl Frame {
    pub fn piped_input() -> Self {
        Self { before: "<stdin>\n".into(), after: "</stdin>" }
    }

    pub fn headed(heading: &str) -> Self {
        Self { before: format!("{heading}\n"), after: "" }
    }

    pub fn interrupted_call() -> Self {
        let before = "uncut was stopped while this call ran: outcome unknown. It was not run again, and may have done part \
                      of its work, so check before you repeat it.\nOutput so far:\n";
        Self { before: before.into(), after: "" }
    }

    pub fn user_command(process: &Process) -> Self {
        let frame = Self::process(process);
        Self { before: format!("The user ran this command:\n$ {}\n{}", process.command, frame.before), ..frame }
    }

    pub fn check(process: &Process) -> Self {
        let frame = Self::process(process);
        let verdict = match process.state.is_success() {
            true => "passed",
            false => "failed. Find the cause and fix it",
        };
        Self { before: format!("[The goal's check {verdict}.]\n$ {}\n{}", process.command, frame.before), ..frame }
    }

    /// For a command or script that no call has asked about.
    pub fn background(process: &Process) -> Self {
        let (id, command, frame) = (process.output.0, one_short_line(&process.command), Self::process(process));
        let heading = match (process.is_cell, process.state.is_live()) {
            (true, true) => format!("[The script with cell ID {id} has not ended. Your next answer stops it.]"),
            (true, false) => format!("[The script with cell ID {id} has ended in the background.]"),
            (false, _) => format!("[The command `{command}` (session ID {id}) has ended in the background.]"),
        };
        Self { before: format!("{heading}\n{}", frame.before), ..frame }
    }

    /// Puts each note on a line between a process's status and its output.
    pub fn with_notes(mut self, notes: &[String]) -> Self {
        let at = self.before.strip_suffix("Output:\n").unwrap_or(&self.before).len();
        self.before.insert_str(at, &notes.iter().map(|note| format!("{note}\n")).collect::<String>());
        self
    }

    pub fn process(process: &Process) -> Self {
        if process.is_cell {
            return Self::cell(process);
        }
        let (id, seconds) = (process.output.0, process.wall_time.as_secs_f64());
        let status = match process.state {
            ProcessState::Running => format!("Process running with session ID {id} after {seconds:.1} s"),
            ProcessState::Exited(code) => format!("Process exited with code {code} after {seconds:.1} s"),
            ProcessState::Detached(code) => format!(
                "Process exited with code {code} after {seconds:.1} s, and left a background child: session ID {id}"
            ),
            ProcessState::Interrupted => format!("Process stopped after {seconds:.1} s: the turn was interrupted"),
            ProcessState::Lost => format!(
                "[The command `{}` (session ID {id}) was running when uncut ended, and was stopped: outcome unknown.]",
                process.command
            ),
            ProcessState::OutOfSpace => format!(
                "Process stopped after {seconds:.1} s: its output passed the disk quota or filled the disk. \
                 What it printed up to then is stored"
            ),
        };
        let denial = process.denial.as_ref().map_or(String::new(), |denial| format!("{}\n", denial.advice));
        let pipes = pipe_notes(process);
        Self { before: format!("{status}\n{pipes}{denial}Output:\n"), after: "" }
    }

    fn cell(cell: &Process) -> Self {
        let (id, seconds) = (cell.output.0, cell.wall_time.as_secs_f64());
        let status = match cell.state {
            ProcessState::Running | ProcessState::Detached(_) => &format!("Script running with cell ID {id}"),
            ProcessState::Exited(0) => "Script completed",
            ProcessState::Exited(_) => "Script failed",
            ProcessState::Interrupted => "Script terminated",
            ProcessState::OutOfSpace => "Script stopped: its output passed the disk quota or filled the disk",
            ProcessState::Lost => {
                let source = &cell.command;
                return Self::headed(&format!(
                    "[The script `{source}` (cell ID {id}) was running when its turn ended, and was stopped: outcome \
                     unknown. Its output since you last looked:]"
                ));
            }
        };
        let denial = cell
            .denial
            .as_ref()
            .map_or(String::new(), |denial| format!("Of a command in this script: {}\n", denial.advice));
        let pipes = pipe_notes(cell);
        Self { before: format!("{status}\nWall time {seconds:.1} seconds\n{pipes}{denial}Output:\n"), after: "" }
    }

    pub(super) fn around(&self, body: &str) -> String {
        let mut text = format!("{}{body}", self.before);
        if !self.after.is_empty() {
            push_line(&mut text, self.after);
        }
        text
    }
}

/// A line for each pipeline that hid something. If there are too many, failures come first.
fn pipe_notes(process: &Process) -> String {
    let mut pipes: Vec<_> = process.pipes.iter().collect();
    let mut more = String::new();
    if pipes.len() > MAX_PIPE_NOTES {
        pipes.sort_by_key(|pipe| pipe.failed.is_empty());
        more = format!("[{} more pipelines dropped lines or failed.]\n", pipes.len() - MAX_PIPE_NOTES);
    }
    pipes.iter().take(MAX_PIPE_NOTES).map(|pipe| format!("{pipe}\n")).chain([more]).collect()
}
