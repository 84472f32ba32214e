//! Short names for commands and prompts.

const MAX_LABEL_CHARS: usize = 200;

/// A command or prompt as a label: on one line, with no key, and marked if it goes on.
pub fn shorten(text: &str) -> String {
    // Cut short, a key could no longer be told.
    let text = uncut_text::secrets::mask_text(&text[..text.floor_char_boundary(64 * MAX_LABEL_CHARS)]);
    let mut characters = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let start: String = characters.by_ref().take(MAX_LABEL_CHARS).collect();
    format!("{}{}", start.trim_end(), if characters.any(|c| c != ' ') { "…" } else { "" })
}
