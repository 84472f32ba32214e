//! All that the composer remembers.

use std::cell::Cell;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use uncut_protocol::front_end::Choice;
use uncut_protocol::{Input, LoadImage};

use super::buffer::Buffer;
use super::completion::{Completion, Kind, Sources, Word};
use super::draft::Draft;
use super::editor;
use super::files::Wake;
use super::history::History;
use super::slash::Slash;
use crate::picker::Picker;

#[derive(Debug)]
pub enum Action {
    Handled,
    /// Not the composer's key: Esc with nothing to close, and Ctrl-C or Ctrl-D with no draft.
    /// Ctrl-O, Ctrl-L, Ctrl-Z and Shift-Tab never reach it.
    Ignored,
    Submit(Input),
    Shell(String),
    /// With the rest of the line, trimmed.
    Slash(Slash, String),
    /// The caller gives up the terminal and calls `edit_externally`.
    Editor,
    /// Something to tell the user. The draft is kept.
    Problem(String),
}

pub struct Composer {
    pub(super) buffer: Buffer,
    pub(super) history: History,
    pub(super) editor_environment: Vec<(OsString, OsString)>,
    pub(super) load_image: LoadImage,
    pub(super) sources: Sources,
    pub(super) completion: Option<Completion>,
    pub(super) search: Option<Picker>,
    /// The last key was an Enter that got a warning and sent nothing.
    pub(super) warned: bool,
    /// The end of the input that has come back since the last key.
    pub(super) restored_end: usize,
    /// Where a run of Up and Down began.
    pub(super) column: Option<usize>,
    /// As last drawn, since Up and Down move by the rows that the user sees.
    pub(super) width: Cell<usize>,
}

impl Composer {
    /// Runs before the first frame, so it reads nothing large.
    pub fn new(
        history: Option<PathBuf>,
        editor_environment: Vec<(OsString, OsString)>,
        load_image: LoadImage,
        wake: Wake,
    ) -> Self {
        Self {
            buffer: Buffer::default(),
            history: History::new(history),
            editor_environment,
            load_image,
            sources: Sources { cwd: PathBuf::from("."), skills: Vec::new(), commands: Vec::new(), wake },
            completion: None,
            search: None,
            warned: false,
            restored_end: 0,
            column: None,
            width: Cell::new(usize::MAX),
        }
    }

    pub fn set_cwd(&mut self, cwd: &Path) {
        cwd.clone_into(&mut self.sources.cwd);
    }

    pub fn set_skills(&mut self, skills: Vec<Choice>) {
        self.sources.skills = skills;
    }

    pub fn set_commands(&mut self, commands: Vec<Choice>) {
        self.sources.commands = commands;
        if self.completion.as_ref().is_some_and(|list| list.word.kind == Kind::Command) {
            self.complete();
        }
    }

    pub fn own_commands(&self) -> &[Choice] {
        &self.sources.commands
    }

    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        self.editor_environment.clone()
    }

    /// Empties the draft, which stays in the history.
    pub fn take_text(&mut self) -> String {
        let text = self.buffer.draft().to_input().text;
        self.history.set_aside(self.buffer.take());
        self.completion = None;
        text
    }

    /// Takes in what background work has found.
    pub fn refresh(&mut self) {
        if let Some(completion) = &mut self.completion {
            completion.refresh(Duration::ZERO);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.text().is_empty() && self.search.is_none()
    }

    /// A Markdown image also starts with the mark.
    pub(super) fn is_shell(&self) -> bool {
        self.buffer.text().strip_prefix('!').is_some_and(|rest| !rest.starts_with('[') || rest.starts_with("[ "))
    }

    pub(super) fn complete(&mut self) {
        let word = Word::ending(&self.buffer.text()[..self.buffer.cursor()]);
        let earlier = self.completion.take();
        self.completion = word.map(|word| Completion::new(word, earlier, &self.sources));
    }

    /// Puts input that was not delivered before the draft, and after any that came back just now.
    pub fn restore(&mut self, input: Input) {
        let mut restored = Draft::from_input(input);
        let at = self.buffer.text().floor_char_boundary(self.restored_end);
        if at > 0 {
            restored.replace(0..0, Draft::plain("\n"));
        }
        self.restored_end = at + restored.text().len();
        if at == 0 && !self.buffer.text().is_empty() {
            restored.append(Draft::plain("\n"));
        }
        let cursor = restored.text().len() + self.buffer.cursor();
        self.buffer.replace(at..at, restored);
        self.buffer.move_to(cursor);
        (self.completion, self.warned) = (None, false);
    }

    /// Runs the user's editor on the draft, and waits for it.
    pub fn edit_externally(&mut self) -> io::Result<()> {
        self.completion = None;
        let before = self.buffer.draft().to_input().text;
        let after = editor::edit(&self.editor_environment, &before)?;
        if after != before {
            self.buffer.set(self.buffer.draft().rewritten(&after));
        }
        Ok(())
    }
}
