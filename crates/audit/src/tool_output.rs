//! A call and its result, in the same terms for every agent.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uncut_shell::{Part, Source, TextId, Window, syntax};

use crate::hole::{Loss, lines};

pub const END: u64 = u64::MAX;

pub struct ToolOutput<'a> {
    pub call_id: String,
    pub at: Option<Timestamp>,
    pub tool: &'a str,
    pub asked: Asked,
    /// What the tool printed, as far as the model got it.
    pub text: &'a str,
    pub failed: bool,
    /// The call only waited for something.
    pub is_wait: bool,
    /// It is one of several results of a process or a script.
    pub is_piece: bool,
    pub loss: Option<Loss>,
    /// A file that has all of it.
    pub saved_at: Option<&'a str>,
}

pub enum Asked {
    /// There is at least one.
    Commands(Vec<Command>),
    /// Lines count from zero, and end at [`END`] if the file does.
    File {
        name: String,
        path: PathBuf,
        lines: Range<u64>,
        total_lines: Option<u64>,
    },
    Other {
        description: String,
        is_document: bool,
    },
}

impl Asked {
    /// The model knows all of a file that it wrote.
    pub fn written(name: &str, folder: &Path) -> Self {
        Self::File { name: name.into(), path: uncut_shell::resolve(folder, name), lines: 0..END, total_lines: None }
    }

    /// Only commands such as `sleep 5` or `sleep 30 && tail log`.
    pub fn only_sleeps(&self) -> bool {
        matches!(self, Self::Commands(commands) if commands.iter().all(|command| is_sleep(&command.line)))
    }
}

#[derive(Default)]
pub struct Command {
    pub line: String,
    pub folder: PathBuf,
    /// For one of a script's commands, all that it printed, if the log has that.
    pub output: Option<String>,
    pub failed: bool,
    parts: OnceCell<Vec<Part>>,
}

impl Command {
    pub fn new(line: String, folder: PathBuf) -> Self {
        Self { line, folder, ..Self::default() }
    }

    /// Parsing is slow beside the rest of the audit, so callers first look at the command's [`words`].
    pub fn parts(&self) -> &[Part] {
        self.parts.get_or_init(|| uncut_shell::printed(&syntax::parse(&self.line), &self.folder, None))
    }
}

impl ToolOutput<'_> {
    pub fn commands(&self) -> &[Command] {
        if let Asked::Commands(commands) = &self.asked { commands } else { &[] }
    }

    /// What one of its commands printed, if that can be told.
    pub fn printed_by<'a>(&'a self, command: &'a Command) -> Option<&'a str> {
        command.output.as_deref().or((self.commands().len() == 1).then_some(self.text))
    }

    /// The parts of one command. A range that gave fewer lines than it asked for has reached the end.
    pub fn parts_of(&self, command: &Command) -> Vec<Part> {
        let mut parts = command.parts().to_vec();
        let is_whole = command.output.is_some() || (self.loss.is_none() && !self.is_piece);
        if let ([Part { window: Window::Lines(range), .. }], Some(text)) = (&mut parts[..], self.printed_by(command))
            && is_whole
            && lines(text.as_bytes()).saturating_add(blank_lines_allowed(text)) < range.end.saturating_sub(range.start)
        {
            range.end = END;
        }
        parts
    }
}

pub fn is_sleep(command: &str) -> bool {
    command.trim_start().starts_with("sleep ")
}

/// Some agents trim an output, so one with no final line break may have lost blank lines at either end.
fn blank_lines_allowed(text: &str) -> u64 {
    if text.is_empty() || text.ends_with('\n') { 0 } else { 3 }
}

pub fn file_part(name: &str, path: &Path, lines: Range<u64>) -> Part {
    let source = Source::File { path: Some(path.to_owned()), pattern: None };
    Part { window: Window::Lines(lines), ..Part::whole(source, name, TextId::of(path)) }
}

/// The runs of characters that stay the same however a name is quoted, and whichever folder it is given from.
pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_' | '-')).filter(|word| !word.is_empty())
}
