//! Any output, whole, with a bar beside what the model saw.

mod source;

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use source::Source;
use uncut_protocol::OutputId;
use uncut_text::count;

use crate::outputs::{Content, Entry, Outputs};
use crate::screen::Size;
use crate::status::percent;
use crate::text::{Line, View};
use crate::theme::{self, DIM, PLAIN};

const GUTTER: usize = 2;
/// The title, the facts and the keys.
const CHROME: usize = 3;
const KEYS: &str = "q close · ←→ other · Tab list · / find · n next · u edge of seen · g G ends";

pub enum Action {
    Handled,
    Close,
    Open(usize),
    List,
}

/// A piece's first byte, and a row of that piece.
type Place = (u64, usize);

pub struct Pager {
    index: usize,
    source: Source,
    stored: Option<OutputId>,
    is_diff: bool,
    top: Place,
    query: String,
    typing: bool,
    found: Option<u64>,
    note: Option<String>,
}

impl Pager {
    pub fn open(outputs: &Outputs, index: usize) -> Option<Self> {
        let Entry { content, .. } = outputs.entries.get(index)?;
        let (source, stored, note) = match content {
            Content::Text(text) | Content::Diff(text) => (Source::Text(text.clone()), None, None),
            Content::Stored(output) => match File::open(outputs.path(*output)) {
                Ok(file) => (Source::File(file), Some(*output), None),
                Err(error) if error.kind() == ErrorKind::NotFound => (Source::Text("".into()), None, None),
                Err(error) => (Source::Text("".into()), None, Some(format!("Cannot open {output}: {error}"))),
            },
        };
        let is_diff = matches!(content, Content::Diff(_));
        Some(Self {
            index,
            source,
            stored,
            is_diff,
            top: (0, 0),
            query: String::new(),
            typing: false,
            found: None,
            note,
        })
    }

    pub fn paste(&mut self, text: &str) {
        if self.typing {
            self.query.push_str(text);
        }
    }

    pub fn key(&mut self, key: KeyEvent, outputs: &Outputs, size: Size) -> Action {
        let (page, control) = (page(size), key.modifiers.contains(KeyModifiers::CONTROL));
        self.note = None;
        match key.code {
            KeyCode::Char('c' | 'o') if control => return Action::Close,
            KeyCode::Char(character) if self.typing && !control => self.query.push(character),
            KeyCode::Backspace if self.typing => {
                self.query.pop();
            }
            KeyCode::Esc if self.typing => (self.typing, self.query) = (false, String::new()),
            KeyCode::Enter if self.typing => self.find(self.top.0, size),
            KeyCode::Char('n') => self.find(self.found.map_or(self.top.0, |found| found + 1), size),
            KeyCode::Char('/') => (self.typing, self.query) = (true, String::new()),
            KeyCode::Char('q') | KeyCode::Esc => return Action::Close,
            KeyCode::Tab => return Action::List,
            KeyCode::Left if self.index > 0 => return Action::Open(self.index - 1),
            KeyCode::Right if self.index + 1 < outputs.entries.len() => return Action::Open(self.index + 1),
            KeyCode::Up | KeyCode::Char('k') => self.top = self.back(self.top, 1, size),
            KeyCode::PageUp | KeyCode::Char('b') => self.top = self.back(self.top, page, size),
            KeyCode::Down | KeyCode::Char('j') | KeyCode::Enter => self.forward(1, size),
            KeyCode::PageDown | KeyCode::Char(' ' | 'f') => self.forward(page, size),
            KeyCode::Home | KeyCode::Char('g') => self.top = (0, 0),
            KeyCode::End | KeyCode::Char('G') => self.top = self.last_page(size),
            KeyCode::Char('u') => {
                let after = self.source.piece(self.top.0).end.saturating_sub(1);
                match self.stored.and_then(|id| outputs.next_edge(id, after)).filter(|&edge| edge < self.source.len()) {
                    Some(edge) => self.top = (self.source.piece(edge).start, 0),
                    None => self.note = Some("No edge of the seen part is below.".into()),
                }
            }
            _ => {}
        }
        Action::Handled
    }

    fn find(&mut self, from: u64, size: Size) {
        self.typing = false;
        self.found = self.source.find(&self.query, from).filter(|_| !self.query.is_empty());
        let Some(found) = self.found else {
            self.note = Some("Not found below.".into());
            return;
        };
        let start = self.source.piece(found).start;
        self.top = (start, self.wrapped(start..found + 1, size).len() - 1);
    }

