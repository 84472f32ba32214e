//! One rule: the first words of a command, and what happens to a command that has them.

/// Ordered by strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Runs outside the sandbox, with no question.
    Allow,
    /// Runs inside the sandbox, with no question.
    Sandboxed,
    Prompt,
    Forbidden,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    /// For each of a command's first words, what it may be.
    pub pattern: Vec<Vec<String>>,
    /// In place of a pattern: all of a command's words, with one space between them. `*` stands for any text.
    pub glob: Option<String>,
    pub verdict: Verdict,
    pub justification: Option<String>,
}

impl Rule {
    /// Whether `words` start with exactly the pattern, or are what the glob describes.
    pub fn matches(&self, words: &[impl AsRef<str>]) -> bool {
        if let Some(glob) = &self.glob {
            return matches_glob(glob, &words.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" "));
        }
        let fits = |(choices, word): (&Vec<String>, &str)| choices.iter().any(|choice| choice == word);
        (1..=words.len()).contains(&self.pattern.len())
            && self.pattern.iter().zip(words.iter().map(AsRef::as_ref)).all(fits)
    }

    pub(super) fn allowing(prefix: &[String]) -> Self {
        let pattern = prefix.iter().map(|word| vec![word.clone()]).collect();
        Self { pattern, glob: None, verdict: Verdict::Allow, justification: None }
    }

    pub(super) fn describe(&self) -> String {
        let words: Vec<_> = self.pattern.iter().map(|choices| choices.join("|")).collect();
        let why = self.justification.as_ref().map(|why| format!(": {}", why.trim_end_matches('.')));
        format!("`{}`{}", self.glob.clone().unwrap_or_else(|| words.join(" ")), why.unwrap_or_default())
    }
}

/// A glob that ends in ` *` also matches the command with nothing more.
pub fn matches_glob(glob: &str, command: &str) -> bool {
    let matches = |glob| wildmatch::WildMatchPattern::<'*', '\0'>::new(glob).matches(command);
    matches(glob) || glob.strip_suffix(" *").is_some_and(matches)
}
