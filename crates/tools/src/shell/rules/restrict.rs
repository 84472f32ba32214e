//! Finds the `prompt` and `forbidden` rules that a script meets, through wrappers and nested shells.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use uncut_shell::programs::{self, MAX_WRAPPERS, Role};
use uncut_shell::syntax::{self, Body, Form, Script, Word};

use super::index::{Index, base_name};
use super::rule::{Rule, Verdict};

/// These take commands from their input or from a string, in ways that are not modelled.
const RUNS_TEXT: &[&str] = &[".", "alias", "flock", "parallel", "script", "source", "su", "trap", "watch"];
/// The grammar reads these as arguments when they follow `time` or `coproc`.
const KEYWORDS: &[&str] = &["!", "{", "do", "elif", "else", "if", "then", "until", "while"];

/// Each holds the reason.
#[derive(Debug, PartialEq)]
pub enum Restriction {
    Ask(String),
    Forbid(String),
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Match {
    No,
    /// It depends on something that is known only when the command runs.
    Maybe,
    Yes,
}

pub fn strictest(rules: &[Rule], source: &str, script: &Script) -> Option<Restriction> {
    let rules: Vec<_> = rules.iter().filter(|rule| rule.verdict >= Verdict::Prompt).collect();
    if rules.is_empty() {
        return None;
    }
    let mut search = Search { index: Index::new(rules.iter().copied()), rules, found: None, unreadable: false };
    search.script(script, 0);
    if search.unreadable {
        search.words_in(&source.replace("\\\n", "").replace(['\'', '"', '\\'], ""));
    }
    let (rule, found) = search.found?;
    let described = rule.describe();
    match (found, rule.verdict) {
        (Match::No, _) => None,
        (Match::Maybe, _) => Some(Restriction::Ask(format!(
            "its text does not show that it avoids the rule on {described} (one written without variables may)"
        ))),
        (Match::Yes, Verdict::Forbidden) => Some(Restriction::Forbid(format!("A rule forbids {described}."))),
        (Match::Yes, _) => Some(Restriction::Ask(format!("a rule asks about {described}"))),
    }
}

struct Search<'a> {
    rules: Vec<&'a Rule>,
    index: Index<'a>,
    /// The surest match so far, and among those the strictest.
    found: Option<(&'a Rule, Match)>,
    /// Some of the text may run in a way that the tree does not show.
    unreadable: bool,
}

impl<'a> Search<'a> {
    fn script(&mut self, script: &Script, wrappers: usize) {
        self.unreadable |= !script.understood;
        for stage in script.stages() {
            if let Body::Simple(command) = &stage.body {
                self.command(&command.words, false, wrappers);
            }
        }
    }

    /// `open` means that more arguments are added when it runs, as by `xargs`.
    fn command(&mut self, words: &[Word], open: bool, wrappers: usize) {
        let Some((first, arguments)) = words.split_first() else { return };
        let Some(program) = program_name(first).filter(|_| wrappers <= MAX_WRAPPERS) else {
            return self.could_be_anything();
        };
        let seconds: BTreeSet<_> = arguments.iter().filter_map(Word::literal).collect();
        for rule in self.index.candidates(program, seconds.into_iter()) {
            match rule.pattern.get(1..) {
                Some(pattern) => self.note(rule, match_arguments(pattern, arguments, open)),
                None => self.note(rule, match_glob(rule, program, arguments, open)),
            }
        }
        let is_computed = || open || arguments.iter().any(|word| word.form == Form::Computed);
        if let Some(script) = syntax::wrapped_script(words) {
            self.script(&script, wrappers + 1);
            // Its further arguments may be what it runs, and `xargs -I` rewrites it.
            self.unreadable |= open;
        } else if syntax::is_shell(program) {
            self.unreadable = true;
            let takes_script = |word: &Word| word.text.starts_with('-') && word.text.contains('c');
            if arguments.iter().any(takes_script) && is_computed() {
                self.could_be_anything();
            }
        } else if program == "eval" && is_computed() {
            self.could_be_anything();
        } else if program == "eval" {
            let joined = arguments.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
            self.script(&syntax::parse(&joined), wrappers + 1);
        } else if KEYWORDS.contains(&program) {
            self.command(arguments, open, wrappers + 1);
        } else if let Role::Runs { commands, .. } = programs::role(program, arguments) {
            // `env -S` splits a string into a command.
            let splits =
                |word: &Word| word.text.starts_with("--s") || (word.text.starts_with('-') && word.text.contains('S'));
            self.unreadable |= open || program == "xargs" || (program == "env" && arguments.iter().any(splits));
            for command in commands {
                self.command(command, open || program == "xargs", wrappers + 1);
            }
        } else {
            self.unreadable |= RUNS_TEXT.contains(&program);
        }
    }

