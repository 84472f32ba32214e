//! One rule: the first words of a command, and what happens to a command that has them.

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

    pub(super) fn allowing(prefix: &[String]) -> Self {
        let pattern = prefix.iter().map(|word| vec![word.clone()]).collect();
        Self { pattern, verdict: Verdict::Allow, justification: None }
    }

    pub(super) fn describe(&self) -> String {
        let words: Vec<_> = self.pattern.iter().map(|choices| choices.join("|")).collect();
        let why = self.justification.as_ref().map(|why| format!(": {}", why.trim_end_matches('.')));
        format!("`{}`{}", words.join(" "), why.unwrap_or_default())
    }
}
