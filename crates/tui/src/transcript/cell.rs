//! The shapes that cells share: a mark and a hanging indent, and a body that says how much it leaves out.

use uncut_text::count;

use crate::text::{Line, paragraph, prefixed};
use crate::theme::{DIM, PLAIN, Style};

/// The columns that a mark takes.
pub const INDENT: usize = 2;

pub fn marked(mark: &str, style: Style, rows: Vec<Line>) -> Vec<Line> {
    prefixed(rows, &Line::new(format!("{mark} "), style), &Line::new("  ", PLAIN))
}

pub fn indented(rows: Vec<Line>) -> Vec<Line> {
    marked(" ", PLAIN, rows)
}

pub fn quoted(rows: Vec<Line>) -> Vec<Line> {
    let bar = Line::new("│ ", DIM);
    prefixed(rows, &bar, &bar)
}

pub fn note(mark: &str, text: &str, style: Style, width: usize) -> Vec<Line> {
    marked(mark, style, paragraph(text.trim(), style, inside(width)))
}

pub fn inside(width: usize) -> usize {
    width.saturating_sub(INDENT).max(1)
}

pub fn left_out(lines: usize, which: &str) -> Line {
    let plural = if lines == 1 { "" } else { "s" };
    Line::new(format!("… {} {which} line{plural} · Ctrl-O", count(lines as u64)), DIM)
}

/// Renders about the first `most` lines and no more, however long the text is. Also says whether it left any out.
pub fn head(text: &str, most: usize, render: impl Fn(&str) -> Vec<Line>) -> (Vec<Line>, bool) {
    let whole_lines: usize = text.split_inclusive('\n').take(most).map(str::len).sum();
    let (start, rest) = text.split_at(text.floor_char_boundary(whole_lines.min(most.saturating_mul(200))));
    let mut rows = render(start);
    if !rest.is_empty() {
        rows.push(left_out(rest.lines().count(), "more"));
    }
    (rows, !rest.is_empty())
}
