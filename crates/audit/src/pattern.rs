//! The regular expressions that find marks in a log's text.

use regex::Regex;

#[expect(clippy::expect_used, reason = "the patterns are fixed at build time, and tests use each")]
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