    fn last_page(&self, size: Size) -> Place {
        self.back((self.source.len(), 0), page(size), size)
    }

    fn forward(&mut self, rows: usize, size: Size) {
        let last = self.last_page(size).max(self.top);
        let next = self.rows(size).nth(rows).map(|(piece, row, _)| (piece.start, row));
        self.top = next.map_or(last, |next| next.min(last));
    }

    fn back(&self, (mut start, mut row): Place, mut rows: usize, size: Size) -> Place {
        while rows > row && start > 0 {
            let piece = self.source.piece(start - 1);
            rows -= row + 1;
            (start, row) = (piece.start, self.wrapped(piece, size).len() - 1);
        }
        (start, row.saturating_sub(rows))
    }

    /// From the top of the screen on: each row's piece, its number in that piece, and its text.
    fn rows(&self, size: Size) -> impl Iterator<Item = (Range<u64>, usize, Line)> {
        let pieces =
            std::iter::successors(Some(self.source.piece(self.top.0)), |piece| Some(self.source.piece(piece.end)));
        let length = self.source.len();
        pieces.take_while(move |piece| piece.start < length && !piece.is_empty()).flat_map(move |piece| {
            let rows = self.wrapped(piece.clone(), size);
            let above = if piece.start == self.top.0 { self.top.1.min(rows.len() - 1) } else { 0 };
            rows.into_iter().enumerate().skip(above).map(move |(row, line)| (piece.clone(), row, line))
        })
    }

    fn wrapped(&self, piece: Range<u64>, size: Size) -> Vec<Line> {
        let bytes = self.source.read(piece);
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_end_matches(['\r', '\n']);
        // A log's colours are noise, but no byte of a proposed change may hide.
        let text = if self.stored.is_some() { uncut_text::without_escapes(text).into_owned() } else { text.into() };
        let style = match text.chars().next().filter(|_| self.is_diff) {
            Some('+') => theme::GOOD,
            Some('-') => theme::BAD,
            Some('@') => theme::ACCENT,
            _ => PLAIN,
        };
        let (mut line, mut done) = (Line::default(), 0);
        for (at, found) in text.match_indices(&self.query).take_while(|_| !self.query.is_empty()) {
            line = line.with(&text[done..at], style).with(found, theme::INVERSE);
            done = at + found.len();
        }
        line.with(&text[done..], style).wrap_anywhere(size.width.saturating_sub(GUTTER))
    }

    /// `alert` takes the place of the keys.
    pub fn view(&self, outputs: &Outputs, alert: Option<&str>, size: Size) -> View {
        let (length, mut reached, mut body) = (self.source.len(), 0, Vec::new());
        for (piece, _, line) in self.rows(size).take(page(size)) {
            let gutter = match self.stored.map_or(0, |output| outputs.seen(output, piece.clone())) {
                0 => "  ",
                seen if seen == piece.end - piece.start => "┃ ",
                _ => "╎ ",
            };
            reached = piece.end;
            body.push(Line::new(gutter, theme::GOOD).join(line));
        }
        body.resize(page(size), Line::default());

        let mut facts = format!("{} bytes", count(length));
        if let Some(output) = self.stored {
            facts =
                format!("┃ the model saw {}% of {facts} · {output}", percent(outputs.seen(output, 0..length), length));
        }
        let title = outputs.entries.get(self.index).map_or("", |entry| &entry.title);
        let title = Line::new(format!("{}/{} ", self.index + 1, outputs.entries.len()), DIM).with(title, theme::BOLD);
        let footer = match self.note.as_deref().or(alert) {
            _ if self.typing => Line::new(format!("/{}", self.query), PLAIN),
            Some(note) => Line::new(note, theme::WARNING),
            None => Line::new(format!("{}% ", percent(reached, length)), theme::BOLD).with(KEYS, DIM),
        };
        let cursor = self.typing.then(|| (page(size) + CHROME - 1, footer.width()));
        let lines = [title, Line::new(facts, DIM)].into_iter().chain(body).chain([footer]);
        View { lines: lines.take(size.height).map(|line| line.clip(size.width)).collect(), cursor }
    }
}

fn page(size: Size) -> usize {
    size.height.saturating_sub(CHROME).max(1)
}
