//! Cells for edits, diffs, and what an approval is about.

use std::path::Path;

use uncut_protocol::{Action, ApprovalRequest, ChangeKind, FileChange};

use super::call::Kind;
use super::cell::{self, inside};
use super::state::{Spacing, Transcript};
use crate::markdown;
use crate::outputs::Content;
use crate::text::{Line, paragraph};
use crate::theme::{self, BOLD, DIM, PLAIN};

const EDIT_LINES: usize = 40;
/// For a diff that the user asked for, or is asked about.
const REVIEW_LINES: usize = 400;

impl Transcript {
    pub(super) fn files_changed(&mut self, changes: &[FileChange], diff: &str) {
        let nested = self.calls.iter().any(|call| call.nested && call.kind == Kind::Quiet);
        let width = inside(if nested { inside(self.width) } else { self.width });
        let mut rows = Vec::new();
        for FileChange { path, kind } in changes {
            let verb = match kind {
                ChangeKind::Add => "Added ",
                ChangeKind::Delete => "Deleted ",
                ChangeKind::Update => "Edited ",
            };
            rows.extend(Line::new(verb, BOLD).with(self.relative(path), PLAIN).wrap(width));
        }
        if self.proposed_diff.take().is_none_or(|proposed| proposed != diff) {
            let title = rows.first().map(Line::text).unwrap_or_default();
            rows.extend(self.diff_rows(&title, diff, changes.len() == 1, EDIT_LINES, width));
        }
        let rows = cell::marked("✓", theme::GOOD, rows);
        if nested { self.print_spaced(cell::indented(rows), Spacing::Attached) } else { self.print(rows) }
    }

    pub fn diff(&mut self, diff: &str) {
        if diff.trim().is_empty() {
            return self.notice("Nothing has changed.");
        }
        let rows = self.diff_rows("Changes", diff, false, REVIEW_LINES, inside(self.width));
        self.titled("Changes", rows);
    }

    /// A command is printed whole, however long it is.
    pub fn proposal(&mut self, ApprovalRequest { action, reason, .. }: &ApprovalRequest) {
        self.end_reply();
        let width = inside(self.width);
        let (question, body) = match action {
            Action::Question(question) => {
                let rows = [
                    paragraph(&question.text, theme::WARNING.bold(), width),
                    paragraph(&format!("asked by {reason}"), DIM, width),
                ];
                return self.print(cell::marked("?", theme::WARNING.bold(), rows.concat()));
            }
            Action::Command { command, cwd, outside_sandbox } => {
                let mut rows = whole_command(command, width);
                if *cwd != self.cwd {
                    rows.extend(paragraph(&format!("in {}", self.relative(cwd)), DIM, width));
                }
                (if *outside_sandbox { "Run this outside the sandbox?" } else { "Run this?" }.to_owned(), rows)
            }
            Action::Edit { paths, diff } => {
                self.proposed_diff = Some(diff.clone());
                let names: Vec<_> = paths.iter().map(|path| self.relative(path)).collect();
                let question = format!("Change {}?", names.join(", "));
                let rows = self.diff_rows(&question, diff, paths.len() == 1, REVIEW_LINES, width);
                (question, rows)
            }
            Action::ServerCall { server, tool, arguments } => {
                (format!("Call {tool} on {server}?"), markdown::code(&format!("{arguments:#}"), "json", width))
            }
            Action::Host(host) => (format!("Connect to {host} from the sandbox?"), Vec::new()),
            Action::Folder { folder, command } => {
                (format!("Let this write in {} too?", folder.display()), whole_command(command, width))
            }
            other => ("Allow this?".into(), paragraph(&format!("{other:?}"), PLAIN, width)),
        };
        let question = Line::new(question, theme::WARNING.bold()).wrap(width);
        let why = paragraph(&format!("Why: {reason}"), PLAIN, width);
        self.print(cell::marked("?", theme::WARNING.bold(), [question, why, body].concat()));
    }

    /// `named` says that the cell's title names the only file, so its header would say nothing new.
    fn diff_rows(&mut self, title: &str, diff: &str, named: bool, most: usize, width: usize) -> Vec<Line> {
        if !diff.is_empty() {
            self.outputs.add(title, Content::Diff(diff.into()));
        }
        let hunks = if named { diff.find("\n@@").map_or("", |at| &diff[at + 1..]) } else { diff };
        cell::head(hunks, most, |text| markdown::diff(&self.with_relative_headers(text), width)).0
    }

    fn with_relative_headers(&self, diff: &str) -> String {
        let shorten = |line: &str| match line.split_at_checked(4) {
            Some((mark @ ("--- " | "+++ "), path)) if Path::new(path).starts_with(&self.cwd) => {
                format!("{mark}{}\n", self.relative(Path::new(path.trim_end())))
            }
            _ => line.to_owned(),
        };
        diff.split_inclusive('\n').map(shorten).collect()
    }

    pub(super) fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.cwd).unwrap_or(path).display().to_string()
    }
}

/// A carriage return ends a command on a terminal, so it must not vanish at a line's end.
fn whole_command(command: &str, width: usize) -> Vec<Line> {
    cell::marked("$", BOLD, markdown::code(&command.replace('\r', "␍"), "bash", inside(width)))
}
