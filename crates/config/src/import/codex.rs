//! Copying Codex's settings. It only reads Codex's files, and replaces nothing of uncut's.

use std::path::Path;

use super::copy::copy;
use super::outcome::Outcome;
use super::settings;
use crate::{codex, usage};

const COPIED: [&str; 5] = ["AGENTS.md", "AGENTS.override.md", "hooks.json", "rules", "skills"];
const LEFT: [(&str, &str); 4] = [
    ("auth.json", "keys are not copied; run `uncut login`. A ChatGPT login cannot be used"),
    (".credentials.json", "run `uncut mcp login` for each server"),
    ("prompts", "copy them to `commands` in uncut's home"),
    ("sessions", "they cannot be resumed, but `uncut audit` reads them where they are"),
];

pub(super) fn import(home: &Path) -> anyhow::Result<Outcome> {
    let named = codex::home().unwrap_or_default();
    let codex = named
        .canonicalize()
        .map_err(|error| usage!("cannot read {}: {error}. Set CODEX_HOME to Codex's folder.", named.display()))?;
    if home.canonicalize().is_ok_and(|home| home.starts_with(&codex)) {
        return Err(usage!("uncut's home is inside Codex's. Set UNCUT_HOME to a folder of its own."));
    }
    let mut outcome = Outcome::default();
    settings::carry_all(&codex, home, &mut outcome)?;
    for name in COPIED.into_iter().filter(|name| codex.join(name).exists()) {
        copy(&codex, home, name.as_ref(), &mut outcome);
    }
    outcome.leave_present(&codex, &LEFT);
    Ok(outcome)
}
