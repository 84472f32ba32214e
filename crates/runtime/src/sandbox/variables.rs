//! The variables that confined commands get on top of those that they inherit.

use std::ffi::{OsStr, OsString};

pub struct Variables<'a> {
    inherited: &'a [(OsString, OsString)],
    /// Of two with one name, the later wins.
    pub added: Vec<(OsString, OsString)>,
}

impl<'a> Variables<'a> {
    pub fn new(inherited: &'a [(OsString, OsString)]) -> Self {
        Self { inherited, added: Vec::new() }
    }

    /// An empty one counts as not set.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let (_, value) = self.inherited.iter().chain(&self.added).rfind(|(other, _)| other == name)?;
        Some(value.as_os_str()).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.added.push((name.into(), value.into()));
    }

    /// For a variable that holds a program's options.
    pub fn append(&mut self, name: &str, options: &str) {
        let words: Vec<_> = self.get(name).into_iter().chain([options.as_ref()]).collect();
        self.set(name, words.join(OsStr::new(" ")));
    }
}
