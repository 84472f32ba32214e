//! Copying the user's own set-up for Claude Code. No value is printed, since any may be a secret.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toml::Table;

use super::copy::copy;
use super::outcome::Outcome;
use super::settings::carry;
use crate::claude::{self, Permissions, Settings, instructions, read_json, servers};
use crate::config::Config;
use crate::input_file::read_text;
use crate::instructions::MAX_INSTRUCTION_BYTES;
use crate::{config_file, hidden, hooks, layer, markdown_files, roles, rules, usage};

const LEFT: [(&str, &str); 4] = [
    (".credentials.json", "logins are not copied; run `uncut login` and `uncut mcp login`"),
    ("plugins", "uncut has no plugins; copy their skills, commands and agents by hand"),
    ("output-styles", "put the style in AGENTS.md"),
    ("projects", "sessions cannot be resumed, but `uncut audit` reads them where they are"),
];

pub(super) fn import(home: &Path, config: &Config) -> anyhow::Result<Outcome> {
    let source = claude::home().unwrap_or_default();
    // With CLAUDE_CONFIG_DIR, the file is inside the folder.
    let state = read_json(&source.join(".claude.json"))?
        .map_or_else(|| read_json(&source.with_file_name(".claude.json")), |state| Ok(Some(state)))?;
    if !source.is_dir() && state.is_none() {
        return Err(usage!("there is no {}. Set CLAUDE_CONFIG_DIR to Claude Code's folder.", source.display()));
    }
    let settings = Settings::read(&source.join("settings.json"), &source)?;
    let mut outcome = Outcome::default();
    let mut table = Table::new();
    add_servers(&state.unwrap_or_default(), &mut table, &mut outcome);
    if let Some(settings) = &settings {
        add_settings(settings, &mut table, &mut outcome);
    }
    carry(&source, home, "config.toml", table, &mut outcome)?;
    if let Some(settings) = &settings {
        carry_denials(home, &settings.permissions, &mut outcome)?;
        let lines: String = settings.permissions.rules.iter().map(|rule| rules::written(rule) + "\n").collect();
        write(home, "rules/claude.rules", &lines, &mut outcome)?;
        carry_hooks(home, settings, &mut outcome)?;
    }
    carry_instructions(&source, home, config, &mut outcome)?;
    for name in ["commands", "skills"].into_iter().filter(|name| source.join(name).is_dir()) {
        copy(&source, home, name.as_ref(), &mut outcome);
    }
    for path in markdown_files::below(&source.join("agents")) {
        let Some(name) = roles::stated_name(config, &path) else { continue };
        let name = format!("agents/{name}.md");
        match read_text(&path, MAX_INSTRUCTION_BYTES) {
            Ok(text) => write(home, &name, &text, &mut outcome)?,
            Err(error) => outcome.left.push(format!("{name}: {error}")),
        }
    }
    outcome.leave_present(&source, &LEFT);
    Ok(outcome)
}

fn add_servers(state: &Value, table: &mut Table, outcome: &mut Outcome) {
    for (name, entry) in state["mcpServers"].as_object().into_iter().flatten() {
        match server(entry.clone()) {
            Ok(server) => layer::insert(table, &["mcp_servers", name], server.into()),
            Err(why) => outcome.left.push(format!("the server `{name}`: {why}")),
        }
    }
    for (folder, project) in state["projects"].as_object().into_iter().flatten() {
        for name in project["mcpServers"].as_object().into_iter().flat_map(|servers| servers.keys()) {
            outcome.left.push(format!("the server `{name}`: it is for {folder} alone; add it to .mcp.json there"));
        }
    }
}

/// A variable is named and not filled in, so that no secret is written to a file that did not hold it.
fn server(mut entry: Value) -> Result<Table, String> {
    let variable_in = |text: &str| {
        Some(text.strip_prefix("${")?.strip_suffix('}')?.to_owned()).filter(|name| !name.contains([':', '}']))
    };
    let mut named = Table::new();
    if let Some(env) = entry.get_mut("env").and_then(Value::as_object_mut) {
        let is_passed_on = |name: &String, value: &Value| value.as_str().and_then(variable_in).as_ref() == Some(name);
        let passed: Vec<_> =
            env.iter().filter(|(name, value)| is_passed_on(name, value)).map(|(name, _)| name.clone()).collect();
        env.retain(|name, _| !passed.contains(name));
        named.extend((!passed.is_empty()).then(|| ("env_vars".to_owned(), passed.into())));
    }
    if let Some(headers) = entry.get_mut("headers").and_then(Value::as_object_mut) {
        for (header, value) in headers.clone() {
            let value = value.as_str().unwrap_or_default();
            let token = value.strip_prefix("Bearer ").filter(|_| header.eq_ignore_ascii_case("authorization"));
            match (token.and_then(variable_in), variable_in(value)) {
                (Some(variable), _) => layer::insert(&mut named, &["bearer_token_env_var"], variable.into()),
                (None, Some(variable)) => layer::insert(&mut named, &["env_http_headers", &header], variable.into()),
                (None, None) => continue,
            }
            headers.remove(&header);
        }
    }
    let home = |name: &str| std::env::home_dir().filter(|_| name == "HOME").map(|home| home.display().to_string());
    let expand = |text: &str| {
        servers::expand(text, &home)
            .map_err(|name| format!("it uses the variable {name} inside a value; add it with `uncut mcp add`"))
    };
    let mut table = servers::table(&entry, &expand)?;
    table.extend(named);
    Ok(table)
}

