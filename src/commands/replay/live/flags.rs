//! The flags of the `uncut` that works in a copy: the user's own, then those that keep it there.

use std::path::{Path, PathBuf};

use toml::Value;
use uncut_config::Provider;
use uncut_config::{Config, SandboxMode};
use uncut_protocol::Origin;

use super::script::Script;
use crate::options::Options;

/// Only a flag lifts the sandbox. A setting in a file was not made with runs that nobody watches in mind.
pub fn lifts_sandbox(options: &Options) -> bool {
    options.dangerously_bypass_approvals_and_sandbox || options.sandbox.as_deref() == Some("danger-full-access")
}

pub fn mode_for_runs(config: &Config, options: &Options) -> &'static str {
    match config.values.sandbox_mode {
        _ if lifts_sandbox(options) => "danger-full-access",
        SandboxMode::ReadOnly => "read-only",
        _ => "workspace-write",
    }
}

/// The user's flags, and the session's model and role unless they choose others.
pub fn chosen(config: &Config, options: &Options, script: &Script) -> Vec<String> {
    let valued = [
        ("model", options.model.clone()),
        ("agent", options.agent.clone().or(script.role.clone())),
        ("profile", options.profile.clone()),
        ("max-cost", options.max_cost.clone()),
        ("max-tokens", options.max_tokens.map(|tokens| tokens.to_string())),
        ("max-steps", options.max_steps.map(|steps| steps.to_string())),
        ("max-time", options.max_time.clone()),
    ];
    let switches = [("--oss", options.oss), ("--yes", options.yes), ("--search", options.search)];
    let mut flags: Vec<_> = options.overrides.iter().map(|setting| format!("--config={setting}")).collect();
    flags.extend(valued.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
    flags.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_owned()));

    // In the copy, a relative path would name another file.
    let values = &config.values;
    for (key, path) in [
        ("model_instructions_file", &values.model_instructions_file),
        ("experimental_compact_prompt_file", &values.experimental_compact_prompt_file),
        ("ca_certificate", &values.ca_certificate),
    ] {
        flags.extend(
            path.iter()
                .filter(|_| config.is_from_flag(&[key]))
                .map(|path| set(key, text(&config.resolve_path(&[key], path)))),
        );
    }

    let profile = options.profile.as_ref().map(|name| config.home.join(format!("{name}.config.toml")));
    let is_chosen = |key| {
        let in_profile = |(origin, profile): (String, &PathBuf)| origin.starts_with(&*profile.to_string_lossy());
        options.agent.is_some()
            || config.is_from_flag(&[key])
            || config.origin(&[key]).zip(profile.as_ref()).is_some_and(in_profile)
    };
    let is_known = |origin: &&Origin| Provider::ids(config).contains(&origin.provider.as_str());
    if let Some(origin) =
        script.origin.as_ref().filter(is_known).filter(|_| !is_chosen("model") && !is_chosen("model_provider"))
    {
        flags.extend([set("model_provider", origin.provider.as_str()), set("model", origin.model.as_str())]);
    }
    flags
}

/// Makes the copy the only folder that can be written, and gives it the project's trust and hidden files.
pub fn confining(config: &Config, project: &Path, copy: &Path) -> Vec<String> {
    let denied = config.values.deny_read.iter().map(|path| config.resolve_path(&["deny_read"], path));
    let denied = denied.flat_map(|path| [path.strip_prefix(project).ok().map(|rest| copy.join(rest)), Some(path)]);
    let mut flags = vec![
        "--ask-for-approval=never".into(),
        set("checkpoints", false),
        set("sandbox_workspace_write.writable_roots", Value::Array(Vec::new())),
        // It can hold the project, and does hold the other copies. Each run has a TMPDIR of its own.
        set("sandbox_workspace_write.exclude_slash_tmp", true),
        set("deny_read", denied.flatten().map(|path| text(&path)).collect::<Vec<_>>()),
    ];
    if let Some(level) = config.trust_in(project) {
        let entry = toml::Table::from_iter([("trust_level".to_owned(), level.word().into())]);
        flags.push(set("projects", toml::Table::from_iter([(text(copy), entry.into())])));
    }
    flags
}

fn set(key: &str, value: impl Into<Value>) -> String {
    format!("--config={key}={}", value.into())
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
