//! The one place where stored output becomes text for the model.

mod digest;
mod page;
mod reread;
mod search;
mod tidy;

use std::io;
use std::ops::Range;

use uncut_protocol::{BYTES_PER_TOKEN, Document, OutputKind, Process, ProcessState};

pub(crate) use page::{next_call, page_again};
pub(crate) use reread::Reread;
pub use reread::{describe_read_output, read_output_spec};
pub(crate) use search::{compile, each_match, hits_in_line};

use crate::store::Stored;
use crate::{Ranges, Showing};

/// A smaller digest would be all notice.
const MIN_DIGEST_BYTES: u64 = 1000;

/// The one limit, before the room left in the window lowers it.
pub fn output_token_limit(configured: u64, context_window: u64) -> u64 {
    configured.min(context_window / 4).max(1)
}

/// The gate's work: text for the model, and the facts about it for the log.
pub(crate) struct Gated {
    pub text: String,
    pub showing: Showing,
}

/// uncut's own words around an output's text.
#[derive(Default)]
pub(crate) struct Frame {
    before: String,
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
        let denial = process.denial.map_or(String::new(), |denial| format!("{denial}\n"));
        Self { before: format!("{status}\n{denial}Output:\n"), after: "" }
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
        let denial = cell.denial.map_or(String::new(), |denial| format!("Of a command in this script: {denial}\n"));
        Self { before: format!("{status}\nWall time {seconds:.1} seconds\n{denial}Output:\n"), after: "" }
    }

    fn around(&self, body: &str) -> String {
        let mut text = format!("{}{body}", self.before);
        if !self.after.is_empty() {
            push_line(&mut text, self.after);
        }
        text
    }
}

/// Shows the part `new` of an output, in at most `limit` bytes of its text.
pub(crate) fn pass(stored: &Stored, new: Range<u64>, kind: OutputKind, frame: &Frame, limit: u64) -> io::Result<Gated> {
    let (text, shown, document, wish) = match kind {
        OutputKind::Document(document) => {
            let document = Document { name: one_short_line(&document.name), ..document };
            let (text, shown) = page::first_page(stored, new.clone(), &document.name, frame, limit)?;
            (text, Ranges::from(shown), Some(document), None)
        }
        OutputKind::Log { max_tokens } => {
            let wish = max_tokens.map(|tokens| tokens.saturating_mul(BYTES_PER_TOKEN).max(MIN_DIGEST_BYTES));
            let most = wish.unwrap_or(u64::MAX);
            match tidy::whole(stored, new.clone(), limit.min(most))? {
                Some(body) => (frame.around(&body), Ranges::from(new.clone()), None, wish),
                None => {
                    let budget = (limit / 4).min(most).max(MIN_DIGEST_BYTES);
                    let (text, shown) = digest::digest(stored, new.clone(), frame, budget as usize)?;
                    (text, shown, None, wish)
                }
            }
        }
    };
    Ok(Gated { text, showing: Showing { output: stored.id, new, shown, document, wish } })
}

/// Adds `line` as a line of its own.
fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
}

/// A name can be a whole script, and must fit in a notice.
pub(crate) fn one_short_line(name: &str) -> String {
    const MAX_BYTES: usize = 240;
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    if name.len() <= MAX_BYTES { name } else { format!("{}…", &name[..name.floor_char_boundary(MAX_BYTES)]) }
}
