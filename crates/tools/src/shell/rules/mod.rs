//! Rules that allow, question or forbid commands by their first words.
//!
//! Doubt counts against a command both ways: `allow` needs proof that nothing else runs, and
//! `restrict` looks for anything that might be the rule's command.

mod allow;
mod index;
mod restrict;
mod rule;

use std::io;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use uncut_shell::syntax::Script;

pub(super) use restrict::Restriction;
pub use rule::{Rule, Verdict, matches_glob};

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

    /// Whether each of the script's commands only reads, or has a rule that spares it a question.
    pub(crate) fn spare_question(&self, script: &Script) -> bool {
        allow::needs_no_question(&self.list(), script)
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
