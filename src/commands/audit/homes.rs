//! Where each agent keeps its logs.

use std::path::PathBuf;

use uncut_config::input_file::read_text;
use uncut_config::{Config, claude, codex};
use uncut_runtime::sessions;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// They need not exist.
pub fn all(config: &Config) -> Vec<PathBuf> {
    let codex = codex::home().into_iter().flat_map(|home| [home.join("sessions"), home.join("archived_sessions")]);
    let claude = claude::home().map(|home| home.join("projects"));
    [sessions::folder(config)].into_iter().chain(codex).chain(claude).chain(pi()).collect()
}

fn pi() -> Option<PathBuf> {
    let place = |path: String| match path.strip_prefix("~/") {
        Some(rest) => Some(std::env::home_dir()?.join(rest)),
        None => (!path.is_empty()).then(|| path.into()),
    };
    let named = |variable: &str| place(std::env::var(variable).ok()?);
    let home = named("PI_CODING_AGENT_DIR").or_else(|| place("~/.pi/agent".into()))?;
    let configured = || {
        let settings: serde_json::Value =
            serde_json::from_str(&read_text(&home.join("settings.json"), MAX_SETTINGS_BYTES).ok()?).ok()?;
        place(settings["sessionDir"].as_str()?.into())
    };
    Some(named("PI_CODING_AGENT_SESSION_DIR").or_else(configured).unwrap_or_else(|| home.join("sessions")))
}
