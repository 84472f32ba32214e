//! Styled text that is safe to print, measured in terminal columns.

use uncut_text::{printable, width};
use unicode_segmentation::UnicodeSegmentation;

use crate::theme::{self, Style};

const TAB: &str = "    ";

/// Text in one style. It never holds a control character, because only [`Line`] makes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    text: String,
    pub style: Style,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Line {
    pub spans: Vec<Span>,
}

/// What a component shows. No line is wider than the width it was given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    pub lines: Vec<Line>,
    /// Row and column.
    pub cursor: Option<(usize, usize)>,
}

impl Line {
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self::default().with(text, style)
    }

    pub fn with(mut self, text: impl AsRef<str>, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub fn push(&mut self, text: impl AsRef<str>, style: Style) {
        let text = text.as_ref();
        if text.contains(['\n', '\t']) {
            // `printable` keeps these two, but a row can hold neither.
            self.push_clean(&printable(&text.replace('\n', "␊").replace('\t', TAB)), style);
        } else {
            self.push_clean(&printable(text), style);
        }
    }

    fn push_clean(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.style == style => last.text.push_str(text),
            _ => self.spans.push(Span { text: text.to_owned(), style }),
        }
    }

    pub fn join(mut self, other: Line) -> Self {
        self.spans.extend(other.spans);
        self
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|span| width(&span.text)).sum()
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(Span::text).collect()
    }

    /// Draws a cursor, for when the terminal's own is needed elsewhere.
    pub fn with_cursor(self, column: usize) -> Self {
        let padded = if column < self.width() { self } else { self.with(" ", theme::PLAIN) };
        let (mut line, mut at) = (Self::default(), 0);
        for grapheme in padded.graphemes() {
            line.push_clean(grapheme.text, if at == column { theme::INVERSE } else { grapheme.style });
            at += grapheme.width;
        }
        line
    }

    /// One row, ending in an ellipsis if something is left out.
    pub fn clip(self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let (mut start, mut used) = (Self::default(), 0);
        for grapheme in self.graphemes() {
            used += grapheme.width;
            if used >= columns {
                break;
            }
            start.push_clean(grapheme.text, grapheme.style);
        }
        start.with(if columns > 0 { "…" } else { "" }, theme::DIM)
    }

    /// At least one row. Breaks at spaces where it can, and drops the spaces at a break.
    pub fn wrap(&self, columns: usize) -> Vec<Line> {
        self.rows(columns, true)
    }

    /// At least one row. Breaks at the edge and keeps every space, as code needs.
    pub fn wrap_anywhere(&self, columns: usize) -> Vec<Line> {
        self.rows(columns, false)
    }

    fn rows(&self, columns: usize, at_spaces: bool) -> Vec<Line> {
        let mut rows = Vec::new();
        let mut row: Vec<Grapheme> = Vec::new();
        let mut used = 0;
        for grapheme in self.graphemes() {
            let space = at_spaces && grapheme.text == " ";
            while used + grapheme.width > columns && !row.is_empty() {
                let break_at = if at_spaces && !space { last_word_start(&row) } else { None };
                let carried = row.split_off(break_at.unwrap_or(row.len()));
                while at_spaces && row.last().is_some_and(|held| held.text == " ") {
                    row.pop();
                }
                rows.push(Self::of(std::mem::replace(&mut row, carried)));
                used = row.iter().map(|held| held.width).sum();
            }
            let is_space_at_break = space && row.is_empty() && !rows.is_empty();
            if !is_space_at_break {
                used += grapheme.width;
                row.push(grapheme);
            }
        }
        if !row.is_empty() || rows.is_empty() {
            rows.push(Self::of(row));
        }
        rows
    }

    fn graphemes(&self) -> impl Iterator<Item = Grapheme<'_>> {
        self.spans.iter().flat_map(|span| {
            span.text.graphemes(true).map(|text| Grapheme { text, width: width(text), style: span.style })
        })
    }

    fn of<'a>(graphemes: impl IntoIterator<Item = Grapheme<'a>>) -> Self {
        let mut line = Self::default();
        for grapheme in graphemes {
            line.push_clean(grapheme.text, grapheme.style);
        }
        line
    }
}

struct Grapheme<'a> {
    text: &'a str,
    width: usize,
    style: Style,
}

/// `None` if the row has one word only, after any indent.
fn last_word_start(row: &[Grapheme]) -> Option<usize> {
    let indent = row.iter().take_while(|held| held.text == " ").count();
    let last_space = row.iter().rposition(|held| held.text == " ")?;
    (last_space > indent).then_some(last_space + 1)
}

/// Text of several lines, wrapped.
pub fn paragraph(text: &str, style: Style, columns: usize) -> Vec<Line> {
    text.lines().flat_map(|line| Line::new(line, style).wrap(columns)).collect()
}

/// A line of a program's output, without its colours and as its last carriage return left it.
pub fn printed_line(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    uncut_text::without_escapes(text.trim_end().rsplit('\r').next().unwrap_or_default()).into_owned()
}

/// Puts `first` before the first row and `rest` before each other row.
pub fn prefixed(rows: Vec<Line>, first: &Line, rest: &Line) -> Vec<Line> {
    rows.into_iter().enumerate().map(|(index, row)| if index == 0 { first } else { rest }.clone().join(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_whole_where_they_fit() {
        let rows = Line::new("  one two three abcdefghijk", theme::PLAIN).wrap(9);
        assert_eq!(rows.iter().map(Line::text).collect::<Vec<_>>(), ["  one two", "three", "abcdefghi", "jk"]);
    }

    #[test]
    fn rows_fit_and_lose_nothing_and_hold_no_control() {
        let pieces = ["a", "word", " ", "  ", "漢字", "e\u{301}", "👩‍👩‍👧", "\x1b[2J", "\t", "\r\n", "\u{9b}", "\u{202e}"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (line, columns) = (Line::new(text, theme::PLAIN), random.usize(2..20));
            let joined = |rows: &[Line]| rows.iter().map(Line::text).collect::<String>();
            let (soft, hard) = (line.wrap(columns), line.wrap_anywhere(columns));
            assert!(!line.text().contains(char::is_control));
            assert!(soft.iter().chain(&hard).chain([&line.clone().clip(columns)]).all(|row| row.width() <= columns));
            assert_eq!(joined(&hard), line.text());
            assert_eq!(joined(&soft).replace(' ', ""), line.text().replace(' ', ""));
        }
    }
}
