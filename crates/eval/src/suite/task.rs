//! One task, whatever layout it was read from.

use std::path::{Component, PathBuf};

use anyhow::ensure;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::sources::Sources;

pub struct Task {
    pub name: String,
    pub prompt: String,
    /// A shell command that exits 0 if the task is solved.
    pub check: String,
    pub check_timeout_seconds: u32,
    pub files: Sources,
    pub protection: Protection,
    /// Files that solve it when written over `files`. It may be empty.
    pub solution: Sources,
}

/// What keeps a change to the tests from passing the check. Each path is a file or a folder.
#[derive(Serialize)]
pub enum Protection {
    /// These are put back as the task has them.
    Tests(Vec<PathBuf>),
    /// Everything but these is put back.
    Editable(Vec<PathBuf>),
}

impl Task {
    /// It changes with anything that the model or the check would notice.
    pub fn digest(&self) -> anyhow::Result<String> {
        let mut hasher = Xxh3::new();
        serde_json::to_writer(&mut hasher, &(&self.prompt, &self.check, self.check_timeout_seconds, &self.protection))?;
        self.files.hash(&mut hasher)?;
        Ok(format!("{:016x}", hasher.digest()))
    }

    pub fn validate(&self) -> anyhow::Result<()> {
        ensure!(!self.prompt.trim().is_empty(), "its prompt is empty");
        ensure!(!self.check.trim().is_empty(), "its check is empty");
        let (Protection::Tests(paths) | Protection::Editable(paths)) = &self.protection;
        for (index, path) in paths.iter().enumerate() {
            let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(is_plain && path.file_name().is_some(), "{path:?} must be a path inside its files, like src/a.py");
            let overlaps = |other: &PathBuf| other.starts_with(path) || path.starts_with(other);
            ensure!(!paths[..index].iter().any(overlaps), "{path:?} overlaps another path in its list. Keep one");
            let is_missing = matches!(self.protection, Protection::Tests(_)) && !self.files.has(path);
            ensure!(!is_missing, "the test {path:?} is not among its files");
        }
        Ok(())
    }
}
