//! Rules by their first two words, so that a long script is not compared with every rule.

use std::collections::HashMap;

use super::rule::Rule;

#[derive(Default)]
pub(super) struct Index<'a> {
    /// By the program's name, and the second word if the rule has one.
    by_words: HashMap<(&'a str, Option<&'a str>), Vec<&'a Rule>>,
    /// For each program, one of its rules that have a second word.
    longer: HashMap<&'a str, &'a Rule>,
    /// Any command could match these.
    pub globs: Vec<&'a Rule>,
}

impl<'a> Index<'a> {
    pub fn new(rules: impl Iterator<Item = &'a Rule>) -> Self {
        let mut index = Self::default();
        for rule in rules {
            index.globs.extend(rule.glob.as_ref().map(|_| rule));
            for program in rule.pattern.first().into_iter().flatten().map(|path| base_name(path)) {
                let Some(seconds) = rule.pattern.get(1) else {
                    index.by_words.entry((program, None)).or_default().push(rule);
                    continue;
                };
                index.longer.insert(program, rule);
                for second in seconds {
                    index.by_words.entry((program, Some(second))).or_default().push(rule);
                }
            }
        }
        index
    }

    /// The rules that could match a command whose second word is among `seconds`, or is not known yet.
    pub fn candidates(&self, program: &str, seconds: impl Iterator<Item = impl AsRef<str>>) -> Vec<&'a Rule> {
        let program = base_name(program);
        let listed = |second: Option<&str>| self.by_words.get(&(program, second)).cloned().unwrap_or_default();
        let mut rules = listed(None);
        rules.extend(&self.globs);
        rules.extend(self.longer.get(program));
        rules.extend(seconds.flat_map(|second| listed(Some(second.as_ref()))));
        rules
    }
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
