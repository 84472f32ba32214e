//! Text in columns.

use uncut_text::{printable_line, width};

/// A longer cell pushes the rest of its own row, and no other.
const MAX_WIDTH: usize = 100;

/// A heading that starts with `>` has its column aligned to the right. A row may end early.
pub fn lines(headings: &[&str], rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> Vec<String> {
    let mut table: Vec<Vec<String>> =
        vec![headings.iter().map(|heading| heading.trim_start_matches('>').into()).collect()];
    for row in rows {
        // Cells come from logs and servers, and a line break in one would forge a row.
        table.push(row.as_ref().iter().map(|cell| printable_line(cell)).collect());
    }
    let widest = |column: usize| table.iter().filter_map(|row| row.get(column)).map(|cell| width(cell)).max();
    let widths: Vec<_> = (0..headings.len()).map(|column| widest(column).unwrap_or(0).min(MAX_WIDTH)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(headings).zip(&widths).map(|((cell, heading), column_width)| {
            let padding = " ".repeat(column_width.saturating_sub(width(cell)));
            if heading.starts_with('>') { format!("{padding}{cell}") } else { format!("{cell}{padding}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    table.iter().map(line).collect()
}

pub fn text(headings: &[&str], rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> String {
    lines(headings, rows).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_under_wide_and_combining_characters() {
        let rows = [["漢字", "1"], ["e\u{301}", "22"]].map(|row| row.map(String::from));
        assert_eq!(lines(&["a", ">n"], rows), ["a      n", "漢字   1", "e\u{301}     22"]);
    }
}
