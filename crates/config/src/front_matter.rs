//! The fields between `---` lines at the top of a Markdown file.
//!
//! They look like YAML, but a YAML parser would refuse `description: Use when: …` and tabs, and would cut
//! `Fixes #12` short. People write all three.

use std::collections::BTreeMap;

const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, Default)]
pub struct FrontMatter<'a> {
    /// What follows each key's colon, then the lines below it.
    fields: BTreeMap<String, Vec<&'a str>>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it has no front matter. Start it with a `---` line, the fields, and another `---` line")]
    Missing,
    #[error("its front matter never ends. Put a `---` line after the fields")]
    Unclosed,
    #[error("its front matter is longer than the limit of {} KiB. Move text into the body", MAX_BYTES >> 10)]
    TooLong,
}

impl<'a> FrontMatter<'a> {
    /// A file's fields, and the text after them.
    pub fn split(text: &'a str) -> Result<(Self, &'a str), Error> {
        let is_fence = |line: &str| line.starts_with("---") && line.trim_end().bytes().all(|byte| byte == b'-');
        let mut lines = text.trim_start().split_inclusive(['\n', '\r']);
        let mut rest = text.trim_start();
        rest = &rest[lines.next().filter(|line| is_fence(line)).ok_or(Error::Missing)?.len()..];
        let mut length = 0;
        for line in lines {
            if is_fence(line) || line.trim_end() == "..." {
                let body = rest[length + line.len()..].trim_start_matches(['\r', '\n']);
                return Ok((Self::parse(&rest[..length]), body));
            }
            length += line.len();
            if length > MAX_BYTES {
                return Err(Error::TooLong);
            }
        }
        Err(Error::Unclosed)
    }

    /// Fields with no fences around them.
    pub fn parse(text: &'a str) -> Self {
        Self::from_lines(text.lines().flat_map(|line| line.split('\r')))
    }

