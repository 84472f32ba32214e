//! Markdown, code and diffs as rows no wider than a given width.

mod blocks;
mod diff;
mod highlight;
mod inline;
mod table;
#[cfg(test)]
mod tests;
mod worker;

use self::blocks::Context;
pub use self::diff::diff;
use self::highlight::Highlighter;
pub use self::highlight::warm_up;
use crate::text::{Line, paragraph};
use crate::theme;

/// An open block up to this size is parsed at each line and frame. A longer one is parsed only as it doubles, and
/// meanwhile its end is shown as it was written, which keeps the time linear.
const MAX_LIVE_BYTES: usize = 16 << 10;

/// A message that is still arriving. Rows leave it once no later text can change them, and are printed for good.
#[derive(Default)]
pub struct Stream {
    /// What the parser must know of the text that has already left as rows.
    context: Context,
    open: String,
    /// The bytes of `open` that are whole lines.
    whole: usize,
    /// How many of those were not yet final at the last parse.
    unsettled: usize,
    after_return: bool,
}

impl Stream {
    pub fn push(&mut self, text: &str) {
        for character in text.chars() {
            // Markdown would take a lone carriage return for a line break.
            if self.after_return && character != '\n' {
                self.open.push('␍');
            }
            self.after_return = character == '\r';
            if character != '\r' {
                self.open.push(character);
            }
            if character == '\n' {
                self.whole = self.open.len();
            }
        }
    }

    /// The rows that have become final since the last call. The width may differ from call to call.
    pub fn take_settled(&mut self, width: usize) -> Vec<Line> {
        let next_parse_after = if self.unsettled > MAX_LIVE_BYTES { self.unsettled * 2 } else { self.unsettled };
        if self.whole <= next_parse_after {
            return Vec::new();
        }
        let (mut rows, restart) = blocks::render(&self.context, &self.open[..self.whole], width);
        rows.truncate(restart.as_ref().map_or(0, |restart| restart.rows));
        if let Some(restart) = restart {
            self.open.drain(..restart.bytes);
            self.whole -= restart.bytes;
            self.context = restart.context;
        }
        self.unsettled = self.whole;
        rows
    }

    /// How the rest looks so far. It is asked for at each frame, and only its last rows may be shown.
    pub fn pending(&self, width: usize) -> Vec<Line> {
        if self.open.len() > MAX_LIVE_BYTES {
            // The start moves in steps, so that the rows do not shift with each word.
            let start = (self.open.len() / MAX_LIVE_BYTES - 1) * MAX_LIVE_BYTES;
            return paragraph(&self.open[self.open.ceil_char_boundary(start)..], theme::PLAIN, width);
        }
        // Half a fence, a bullet or a table's rule would flash by as something else.
        let is_marks = self.open[self.whole..].chars().all(|character| " `~-*=#|:".contains(character));
        blocks::render(&self.context, if is_marks { &self.open[..self.whole] } else { &self.open }, width).0
    }

    /// Every row not yet taken.
    pub fn finish(self, width: usize) -> Vec<Line> {
        blocks::render(&self.context, &self.open, width).0
    }
}

/// Highlighted source, with every character kept. `language` is a name or an extension, such as `bash` or `js`.
pub fn code(source: &str, language: &str, width: usize) -> Vec<Line> {
    let mut highlighter = Highlighter::new(language);
    source.lines().flat_map(|line| highlighter.line(line).wrap_anywhere(width)).collect()
}
