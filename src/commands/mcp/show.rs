//! `uncut mcp list` and `get`. They start no server.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use uncut_config::Config;
use uncut_mcp::ServerSettings;
use uncut_runtime::mcp;

use crate::print::terminal;

pub fn list(config: &Config, json: bool) -> anyhow::Result<()> {
    let servers = &config.values.mcp_servers;
    let width = servers.keys().map(|name| name.chars().count()).max().unwrap_or_default();
    let row = |(name, settings): (&String, &ServerSettings)| {
        let state = if settings.is_enabled() { "enabled" } else { "disabled" };
        let login = auth_status(config, name, settings).1;
        format!("{name:width$}  {state:8}  {}  {login}", settings.place()).trim_end().to_owned()
    };
    let text = match (json, servers.is_empty()) {
        (true, _) => format!("{:#}", Value::from_iter(servers.iter().map(|(name, each)| describe(config, name, each)))),
        (false, true) => "There are no MCP servers. Add one with `uncut mcp add NAME -- COMMAND`.".into(),
        (false, false) => servers.iter().map(row).collect::<Vec<_>>().join("\n"),
    };
    Ok(terminal::print(&text)?)
}

pub fn get(config: &Config, name: &str, json: bool) -> anyhow::Result<()> {
    let settings = mcp::settings(config, name)?;
    let mut server = describe(config, name, settings);
    server["enabled_tools"] = json!(settings.enabled_tools);
    server["disabled_tools"] = json!(settings.disabled_tools);
    if json {
        return Ok(terminal::print(&format!("{server:#}"))?);
    }
    let fields = [&server["transport"], &server].into_iter().filter_map(Value::as_object).flatten();
    let is_shown = |(key, value): &(&String, &Value)| {
        !["name", "transport"].contains(&key.as_str()) && !value.is_null() && **value != json!([])
    };
    let line = |(key, value): (&String, &Value)| {
        format!("\n  {key}: {}", value.as_str().map_or(value.to_string(), Into::into))
    };
    Ok(terminal::print(&format!("{name}{}", fields.filter(is_shown).map(line).collect::<String>()))?)
}

fn describe(config: &Config, name: &str, settings: &ServerSettings) -> Value {
    let hidden = |table: &BTreeMap<String, String>| {
        (!table.is_empty()).then(|| Value::from_iter(table.keys().map(|name| (name.clone(), "(not shown)"))))
    };
    let transport = match &settings.url {
        Some(url) => json!({
            "type": "streamable_http",
            "url": url,
            "bearer_token_env_var": settings.bearer_token_env_var,
            "http_headers": hidden(&settings.http_headers),
            "env_http_headers": Some(&settings.env_http_headers).filter(|table| !table.is_empty()),
        }),
        None => json!({
            "type": "stdio",
            "command": settings.command,
            "args": settings.args,
            "env": hidden(&settings.env),
            "env_vars": settings.env_vars,
            "cwd": settings.cwd,
        }),
    };
    json!({
        "name": name,
        "enabled": settings.is_enabled(),
        "disabled_reason": null,
        "transport": transport,
        "startup_timeout_sec": settings.stated_startup_timeout().map(|limit| limit.as_secs_f64()),
        "tool_timeout_sec": settings.tool_timeout_sec.map(|limit| limit.0.as_secs_f64()),
        "auth_status": auth_status(config, name, settings).0,
    })
}

/// For a program, and for a person.
fn auth_status(config: &Config, name: &str, settings: &ServerSettings) -> (&'static str, &'static str) {
    match mcp::credentials(config, name, settings) {
        Some(credentials) if credentials.exist() => ("o_auth", "logged in"),
        Some(_) => ("not_logged_in", "not logged in"),
        None if settings.url.is_some() => ("bearer_token", "has a token"),
        None => ("unsupported", ""),
    }
}