    fn from_lines(lines: impl Iterator<Item = &'a str>) -> Self {
        let (mut entries, mut margin) = (Vec::<(String, Vec<&str>)>::new(), usize::MAX);
        let mut is_in_quotes = false;
        for line in lines {
            let content = line.trim_start();
            let indent = line.len() - content.len();
            match key_of(content).filter(|_| indent <= margin && !is_in_quotes) {
                Some((key, value)) => {
                    (margin, is_in_quotes) = (indent, opens_quote(value));
                    entries.push((key, vec![value]));
                }
                None if content.starts_with('#') && indent <= margin => {}
                None => {
                    is_in_quotes &= !line.contains('"');
                    if let Some((_, value)) = entries.last_mut() {
                        value.push(line);
                    }
                }
            }
        }
        Self { fields: entries.into_iter().collect() }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// `None` if the field is missing or empty. Only a `|` block keeps its line breaks.
    pub fn string(&self, key: &str) -> Option<String> {
        let (first, below) = self.fields.get(key)?.split_first()?;
        let marker = without_comment(first);
        let is_block = marker.starts_with(['|', '>']) && marker[1..].chars().all(|c| "+-123456789".contains(c));
        let below = below.iter().map(|line| line.trim());
        let text = match is_block {
            true if marker.starts_with('|') => below.collect::<Vec<_>>().join("\n"),
            true => fold(below),
            false => scalar(&fold([if marker.is_empty() { "" } else { first.trim() }].into_iter().chain(below))),
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Reads `a, b`, `[a, b]` and `- a` lines. `None` if the field is missing.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let lines = self.fields.get(key)?.iter().map(|line| without_comment(line));
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        let items: Vec<_> = if lines.first().is_some_and(|line| line.starts_with('-')) {
            lines.iter().map(|line| scalar(line.strip_prefix('-').unwrap_or(line).trim())).collect()
        } else {
            let text = lines.join(" ");
            let inner = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(&text);
            split_at_commas(inner).map(|item| scalar(item.trim())).collect()
        };
        Some(items.into_iter().filter(|item| !item.is_empty()).collect())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.string(key)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// The fields that are indented below `key`.
    pub fn section(&self, key: &str) -> Self {
        Self::from_lines(self.fields.get(key).into_iter().flatten().skip(1).copied())
    }
}

/// The key in lower case, and what follows its colon.
fn key_of(line: &str) -> Option<(String, &str)> {
    let (key, value) = line.split_once([':', '：']).filter(|(_, value)| !value.starts_with("//"))?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word = key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_word.then(|| (key.to_lowercase(), value))
}

/// Whether this line begins a double-quoted value and does not end it.
fn opens_quote(value: &str) -> bool {
    value.trim_start().strip_prefix('"').is_some_and(|rest| !rest.contains('"'))
}

fn fold<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A comment's `#` stands alone, unlike those of `C#` and `#12`.
fn without_comment(line: &str) -> &str {
    let line = line.trim();
    let stands_alone = |at: usize| (at == 0 || line[..at].ends_with([' ', '\t'])) && line[at..].starts_with("# ");
    line.match_indices('#').find(|(at, _)| stands_alone(*at)).map_or(line, |(at, _)| line[..at].trim_end())
}

fn scalar(text: &str) -> String {
    let unquote = |text: &str| {
        let between = |open: char, close: char| text.strip_prefix(open)?.strip_suffix(close).map(str::to_owned);
        (between('"', '"').map(|inner| serde_json::from_str(text).unwrap_or(inner)))
            .or_else(|| between('\'', '\'').map(|inner| inner.replace("''", "'")))
            .or_else(|| between('“', '”'))
    };
    let bare = without_comment(text);
    unquote(text).or_else(|| unquote(bare)).unwrap_or_else(|| bare.to_owned())
}

/// Commas in brackets or quotes belong to the item, as in `Bash(git add, git commit)`.
fn split_at_commas(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted) = (0_usize, false);
    text.split(move |c| {
        match c {
            '"' => quoted = !quoted,
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0 && !quoted
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_read_as_it_was_meant_with_any_line_ending() {
        for (written, meant) in [
            ("about: Use when: it fails", "Use when: it fails"),
            ("about:tight", "tight"),
            ("About :\tC# and #12 # a comment", "C# and #12"),
            ("about: [beta] `x` & *y*", "[beta] `x` & *y*"),
            ("about: \"a # b \\\"c\\\" \\u00e9\"", "a # b \"c\" é"),
            ("about: \"say \"hi\" twice\" # a comment", "say \"hi\" twice"),
            ("about: \"PDF\" files", "\"PDF\" files"),
            ("about: 'it''s'", "it's"),
            ("about: \"one\nNote: two\"", "one Note: two"),
            ("about: >-\n  one\n\n  two: 2", "one two: 2"),
            ("about: | # a comment\n\t# one\n\t---\n\ttwo\n", "# one\n---\ntwo"),
            ("about:\n  one\n  two", "one two"),
            ("about: one\nsee also: two\nhttps://example.com\n# a comment", "one see also: two https://example.com"),
            ("about：说明", "说明"),
            ("about: mine\nmetadata:\n  about: not mine", "mine"),
        ] {
            for ending in ["\n", "\r\n", "\r"] {
                let file = format!("\n--- \n{written}\nname: n\n---\n\nbody").replace('\n', ending);
                let (fields, body) = FrontMatter::split(&file).unwrap();
                assert_eq!(fields.string("about").as_deref(), Some(meant), "{file:?}");
                assert_eq!((fields.string("name").as_deref(), body), (Some("n"), "body"), "{file:?}");
            }
        }
    }

    #[test]
    fn a_list_has_three_forms() {
        for written in
            ["a, B(c, d)", "[a, \"B(c, d)\",] # a comment", "[\n  'a',\n  B(c, d)\n]", "\n- a # first\n  - B(c, d)"]
        {
            assert_eq!(FrontMatter::parse(&format!("tools: {written}")).list("tools").unwrap(), ["a", "B(c, d)"]);
        }
        let fields = FrontMatter::parse("none: []");
        assert_eq!((fields.list("none"), fields.list("other")), (Some(Vec::new()), None));
    }

    #[test]
    fn both_fences_are_needed() {
        assert_eq!(FrontMatter::split("# Title\n---\na: b\n---").unwrap_err(), Error::Missing);
        assert_eq!(FrontMatter::split("---\na: b").unwrap_err(), Error::Unclosed);
    }

    #[test]
    fn no_text_below_a_field_changes_the_fields_before_it_or_the_body() {
        let pieces =
            ["a", ":", "：", " ", "\t", "\n", "\r", "\"", "'", "#", "# ", "|", ">", "[", ")", ",", "é", "\\", "- "];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let noise: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let file = format!("---\nname: n\na:{noise}\n---\nbody");
            let (fields, body) = FrontMatter::split(&file).unwrap();
            assert_eq!((fields.string("name").as_deref(), body), (Some("n"), "body"), "{file:?}");
            assert!(fields.string("a").is_none_or(|text| text == text.trim()), "{file:?}");
            assert!(fields.list("a").unwrap().iter().all(|item| !item.is_empty()), "{file:?}");
        }
    }
}
