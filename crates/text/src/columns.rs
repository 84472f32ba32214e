//! Measures text in a terminal's columns.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Any number of accents fit in one column, so a width alone does not keep a text short.
const MAX_BYTES_PER_COLUMN: usize = 32;

/// The columns that one line of [`printable`](crate::printable) text takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(UnicodeWidthStr::width).sum() }
}

/// As much of the first line as fits in `columns`, followed by `…` if there is more.
pub fn first_line(text: &str, columns: usize) -> String {
    let bounded = &text[..text.floor_char_boundary(columns.saturating_mul(MAX_BYTES_PER_COLUMN))];
    let (mut start, mut used) = (String::new(), 0);
    for grapheme in bounded.lines().next().unwrap_or_default().graphemes(true) {
        used += width(grapheme);
        if used > columns {
            break;
        }
        start.push_str(grapheme);
    }
    if start.len() < text.trim_end().len() { start + "…" } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_line_is_cut_by_columns_and_between_whole_characters() {
        for (text, want) in [
            ("abcde\n", "abcde"),
            ("abcdef", "abcde…"),
            ("ab\r\ncd", "ab…"),
            ("漢字漢字", "漢字…"),
            ("abcde\u{301}", "abcde\u{301}"),
            ("abc👩‍👩‍👧d", "abc👩‍👩‍👧…"),
        ] {
            assert_eq!(first_line(text, 5), want);
        }
        assert!(first_line(&format!("e{}", "\u{301}".repeat(10_000)), 5).len() < 200);
    }
}
