//! Files of which the model asked for some lines, and never for the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use uncut_protocol::FileRead;
use uncut_session::{Ranges, names_file};
use uncut_shell::{Part, Window, resolve};

use uncut_text::count;

use crate::Counts;
use crate::label::shorten;
use crate::tool_output::{Asked, Command, END, ToolOutput, words};

const MAX_KEPT: usize = 20;
const READERS: [&str; 7] = ["cat", "sed", "head", "tail", "nl", "awk", "bat"];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PartialRead {
    /// As the model wrote it.
    pub file: String,
    pub lines_read: u64,
    /// `None` if the log does not show the file's length.
    pub total_lines: Option<u64>,
    /// A message of the user's names the file.
    pub named: bool,
    /// The start of the final answer of the turn that last read it.
    pub answer: Option<String>,
}

impl PartialRead {
    /// Such as `200 of 900 lines`.
    pub fn share(&self) -> String {
        match self.total_lines {
            Some(total) => format!("{} of {} lines", count(self.lines_read), count(total)),
            None => format!("{} lines, and no sign of its end", count(self.lines_read)),
        }
    }

    /// The greatest is the worst.
    pub(crate) fn rank(&self) -> (bool, bool, u64) {
        (self.named, self.answer.is_some(), self.total_lines.map_or(0, |total| total.saturating_sub(self.lines_read)))
    }
}

#[derive(Default)]
pub struct PartialReads {
    files: BTreeMap<PathBuf, File>,
}

#[derive(Default)]
struct File {
    name: String,
    asked: Ranges,
    total_lines: Option<u64>,
    /// The furthest range gave all the lines that it asked for.
    goes_on: bool,
    /// Some of it was read in a way that cannot be placed.
    is_unsure: bool,
    turn: u64,
}

impl PartialReads {
    /// Lines that a limit then cut count as asked for, since that cut is reported as such.
    pub fn add(&mut self, output: &ToolOutput, turn: u64) {
        if let Asked::File { name, path, lines, total_lines } = &output.asked
            && !output.failed
        {
            let file = self.file(path, name, turn);
            file.total_lines = total_lines.or(file.total_lines);
            file.add(lines.clone(), true);
        }
        for command in output.commands().iter().filter(|command| !command.failed && !output.failed) {
            let text = output.printed_by(command);
            if let Some(text) = text.filter(|_| command.line.contains("wc -l")) {
                self.add_line_counts(command, text);
            }
            if words(&command.line).any(|word| READERS.contains(&word)) {
                let parts = output.parts_of(command);
                for part in &parts {
                    self.add_part(part, parts.len() == 1 && text.is_some() && !output.is_piece, turn);
                }
            }
        }
    }

    /// uncut logs exactly what was read.
    pub fn add_logged(&mut self, read: &FileRead, turn: u64) {
        let file = self.file(Path::new(&read.path), &read.name, turn);
        file.total_lines = read.total_lines;
        file.is_unsure |= read.spans.is_empty() || read.is_whole();
        for span in &read.spans {
            match &span.lines {
                Some(lines) => file.add(lines.start().saturating_sub(1)..*lines.end(), true),
                None => file.is_unsure = true,
            }
        }
    }

    fn add_part(&mut self, part: &Part, is_alone: bool, turn: u64) {
        let Some(path) = part.verbatim_source() else { return };
        let file = self.file(path, &part.name, turn);
        let ranges = match (&part.window, file.total_lines) {
            (Window::Lines(lines), _) => vec![lines.clone()],
            (Window::Several(ranges), _) => ranges.clone(),
            (window @ Window::Last(_), Some(total)) => window.ranges(total),
            _ => Vec::new(),
        };
        file.is_unsure |= ranges.is_empty();
        let is_full = is_alone && ranges.len() == 1;
        for lines in ranges {
            file.add(lines, is_full);
        }
    }

    fn add_line_counts(&mut self, command: &Command, text: &str) {
        for (count, name) in text.lines().take(100).filter_map(|line| line.trim().split_once(' ')) {
            if let Ok(count) = count.parse()
                && command.line.contains(name)
                && !command.line.contains("cd ")
            {
                self.files.entry(resolve(&command.folder, name)).or_default().total_lines = Some(count);
            }
        }
    }

    fn file(&mut self, path: &Path, name: &str, turn: u64) -> &mut File {
        let file = self.files.entry(path.to_owned()).or_default();
        (file.name, file.turn) = (name.to_owned(), turn);
        file
    }

    /// Counts all, and gives the worst. `prompts` are the user's messages.
    pub fn finish(
        self,
        counts: &mut Counts,
        prompts: &[String],
        answer: &dyn Fn(u64) -> Option<String>,
    ) -> Vec<PartialRead> {
        let describe = |(path, file): (PathBuf, File)| {
            Some(PartialRead {
                lines_read: file.lines_read_if_partial()?,
                total_lines: file.total_lines,

                named: prompts.iter().any(|prompt| names_file(prompt, &path.to_string_lossy())),
                answer: answer(file.turn),
                file: shorten(&file.name),
            })
        };
        let mut found: Vec<_> = self.files.into_iter().filter_map(describe).collect();
        counts.files_read_in_part = found.len() as u64;
        counts.named_files_read_in_part = found.iter().filter(|read| read.named).count() as u64;
        found.sort_by_key(|read| Reverse(read.rank()));
        found.truncate(MAX_KEPT);
        found
    }
}

impl File {
    fn add(&mut self, lines: Range<u64>, is_full: bool) {
        if self.asked.iter().all(|earlier| earlier.end < lines.end) {
            self.goes_on = is_full && lines.end != END;
        }
        self.asked = self.asked.with(&lines.into());
    }

    /// `None` unless the log shows that some lines were left.
    fn lines_read_if_partial(&self) -> Option<u64> {
        let last = self.asked.iter().last().filter(|_| !self.is_unsure)?;
        match self.total_lines {
            Some(total) => Some(self.asked.within(&(0..total).into()).bytes()).filter(|read| *read < total),
            None => (self.goes_on && last.end != END).then(|| self.asked.bytes()),
        }
    }
}
