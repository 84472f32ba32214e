//! Makes text safe to print. Whatever a model, a file or a server wrote passes through here on its way to the user.

use std::borrow::Cow;

/// Unicode has a symbol for each ASCII control character, in order from here.
const CONTROL_PICTURES: u32 = 0x2400;

/// `text` with a visible sign for each character that could command the terminal, move its cursor or reorder a line.
/// Tabs and line breaks are kept, and `\r\n` becomes `\n`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(|character| sign_for(character).is_some()) {
        return text.into();
    }
    text.replace("\r\n", "\n").chars().map(|character| sign_for(character).unwrap_or(character)).collect()
}

/// Like [`printable`], with a space for each tab and line break, so that the text cannot forge a row of a table.
pub fn printable_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// `None` for a character that is safe as it is.
fn sign_for(character: char) -> Option<char> {
    match character {
        '\n' | '\t' => None,
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(character)),
        // The other controls, the line and paragraph separators, and those that change the direction of text.
        '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some(char::REPLACEMENT_CHARACTER),
        _ => None,
    }
}

/// Without colours and other escape sequences. Most text has none, and is spared the parser, which is slow for each byte.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().all(|byte| !byte.is_ascii_control() || matches!(byte, b'\n' | b'\r' | b'\t'));
    if is_plain { text.into() } else { anstream::adapter::strip_str(text).to_string().into() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SEPARATORS_AND_OVERRIDES: &str =
        "\u{2028}\u{2029}\u{202a}\u{202b}\u{202c}\u{202d}\u{202e}\u{2066}\u{2067}\u{2068}\u{2069}";

    fn acts_on_a_terminal(character: char) -> bool {
        (character.is_control() && !"\n\t".contains(character)) || SEPARATORS_AND_OVERRIDES.contains(character)
    }

    #[test]
    fn what_would_drive_the_terminal_is_shown() {
        assert_eq!(printable("a\x1b]0;title\x07\r\u{9b}2J\u{2028}\r\n\tжб"), "a␛]0;title␇␍\u{fffd}2J\u{fffd}\n\tжб");
        assert_eq!(printable_line("a\r\nb\tc\x1b"), "a b c␛");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn each_unsafe_character_is_replaced_and_no_other(text in "([\0-\u{a0}\u{2020}-\u{2070}]|\r\n|\\PC){0,40}") {
            let (given, shown) = (text.replace("\r\n", "\n"), printable(&text));
            prop_assert_eq!(shown.chars().count(), given.chars().count());
            for (before, after) in given.chars().zip(shown.chars()) {
                prop_assert!(!acts_on_a_terminal(after));
                prop_assert_eq!(before != after, acts_on_a_terminal(before));
            }
            prop_assert!(!printable_line(&text).contains(char::is_control));
        }
    }
}
