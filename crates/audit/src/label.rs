//! Short names for commands and prompts, and patterns to find text with.

use regex::Regex;

const MAX_LABEL_CHARS: usize = 200;

/// A command or prompt as a label: on one line, with no key, and marked if it goes on.
pub fn shorten(text: &str) -> String {
    // Cut short, a key could no longer be told.
    let text = uncut_text::secrets::mask_text(&text[..text.floor_char_boundary(64 * MAX_LABEL_CHARS)]);
    let mut characters = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let start: String = characters.by_ref().take(MAX_LABEL_CHARS).collect();
    format!("{}{}", start.trim_end(), if characters.any(|c| c != ' ') { "…" } else { "" })
}

#[expect(clippy::expect_used, reason = "the patterns are fixed at build time, and tests use each")]
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