fn add_settings(settings: &Settings, table: &mut Table, outcome: &mut Outcome) {
    if let Some(effort) = settings.json["effortLevel"].as_str() {
        table.insert("model_reasoning_effort".into(), effort.into());
    }
    for key in settings.other_keys(&["effortLevel"]) {
        let why = match key {
            "model" => "choose one with `-m` or `model`; `uncut models` lists them",
            "env" => "set them in your shell, or in `shell_environment_policy.set`",
            "apiKeyHelper" => "set the provider's `auth.command`",
            _ => "uncut has no equivalent",
        };
        outcome.left.push(format!("settings.json: `{key}`: {why}"));
    }
    let Permissions { left_out, denied_edits, denied_tools, .. } = &settings.permissions;
    let edits = denied_edits.iter().map(|path| format!("the denial of edits to {}", path.display()));
    let others = denied_tools.iter().map(|tool| format!("the denial of {tool}"));
    let without_equal = left_out.iter().cloned().chain(edits).chain(others);
    outcome
        .left
        .extend(without_equal.map(|what| format!("settings.json: {what}: uncut has no equivalent for all projects")));

    let Permissions { allowed_server_tools, asked_server_tools, denied_server_tools, .. } = &settings.permissions;
    for (tools, mode) in
        [(allowed_server_tools, "approve"), (asked_server_tools, "prompt"), (denied_server_tools, "deny")]
    {
        for (server, tool) in tools {
            let imported = table.get_mut("mcp_servers").and_then(|servers| servers.get_mut(server)?.as_table_mut());
            match (imported, tool, mode) {
                (None, ..) => {
                    outcome.left.push(format!("settings.json: a rule on the server `{server}`, which was not imported"))
                }
                (Some(server), None, "deny") => layer::insert(server, &["enabled"], false.into()),
                (Some(server), Some(tool), "deny") => {
                    let earlier =
                        server.get("disabled_tools").and_then(toml::Value::as_array).cloned().unwrap_or_default();
                    layer::insert(server, &["disabled_tools"], [earlier, vec![tool.as_str().into()]].concat().into());
                }
                (Some(server), None, _) => layer::insert(server, &["default_tools_approval_mode"], mode.into()),
                (Some(server), Some(tool), _) => layer::insert(server, &["tools", tool, "approval_mode"], mode.into()),
            }
        }
    }
}

/// These add to the user's own lists, since neither side's restrictions may be lost.
fn carry_denials(home: &Path, permissions: &Permissions, outcome: &mut Outcome) -> anyhow::Result<()> {
    let paths: Vec<_> = permissions.denied_reads.iter().map(|path| path.display().to_string()).collect();
    for (key, entries) in [("deny_read", &paths), ("network.deny", &permissions.denied_hosts)] {
        if entries.is_empty() {
            continue;
        }
        config_file::add_to_list(home, key, entries)?;
        outcome.carried.push(format!("config.toml: `{key}`"));
    }
    Ok(())
}

fn carry_hooks(home: &Path, settings: &Settings, outcome: &mut Outcome) -> anyhow::Result<()> {
    let (hooks, left_out) = hooks::from_claude(settings);
    outcome.left.extend(left_out.into_iter().map(|(what, _)| format!("settings.json: {what}")));
    if hooks.as_object().is_some_and(|events| events.is_empty()) {
        return Ok(());
    }
    // Hooks that uncut cannot read would keep it from starting.
    let (trial, text) = (tempfile::NamedTempFile::new()?, format!("{:#}\n", json!({ "hooks": hooks })));
    fs::write(&trial, &text)?;
    match hooks::check(trial.path()) {
        Ok(()) => write(home, "hooks.json", &text, outcome)?,
        Err(error) => outcome.left.push(error.to_string().replace(&*trial.path().to_string_lossy(), "settings.json")),
    }
    Ok(())
}

fn carry_instructions(source: &Path, home: &Path, config: &Config, outcome: &mut Outcome) -> anyhow::Result<()> {
    let files: Vec<PathBuf> = [vec![source.join("CLAUDE.md")], markdown_files::below(&source.join("rules"))].concat();
    let policy = hidden::read_policy(config);
    let read = |path: &Path| {
        let is_readable = path.is_file() && path.canonicalize().is_ok_and(|real| policy.check(&real, false).is_ok());
        let text = is_readable.then(|| read_text(path, MAX_INSTRUCTION_BYTES)).transpose();
        text.map_err(|error| usage!("cannot read {}: {error}", path.display()))
    };
    let text = instructions::gather(&files, &read, &|_| false)?.map(|(_, text)| text);
    write(home, "AGENTS.md", &text.unwrap_or_default(), outcome)
}

/// Makes a file in uncut's home, unless there is no text or it has one.
fn write(home: &Path, name: &str, text: &str, outcome: &mut Outcome) -> anyhow::Result<()> {
    let path = home.join(name);
    if text.is_empty() {
        return Ok(());
    }
    if path.symlink_metadata().is_ok() {
        outcome.left.push(format!("{name}: uncut has its own, so add Claude Code's to it by hand"));
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(home))?;
    fs::write(&path, text)?;
    outcome.carried.push(name.to_owned());
    Ok(())
}
