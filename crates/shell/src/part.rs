//! One piece of a command's output: some lines of a file, of a diff or of a program's log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::window::Window;

#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub source: Source,
    /// The file as the command spells it, or else the program that made the text. Empty for a heredoc.
    pub name: String,
    /// The text whose lines `window` counts.
    pub text: TextId,
    pub window: Window,
    /// Each line starts with its number.
    pub numbered: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    File {
        /// `None` if the name is a pattern, or if the folder cannot be known.
        path: Option<PathBuf>,
        /// The full pattern, if the name is one.
        pattern: Option<PathBuf>,
    },
    /// A diff, or files that are only chosen when the command runs.
    OtherDocument,
    /// Whatever else a program prints.
    Log,
}

/// Equal for two commands that print lines of the same file, or of the same command's output.
///
/// `cat f` and `sed -n 5p f` print from one text. `sort f` makes another, since its fifth line is not the file's.
/// The value can differ between builds, so do not store it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextId(u64);

impl TextId {
    pub fn of(origin: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        origin.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Part {
    pub fn whole(source: Source, name: &str, text: TextId) -> Self {
        Self { source, name: name.into(), text, window: Window::ALL, numbered: false }
    }

    /// The file or pattern whose lines it has as they are, unlike those that `cut` or `jq` prints.
    pub fn verbatim_source(&self) -> Option<&Path> {
        let Source::File { path, pattern } = &self.source else { return None };
        path.as_deref().or(pattern.as_deref()).filter(|path| self.text == TextId::of(path))
    }

    /// Whether it is something that the model set out to read.
    pub fn is_document(&self) -> bool {
        self.source != Source::Log
    }
}
