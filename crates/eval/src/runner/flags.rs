//! The flags of the `uncut` that works in a copy: the user's own, and those that keep it there.

use std::path::{Path, PathBuf};

use toml::Value;
use uncut_config::{Config, SandboxMode};
use uncut_sandbox::Host;

use super::context::Runner;

pub fn mode_for_turns(runner: &Runner) -> &'static str {
    match runner.config.values.sandbox_mode {
        _ if runner.flags.lifts_sandbox => "danger-full-access",
        SandboxMode::ReadOnly => "read-only",
        _ => "workspace-write",
    }
}

pub fn mode_for_checks(runner: &Runner) -> &'static str {
    let has_no_choice = runner.flags.lifts_sandbox && !Host::detect().can_confine();
    if has_no_choice { "danger-full-access" } else { "workspace-write" }
}

/// The user's flags.
pub fn chosen(runner: &Runner) -> Vec<String> {
    let (config, mut flags) = (runner.config, runner.flags.arguments.clone());
    // In the copy, a relative path would name another file.
    let values = &config.values;
    for (key, path) in [
        ("model_instructions_file", &values.model_instructions_file),
        ("experimental_compact_prompt_file", &values.experimental_compact_prompt_file),
        ("ca_certificate", &values.ca_certificate),
    ] {
        if let Some(path) = path.as_ref().filter(|_| config.is_from_flag(&[key])) {
            flags.push(set(key, text(&config.resolve_path(&[key], path))));
        }
    }
    flags
}

/// Makes the copy the only folder that can be written, and hides `hidden` as well as what the user hides.
pub fn confining(config: &Config, hidden: &[PathBuf]) -> Vec<String> {
    let hidden: Vec<_> = uncut_config::hidden::denied(config).iter().chain(hidden).map(|path| text(path)).collect();
    vec![
        "--ask-for-approval=never".into(),
        set("checkpoints", false),
        set("sandbox_workspace_write.writable_roots", Value::Array(Vec::new())),
        // It can hold the project, and does hold the other copies. Each run has a TMPDIR of its own.
        set("sandbox_workspace_write.exclude_slash_tmp", true),
        set("deny_read", hidden),
    ]
}

pub fn set(key: &str, value: impl Into<Value>) -> String {
    format!("--config={key}={}", value.into())
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
