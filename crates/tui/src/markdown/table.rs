//! A table as columns, or as a list of records where columns would be too narrow to read.

use std::ops::Range;

use pulldown_cmark::{Alignment, Event, Tag, TagEnd};

use super::inline::Inline;
use crate::text::{Line, prefixed};
use crate::theme;

const GAP: &str = "  ";
/// No column is squeezed below this.
const MIN_COLUMN: usize = 12;

type Cell = Vec<Line>;

pub struct Table {
    alignments: Vec<Alignment>,
    /// The first is the head.
    rows: Vec<Vec<Cell>>,
    cell: Inline,
    cell_end: usize,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, rows: Vec::new(), cell: Inline::default(), cell_end: 0 }
    }

    pub fn event(&mut self, event: Event, range: Range<usize>, source: &str) {
        let is_head = self.rows.len() == 1;
        match (event, self.rows.last_mut()) {
            (Event::Start(Tag::TableHead | Tag::TableRow), _) => self.rows.push(Vec::new()),
            (Event::Start(Tag::TableCell), _) => {
                self.cell = Inline::new(if is_head { theme::BOLD } else { theme::PLAIN })
            }
            (Event::End(TagEnd::TableCell), Some(row)) => {
                row.push(self.cell.take());
                self.cell_end = range.end;
            }
            (Event::End(TagEnd::TableHead | TagEnd::TableRow), Some(row)) => {
                // The parser drops cells beyond the head's, as after a pipe within code.
                let extra = source.get(self.cell_end..range.end).unwrap_or_default().trim_end_matches(['|', ' ', '\n']);
                if let Some(last) = row.last_mut().filter(|_| !extra.is_empty()) {
                    last.push(Line::new(extra, theme::PLAIN));
                }
            }
            (event, _) => self.cell.event(event, &source[range]),
        }
    }

    pub fn render(&self, width: usize) -> Vec<Line> {
        let Some(widths) = self.widths(width) else { return self.records(width) };
        let rule = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join(GAP);
        let rows: Vec<_> = self.rows.iter().map(|row| self.row(row, &widths)).collect();
        let wraps = rows.iter().any(|row| row.len() > 1);
        let mut lines = Vec::new();
        for (index, row) in rows.into_iter().enumerate() {
            if wraps && index > 1 {
                lines.push(Line::default());
            }
            lines.extend(row);
            if index == 0 {
                lines.push(Line::new(&rule, theme::DIM));
            }
        }
        lines
    }

    /// Narrow columns keep their width, and the wide ones share the rest.
    fn widths(&self, width: usize) -> Option<Vec<usize>> {
        let widest = |column| self.rows.iter().filter_map(|row| row.get(column)).flatten().map(Line::width).max();
        let natural: Vec<_> = (0..self.alignments.len()).map(|column: usize| widest(column).unwrap_or(0)).collect();
        let room = width.checked_sub(GAP.len() * natural.len().saturating_sub(1))?;
        let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
        (MIN_COLUMN..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room).map(|cap| capped(cap).collect())
    }

    fn row(&self, cells: &[Cell], widths: &[usize]) -> Vec<Line> {
        let mut lines = vec![Line::default()];
        let mut start = 0;
        for ((cell, &width), alignment) in cells.iter().zip(widths).zip(&self.alignments) {
            for (index, part) in cell.iter().flat_map(|line| line.wrap(width)).enumerate() {
                let slack = width.saturating_sub(part.width());
                let column = match alignment {
                    Alignment::Right => start + slack,
                    Alignment::Center => start + slack / 2,
                    _ => start,
                };
                lines.resize(lines.len().max(index + 1), Line::default());
                let line = &mut lines[index];
                line.push(" ".repeat(column.saturating_sub(line.width())), theme::PLAIN);
                line.spans.extend(part.spans);
            }
            start += width + GAP.len();
        }
        lines
    }

    fn records(&self, width: usize) -> Vec<Line> {
        let Some((head, body)) = self.rows.split_first() else { return Vec::new() };
        if body.is_empty() {
            return head.iter().flatten().flat_map(|name| name.wrap(width)).collect();
        }
        let flat = |cell: &Cell| cell.iter().cloned().reduce(|all, line| all.with(" ", theme::PLAIN).join(line));
        let field = |(name, value): (&Cell, &Cell)| {
            let name = flat(name).map(|name| name.with(": ", theme::DIM)).unwrap_or_default();
            let rows = name.join(flat(value).unwrap_or_default()).wrap(width.saturating_sub(GAP.len()));
            prefixed(rows, &Line::default(), &Line::new(GAP, theme::PLAIN))
        };
        let records: Vec<Vec<_>> = body.iter().map(|row| head.iter().zip(row).flat_map(field).collect()).collect();
        records.join(&Line::default())
    }
}
