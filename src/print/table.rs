//! Text in columns.

use uncut_text::printable;

/// A longer cell pushes the rest of its own row, and no other.
const MAX_WIDTH: usize = 100;

/// A heading that starts with `>` has its column aligned to the right. A row may end early.
pub fn lines(headings: &[&str], rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> Vec<String> {
    // Cells come from logs and servers, and a line break in one would forge a row.
    let one_line = |cell: &String| printable(cell).replace(['\n', '\t'], " ");
    let heading_row = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
    let rows = rows.into_iter().map(|row| row.as_ref().iter().map(one_line).collect());
    let rows: Vec<Vec<String>> = [heading_row].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
    let widths: Vec<_> = (0..headings.len()).map(|column| width(column).unwrap_or(0).min(MAX_WIDTH)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(headings).zip(&widths).map(|((cell, heading), &width)| {
            if heading.starts_with('>') { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn text(headings: &[&str], rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> String {
    lines(headings, rows).join("\n")
}
