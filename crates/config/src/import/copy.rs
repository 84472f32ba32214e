//! Copying another agent's files into uncut's home. Nothing of uncut's is replaced.

use std::fs;
use std::path::Path;

use anyhow::Context;

use super::outcome::Outcome;
use crate::{hooks, rules};

const MAX_DEPTH: usize = 16;

pub(super) fn copy(source: &Path, home: &Path, name: &Path, outcome: &mut Outcome) {
    let (from, to) = (source.join(name), home.join(name));
    // A skill goes whole or not at all, and Codex's own are in `.system`.
    if name.components().count() == 1 && from.is_dir() {
        let mut names: Vec<_> =
            fs::read_dir(&from).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        for inner in names {
            copy(source, home, &name.join(inner), outcome);
        }
        return;
    }
    if to.symlink_metadata().is_ok() {
        return outcome.left.push(format!("{}: uncut has its own", name.display()));
    }
    match check(name, &from).and_then(|()| copy_tree(&from, &to, MAX_DEPTH)) {
        Ok(()) => outcome.carried.push(name.display().to_string()),
        Err(error) => {
            let _ = fs::remove_dir_all(&to);
            outcome.left.push(format!("{}: {error:#}", name.display()));
        }
    }
}

/// A copy of rules or hooks that uncut cannot read would keep it from starting.
fn check(name: &Path, file: &Path) -> anyhow::Result<()> {
    match name.extension().and_then(|extension| extension.to_str()) {
        Some("rules") => rules::check(file),
        _ if name == "hooks.json" => hooks::check(file),
        _ => Ok(()),
    }
}

/// Follows symlinks, so that a later edit of the copy cannot reach the original.
fn copy_tree(from: &Path, to: &Path, depth: usize) -> anyhow::Result<()> {
    if from.is_dir() {
        let depth = depth.checked_sub(1).context("its folders nest too deeply, or link in a loop")?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(&name), depth)?;
        }
        return Ok(());
    }
    anyhow::ensure!(from.is_file(), "{} is not a file", from.display());
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    Ok(fs::copy(from, to).map(drop)?)
}
