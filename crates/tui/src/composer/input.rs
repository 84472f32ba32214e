//! What each key does to the draft.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};

use super::buffer::Motion;
use super::completion::{Completion, Kind, Word};
use super::keys::{self, Key};
use super::layout::Layout;
use super::state::{Action, Composer};
use crate::picker::{self, Picker};

/// How long Tab waits for a search for files to catch up.
const FILE_SEARCH_WAIT: Duration = Duration::from_millis(300);

impl Composer {
    pub fn key(&mut self, event: KeyEvent) -> Action {
        self.restored_end = 0;
        if let Some(search) = &mut self.search {
            match search.key(event) {
                picker::Action::Handled => return Action::Handled,
                picker::Action::Chosen(choice) => self.history.choose(&choice, &mut self.buffer),
                picker::Action::Cancelled => {}
            }
            self.search = None;
            return Action::Handled;
        }
        let Some(key) = keys::meaning(event) else { return Action::Ignored };
        let (warned, column) = (std::mem::take(&mut self.warned), self.column.take());
        let listing = self.completion.as_mut().filter(|completion| completion.is_shown());
        if let (Some(completion), Key::Up | Key::Down) = (listing, key) {
            completion.step(key == Key::Down);
            return Action::Handled;
        }
        match key {
            Key::Enter => return self.enter(warned),
            Key::Tab => return self.tab(),
            Key::Editor => return Action::Editor,
            Key::PasteImage => return self.paste_image(),
            Key::Escape if self.completion.as_ref().is_some_and(Completion::is_shown) => {}
            Key::Escape => {
                self.completion = None;
                return Action::Ignored;
            }
            Key::Clear if self.is_empty() => return Action::Ignored,
            Key::Delete(Motion::Right) if self.is_empty() && event.code != KeyCode::Delete => return Action::Ignored,
            Key::Clear => self.history.set_aside(self.buffer.take()),
            Key::Search => self.search = Some(Picker::new("Earlier messages", self.history.choices())),
            Key::Up | Key::Down => self.move_by_row(key == Key::Down, column),
            Key::Type(character) => self.buffer.type_character(character),
            Key::Go(motion) => self.buffer.go(motion),
            Key::Delete(motion) => self.buffer.delete(motion),
            Key::Kill(motion) => self.buffer.kill(motion),
            Key::Yank => self.buffer.yank(),
            Key::Transpose => self.buffer.transpose(),
            Key::Undo => self.buffer.undo(),
            Key::Redo => self.buffer.redo(),
        }
        // Only typing opens a list, so a recalled command does not capture Up.
        match key {
            Key::Type(_) | Key::Delete(_) => self.complete(),
            _ => self.completion = None,
        }
        Action::Handled
    }

    fn tab(&mut self) -> Action {
        if self.completion.is_none() {
            self.complete();
        }
        if !self.completion.as_ref().is_some_and(|list| list.is_shown() || list.word.kind == Kind::File)
            && let Some(word) = Word::bare_path(&self.buffer.text()[..self.buffer.cursor()], self.is_shell())
        {
            self.completion = Some(Completion::new(word, None, &self.sources));
        }
        match &mut self.completion {
            Some(completion) => completion.refresh(FILE_SEARCH_WAIT),
            None => self.buffer.type_character('\t'),
        }
        self.accept(true)
    }

    /// Past the first or last row lies the history.
    fn move_by_row(&mut self, down: bool, column: Option<usize>) {
        let layout = Layout::new(self.buffer.draft(), self.width.get());
        let (row, here) = layout.place(self.buffer.cursor());
        let column = column.unwrap_or(here);
        let target = row.checked_add_signed(if down { 1 } else { -1 }).and_then(|row| layout.offset(row, column));
        match target.filter(|_| !self.history.is_browsing(&self.buffer)) {
            Some(offset) => {
                self.buffer.move_to(offset);
                self.column = Some(column);
            }
            None => self.history.step(down, &mut self.buffer),
        }
    }

    /// Whether ↓ has somewhere to go: a lower row, the next of a list, or a later message.
    pub fn takes_down(&self) -> bool {
        let layout = Layout::new(self.buffer.draft(), self.width.get());
        let (row, _) = layout.place(self.buffer.cursor());
        let has_list = self.search.is_some() || self.completion.as_ref().is_some_and(Completion::is_shown);
        has_list || row + 1 < layout.height() || self.history.has_later()
    }

    /// Takes back a letter that turned out to be meant for something else.
    pub fn remove_last_typed(&mut self) {
        self.buffer.delete(Motion::Left);
        self.completion = None;
    }
}