    fn could_be_anything(&mut self) {
        if let Some(rule) = self.rules.last() {
            self.note(rule, Match::Maybe);
        }
    }

    /// Notes each rule all of whose words are somewhere in `text`.
    fn words_in(&mut self, text: &str) {
        let words: BTreeSet<_> =
            self.rules.iter().flat_map(|rule| rule.pattern.iter().flatten()).map(|word| base_name(word)).collect();
        let words = Vec::from_iter(words);
        let Ok(searcher) = AhoCorasick::new(&words) else { return self.could_be_anything() };
        let present: HashSet<_> = searcher.find_overlapping_iter(text).map(|found| words[found.pattern()]).collect();
        for rule in self.rules.clone() {
            let mut in_glob = rule.glob.iter().flat_map(|glob| glob.split(['*', ' ']));
            let has_pattern =
                rule.pattern.iter().all(|choices| choices.iter().any(|word| present.contains(base_name(word))));
            if has_pattern && in_glob.all(|part| text.contains(part)) {
                self.note(rule, Match::Maybe);
            }
        }
    }

    fn note(&mut self, rule: &'a Rule, found: Match) {
        if self.found.is_none_or(|(other, earlier)| (found, rule.verdict) > (earlier, other.verdict)) {
            self.found = Some((rule, found));
        }
    }
}

fn match_glob(rule: &Rule, program: &str, arguments: &[Word], open: bool) -> Match {
    let texts = arguments.iter().map(|word| word.literal().unwrap_or(&word.text));
    if rule.matches(&[program].into_iter().chain(texts).collect::<Vec<_>>()) {
        return Match::Yes;
    }
    let names_program = rule.glob.as_ref().is_some_and(|glob| glob.split([' ', '*']).next() == Some(program));
    let is_uncertain = open || arguments.iter().any(|word| word.form == Form::Computed);
    if names_program && is_uncertain { Match::Maybe } else { Match::No }
}

/// Options, each with a possible value, may stand between the pattern's words: `git -C x push` is `git push`.
fn match_arguments(pattern: &[Vec<String>], arguments: &[Word], open: bool) -> Match {
    // Each way to have read the arguments so far: the words matched, and whether an option's value may come next.
    let mut states = vec![(0, false)];
    let mut best = Match::No;
    for word in arguments {
        let mut next = Vec::new();
        for (matched, after_option) in states {
            let Some(choices) = pattern.get(matched) else { return Match::Yes };
            match word.literal() {
                Some(text) if choices.iter().any(|choice| choice == text) => next.push((matched + 1, false)),
                None if !after_option || word.form == Form::Computed => best = Match::Maybe,
                _ => {}
            }
            if word.text.starts_with('-') {
                next.push((matched, !word.text.contains('=')));
            } else if after_option {
                next.push((matched, false));
            }
        }
        next.sort_unstable();
        next.dedup();
        states = next;
        if states.is_empty() {
            break;
        }
    }
    match states.iter().map(|(matched, _)| *matched).max() {
        Some(matched) if matched == pattern.len() => Match::Yes,
        Some(_) if open => Match::Maybe,
        _ => best,
    }
}

/// The program's name, if it is certain. Its folder need not be, as in `~/bin/x` and `"$HOME/bin/x"`.
fn program_name(word: &Word) -> Option<&str> {
    let path = match word.form {
        Form::Literal => return word.program(),
        Form::Pattern => word.text.strip_prefix('~').filter(|path| !path.contains(['*', '?', '[', '{']))?,
        Form::Computed => word.text.strip_prefix('"')?.strip_suffix('"').filter(|path| !path.contains(['"', '@']))?,
    };
    let (_, name) = path.rsplit_once('/')?;
    name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)).then_some(name)
}
