//! Rules that allow, question or forbid commands by their first words.
//!
//! Doubt counts against a command both ways: `allow` needs proof that nothing else runs, and
//! `restrict` looks for anything that might be the rule's command.

mod allow;
mod restrict;

use std::io;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use uncut_shell::syntax::Script;

pub(super) use restrict::Restriction;

/// Ordered by strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Runs outside the sandbox, with no question.
    Allow,
    Prompt,
    Forbidden,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    /// For each of a command's first words, what it may be.
    pub pattern: Vec<Vec<String>>,
    pub verdict: Verdict,
    pub justification: Option<String>,
}

impl Rule {
    /// Whether `words` start with exactly the pattern.
    pub fn matches(&self, words: &[impl AsRef<str>]) -> bool {
        let fits = |(choices, word): (&Vec<String>, &str)| choices.iter().any(|choice| choice == word);
        (1..=words.len()).contains(&self.pattern.len())
            && self.pattern.iter().zip(words.iter().map(AsRef::as_ref)).all(fits)
    }

    fn allowing(prefix: &[String]) -> Self {
        let pattern = prefix.iter().map(|word| vec![word.clone()]).collect();
        Self { pattern, verdict: Verdict::Allow, justification: None }
    }

    fn describe(&self) -> String {
        let words: Vec<_> = self.pattern.iter().map(|choices| choices.join("|")).collect();
        let why = self.justification.as_ref().map(|why| format!(": {}", why.trim_end_matches('.')));
        format!("`{}`{}", words.join(" "), why.unwrap_or_default())
    }
}

type Save = dyn Fn(&[String]) -> io::Result<()> + Send + Sync;

pub struct Rules {
    list: RwLock<Vec<Rule>>,
    save: Box<Save>,
}

impl Default for Rules {
    fn default() -> Self {
        Self::new(Vec::new(), |_| Ok(()))
    }
}

impl Rules {
    /// `save` keeps a prefix that the user allows for later sessions.
    pub fn new(list: Vec<Rule>, save: impl Fn(&[String]) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self { list: RwLock::new(list), save: Box::new(save) }
    }

    /// The strictest `prompt` or `forbidden` rule that any part of the script meets.
    pub(crate) fn restriction(&self, source: &str, script: &Script) -> Option<Restriction> {
        restrict::strictest(&self.list(), source, script)
    }

    /// Whether `allow` rules cover all that the script does.
    pub(crate) fn allow(&self, script: &Script) -> bool {
        allow::uncovered(&self.list(), script).is_some_and(|commands| commands.is_empty())
    }

    /// A prefix that would get the script allowed: the model's suggestion if it will do, else the whole command.
    pub(crate) fn prefix_to_offer(&self, script: &Script, suggested: Option<Vec<String>>) -> Option<Vec<String>> {
        let commands = allow::uncovered(&self.list(), script)?;
        let whole = commands.first()?.iter().map(|&word| word.to_owned()).collect();
        suggested.into_iter().chain([whole]).find(|prefix| {
            let rule = Rule::allowing(prefix);
            commands.iter().all(|words| rule.matches(words)) && allow::is_fit_to_save(prefix)
        })
    }

    /// The prefix is allowed for this session even if it cannot be saved.
    pub(super) fn allow_always(&self, prefix: &[String]) -> io::Result<()> {
        self.list.write().unwrap_or_else(PoisonError::into_inner).push(Rule::allowing(prefix));
        (self.save)(prefix)
    }

    fn list(&self) -> RwLockReadGuard<'_, Vec<Rule>> {
        self.list.read().unwrap_or_else(PoisonError::into_inner)
    }
}
