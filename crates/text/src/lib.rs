//! Decoding text, and making it safe and short enough to show. Nothing here performs I/O.

use std::borrow::Cow;

/// The text in a file's bytes: UTF-8, or the encoding that a byte order mark names. The mark is left out.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// `text` with control characters, and those that reorder a line, made visible.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    text.replace("\r\n", "\n")
        .chars()
        .map(|c| if acts(c) { c.escape_default().collect() } else { c.to_string() })
        .collect()
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// The start of the first line, marked if there is more.
pub fn first_line(text: &str, columns: usize) -> String {
    let start: String = text.chars().take_while(|&c| c != '\n').take(columns).collect();
    if start.len() < text.trim_end().len() { start + "…" } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_drive_the_terminal() {
        assert_eq!(printable("a\x1b]0;title\x07\r\u{9b}2J\r\nжб"), "a\\u{1b}]0;title\\u{7}\\r\\u{9b}2J\nжб");
    }

    #[test]
    fn counts_have_a_comma_between_thousands() {
        assert_eq!([0, 999, 1000, 1_002_003].map(count), ["0", "999", "1,000", "1,002,003"]);
    }
}
