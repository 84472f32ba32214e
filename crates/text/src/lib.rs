//! Decoding text, and making it safe and short enough to show. Nothing here performs I/O.

mod columns;
pub mod secrets;
mod terminal;

use std::borrow::Cow;
use std::io;

pub use columns::{first_line, width};
pub use terminal::{printable, printable_line, without_escapes};

/// The patterns of a longer `.gitignore` would take gigabytes to compile.
pub const MAX_IGNORE_FILE_BYTES: u64 = 256 << 10;

/// The text in a file's bytes: UTF-8, or the encoding that a byte order mark names. The mark is left out.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The same, for text that must not be garbled. The error names the first line that is not valid.
pub fn decode_exactly(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without its mark passes for UTF-8 with a NUL after each letter.
    let Some(at) = text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) else {
        return Ok(text);
    };
    let line = text[..at].matches('\n').count() + 1;
    Err(io::Error::new(io::ErrorKind::InvalidData, format!("line {line} is not valid UTF-8. Save it as UTF-8")))
}

/// `text` as a block of code in Markdown, which nothing in it can end.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_have_a_comma_between_thousands() {
        assert_eq!([0, 999, 1000, 1_002_003].map(count), ["0", "999", "1,000", "1,002,003"]);
    }
}
