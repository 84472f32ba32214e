//! Tells a program's options from its operands.

use crate::syntax::Word;

/// Which options take a value: short ones by letter, long ones by name.
#[derive(Clone, Copy, Default)]
pub struct Valued(pub &'static str, pub &'static [&'static str]);

pub const HEAD_OR_TAIL: Valued = Valued("cn", &["bytes", "lines"]);
pub const GREP: Valued = Valued("efmABCdD", &["regexp", "file", "max-count", "include", "exclude", "exclude-dir"]);
pub const RIPGREP: Valued = Valued("efgmrtABCEMTjd", &["regexp", "file", "glob", "type", "max-count", "color"]);
pub const SED: Valued = Valued("efl", &["expression", "file"]);
pub const AWK: Valued = Valued("fvF", &["file", "assign", "field-separator"]);
pub const SORT: Valued = Valued("kotST", &["key", "output", "field-separator"]);
pub const UNIQ: Valued = Valued("fsw", &[]);
pub const GIT: Valued = Valued("Cc", &["git-dir", "work-tree", "namespace"]);
pub const TIMEOUT: Valued = Valued("ks", &["kill-after", "signal"]);
pub const XARGS: Valued = Valued("adEILnPs", &["arg-file", "delimiter", "max-args", "max-procs"]);

#[derive(Default)]
pub struct Options<'a> {
    /// Each option's letter or name, without dashes, and its value.
    given: Vec<(&'a str, Option<&'a str>)>,
    pub operands: Vec<&'a Word>,
}

impl<'a> Options<'a> {
    /// Reads options wherever they stand.
    pub fn parse(mut words: &'a [Word], valued: Valued) -> Self {
        let mut options = Self::default();
        while let Some((word, rest)) = words.split_first() {
            if word.text == "--" {
                options.operands.extend(rest);
                break;
            }
            words = options.take(word, rest, valued).unwrap_or_else(|| {
                options.operands.push(word);
                rest
            });
        }
        options
    }

    /// Reads options up to the first operand, as a program that runs another does, and returns the rest.
    pub fn leading(mut words: &'a [Word], valued: Valued) -> (Self, &'a [Word]) {
        let mut options = Self::default();
        while let Some(rest) = words.split_first().and_then(|(word, rest)| options.take(word, rest, valued)) {
            words = rest;
        }
        (options, words)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.given.iter().map(|(name, _)| *name)
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.names().any(|name| names.contains(&name))
    }

    pub fn values(&self, names: &[&str]) -> Vec<&'a str> {
        self.given.iter().filter(|(name, _)| names.contains(name)).filter_map(|(_, value)| *value).collect()
    }

    /// Removes and returns the scripts or patterns, which are the first operand unless an option gives them.
    pub fn take_scripts(&mut self, inline: &[&str], from_file: &[&str]) -> Vec<&'a str> {
        if self.has(inline) || self.has(from_file) || self.operands.is_empty() {
            self.values(inline)
        } else {
            vec![&self.operands.remove(0).text]
        }
    }

    /// Records `word` if it is an option, and returns the words after it and its value.
    fn take(&mut self, word: &'a Word, rest: &'a [Word], Valued(letters, names): Valued) -> Option<&'a [Word]> {
        let text = word.text.strip_prefix('-').filter(|text| !text.is_empty())?;
        let mut needs_value = None;
        if let Some(long) = text.strip_prefix('-') {
            match long.split_once('=') {
                Some((name, value)) => self.given.push((name, Some(value))),
                None if names.contains(&long) => needs_value = Some(long),
                None => self.given.push((long, None)),
            }
        } else {
            for (at, letter) in text.char_indices() {
                let (name, value) = text[at..].split_at(letter.len_utf8());
                if !letters.contains(letter) {
                    self.given.push((name, None));
                } else if value.is_empty() {
                    needs_value = Some(name);
                } else {
                    self.given.push((name, Some(value)));
                    break;
                }
            }
        }
        let Some(name) = needs_value else { return Some(rest) };
        self.given.push((name, rest.first().map(|value| value.text.as_str())));
        Some(rest.get(1..).unwrap_or_default())
    }
}
