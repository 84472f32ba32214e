//! The MCP servers in the configuration.

use std::sync::Arc;

use uncut_config::{Config, SandboxMode, credentials, environment, requirements, usage};
use uncut_mcp::{Credentials, ServerContext, ServerSettings, Servers};
use uncut_protocol::{Event, Events};
use uncut_tools::Approvals;

/// Starts the enabled servers in the background.
pub fn start(config: &Config, approvals: Approvals, events: Events) -> anyhow::Result<Arc<Servers>> {
    start_in(server_context(config, approvals), config, events)
}

pub(crate) fn start_in(context: ServerContext, config: &Config, events: Events) -> anyhow::Result<Arc<Servers>> {
    let servers = Servers::new(context, events.clone());
    for (name, settings) in config.values.mcp_servers.iter().filter(|(_, settings)| settings.is_enabled()) {
        if !config.requirements.allow_server(name, settings) {
            events.emit(Event::Warning(format!(
                "the MCP server {name} is not started: {} does not list it",
                requirements::FILE
            )));
            continue;
        }
        let cwd = settings.cwd.as_ref().map(|cwd| config.resolve_path(&["mcp_servers", name, "cwd"], cwd));
        servers.add(name, ServerSettings { cwd, ..settings.clone() }).map_err(|cause| usage!("{cause}"))?;
    }
    Ok(servers)
}

pub fn server_context(config: &Config, approvals: Approvals) -> ServerContext {
    ServerContext {
        cwd: config.cwd.clone(),
        env: environment::without_keys(config).collect(),
        credentials: credentials::folder(&config.home),
        notes: config.home.join("mcp"),
        approvals,
        has_user: false,
        sandboxed: config.values.sandbox_mode != SandboxMode::DangerFullAccess,
    }
}

pub fn credentials(config: &Config, name: &str, settings: &ServerSettings) -> Option<Credentials> {
    Credentials::of(&credentials::folder(&config.home), name, settings)
}

pub fn settings<'a>(config: &'a Config, name: &str) -> anyhow::Result<&'a ServerSettings> {
    let missing = || usage!("there is no MCP server {name:?}. `uncut mcp list` shows those there are.");
    config.values.mcp_servers.get(name).ok_or_else(missing)
}
