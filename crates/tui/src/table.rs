//! Rows of cells in columns, or one under another where the columns do not fit.

use crate::text::{self, Line, prefixed};
use crate::theme::{DIM, PLAIN};

const GAP: usize = 2;
const NARROWEST_LAST_COLUMN: usize = 16;

pub fn rows(table: &[Vec<String>], width: usize) -> Vec<Line> {
    let columns = table.iter().map(Vec::len).max().unwrap_or(0);
    // A row's last cell may run on, so it widens no column.
    let widest =
        |column: usize| table.iter().filter(|row| column + 1 < row.len()).map(|row| cell_width(&row[column])).max();
    let widths: Vec<usize> = (0..columns).filter_map(widest).collect();
    let last_cells = table.iter().filter(|row| row.len() == columns).filter_map(|row| row.last());
    let last_width = last_cells.map(|cell| cell_width(cell)).max().unwrap_or(0).min(NARROWEST_LAST_COLUMN);
    let fits = widths.iter().sum::<usize>() + widths.len() * GAP + last_width <= width;
    table.iter().flat_map(|row| if fits { in_columns(row, &widths, width) } else { stacked(row, width) }).collect()
}

/// Numbers are aligned to the right, and the last cell wraps within its column.
fn in_columns(row: &[String], widths: &[usize], width: usize) -> Vec<Line> {
    let Some((last, leading)) = row.split_last() else { return vec![Line::default()] };
    let mut start = Line::default();
    for (cell, column_width) in leading.iter().zip(widths) {
        let spare = column_width - cell_width(cell);
        let is_number = cell.chars().all(|c| c.is_ascii_digit() || c == ',');
        let before = if is_number { spare } else { 0 };
        start.push(" ".repeat(before), PLAIN);
        start.push(cell, PLAIN);
        start.push(" ".repeat(spare - before + GAP), PLAIN);
    }
    // The line break gives an empty cell a row.
    let last = text::paragraph(&format!("{last}\n"), PLAIN, width.saturating_sub(start.width()));
    prefixed(last, &start, &Line::new(" ".repeat(start.width()), PLAIN))
}

/// The first cell, with the others indented below it.
fn stacked(row: &[String], width: usize) -> Vec<Line> {
    let Some((first, rest)) = row.split_first() else { return vec![Line::default()] };
    let rest = text::paragraph(&rest.join("  "), DIM, width.saturating_sub(GAP));
    let indent = Line::new("  ", PLAIN);
    [text::paragraph(first, PLAIN, width), prefixed(rest, &indent, &indent)].concat()
}

fn cell_width(cell: &str) -> usize {
    Line::new(cell, PLAIN).width()
}
