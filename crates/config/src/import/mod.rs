//! Bringing another agent's set-up into uncut's home.

mod claude;
mod codex;
mod copy;
mod outcome;
mod permissions;
mod settings;

use std::fs;
use std::path::Path;

pub use self::outcome::Outcome;
use crate::config::Config;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Codex,
    Claude,
}

pub fn run(config: &Config, from: Agent) -> anyhow::Result<Outcome> {
    import_into(&config.home, config, from)
}

/// What [`run`] would do. It does the same to a stand-in for uncut's home.
pub fn dry_run(config: &Config, from: Agent) -> anyhow::Result<Outcome> {
    let stand_in = tempfile::tempdir()?;
    for entry in fs::read_dir(&config.home).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if path.is_file() && path.extension().is_some_and(|ending| ending != "jsonl") {
            fs::copy(&path, stand_in.path().join(&name))?;
        } else if ["agents", "commands", "rules", "skills"].iter().any(|folder| name == *folder) {
            for inner in fs::read_dir(&path).into_iter().flatten().flatten() {
                fs::create_dir_all(stand_in.path().join(&name).join(inner.file_name()))?;
            }
        }
    }
    import_into(stand_in.path(), config, from)
}

fn import_into(home: &Path, config: &Config, from: Agent) -> anyhow::Result<Outcome> {
    match from {
        Agent::Codex => codex::import(home),
        Agent::Claude => claude::import(home, config),
    }
}
