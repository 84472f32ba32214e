//! Finding the JSON strings in what a script prints.

use std::borrow::Cow;

/// `text` with each string in it replaced by what `replacement` gives for it, if anything. Both include their quotes.
pub fn replace_strings(text: &str, mut replacement: impl FnMut(&str) -> Option<String>) -> Cow<'_, str> {
    let (mut replaced, mut copied, mut previous) = (String::new(), 0, None);
    for end in unescaped_quotes(text) {
        // Any quote may open a string, since a label in front of the JSON can hold an odd one.
        let Some(start) = previous.replace(end).filter(|&start| start >= copied) else { continue };
        if let Some(new) = replacement(&text[start..=end]) {
            replaced.extend([&text[copied..start], &new]);
            copied = end + 1;
        }
    }
    if copied == 0 { text.into() } else { (replaced + &text[copied..]).into() }
}

fn unescaped_quotes(text: &str) -> impl Iterator<Item = usize> {
    let mut escaped = false;
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        let is_quote = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        is_quote.then_some(at)
    })
}
