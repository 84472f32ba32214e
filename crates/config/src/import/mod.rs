//! Copying Codex's settings. It only reads Codex's files, and replaces nothing of uncut's.

mod outcome;
mod permissions;
mod settings;

use std::fs;
use std::path::Path;

use anyhow::Context;

pub use self::outcome::Outcome;
use crate::config::Config;
use crate::{codex, hooks, rules, usage};

const COPIED: [&str; 5] = ["AGENTS.md", "AGENTS.override.md", "hooks.json", "rules", "skills"];
const LEFT: [(&str, &str); 4] = [
    ("auth.json", "keys are not copied; run `uncut login`. A ChatGPT login cannot be used"),
    (".credentials.json", "run `uncut mcp login` for each server"),
    ("prompts", "make each a skill"),
    ("sessions", "they cannot be resumed, but `uncut audit` reads them where they are"),
];
const MAX_DEPTH: usize = 16;

pub fn from_codex(config: &Config) -> anyhow::Result<Outcome> {
    let named = codex::home().unwrap_or_default();
    let codex = named
        .canonicalize()
        .map_err(|error| usage!("cannot read {}: {error}. Set CODEX_HOME to Codex's folder.", named.display()))?;
    if config.home.canonicalize().is_ok_and(|home| home.starts_with(&codex)) {
        return Err(usage!("uncut's home is inside Codex's. Set UNCUT_HOME to a folder of its own."));
    }
    let mut outcome = Outcome::default();
    settings::carry_all(&codex, &config.home, &mut outcome)?;
    for name in COPIED.into_iter().filter(|name| codex.join(name).exists()) {
        copy(&codex, &config.home, name.as_ref(), &mut outcome);
    }
    outcome
        .left
        .extend(LEFT.iter().filter(|(name, _)| codex.join(name).exists()).map(|(name, why)| format!("{name}: {why}")));

    Ok(outcome)
}

fn copy(codex: &Path, home: &Path, name: &Path, outcome: &mut Outcome) {
    let (from, to) = (codex.join(name), home.join(name));
    // A skill goes whole or not at all, and Codex's own are in `.system`.
    if name.components().count() == 1 && from.is_dir() {
        let mut names: Vec<_> =
            fs::read_dir(&from).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        for inner in names {
            copy(codex, home, &name.join(inner), outcome);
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

/// Follows symlinks, so that a later edit of the copy cannot reach Codex's file.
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
