//! Decoding text, and making it safe and short enough to show. Nothing here performs I/O.

mod columns;
pub mod secrets;
mod terminal;

use std::borrow::Cow;

pub use columns::{first_line, width};
pub use terminal::{printable, printable_line};

/// The text in a file's bytes: UTF-8, or the encoding that a byte order mark names. The mark is left out.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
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
