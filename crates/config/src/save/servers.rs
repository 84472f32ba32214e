//! Adding and removing MCP servers.

use std::path::Path;

use anyhow::Context;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Value};

use crate::config::Config;
use crate::{config_file, usage};

/// The keys that say where a server is. Adding a name again replaces these, and keeps its others.
#[rustfmt::skip]
const TRANSPORT_KEYS: &[&str] = &[
    "command", "args", "env", "env_vars", "cwd",
    "url", "bearer_token_env_var", "http_headers", "env_http_headers", "oauth",
];

/// A server with either a `command` or a `url`.
pub struct NewServer {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub url: Option<String>,
    pub bearer_token_env_var: Option<String>,
    pub oauth_client_id: Option<String>,
}

pub fn add_server(home: &Path, name: &str, server: &NewServer) -> anyhow::Result<()> {
    config_file::edit(home, |document| insert(document, name, server))
}

fn insert(document: &mut DocumentMut, name: &str, new: &NewServer) -> anyhow::Result<()> {
    let NewServer { command, env, url, bearer_token_env_var, oauth_client_id } = new;
    let servers = config_file::tables(document, "mcp_servers")?;
    if !servers.contains_key(name) {
        servers.insert(name, toml_edit::table());
    }
    let server = servers.get_mut(name).and_then(Item::as_table_like_mut).context("its entry is not a table")?;
    for key in TRANSPORT_KEYS {
        server.remove(key);
    }
    let values: [(_, Option<Value>); 6] = [
        ("command", command.first().map(Into::into)),
        ("args", (command.len() > 1).then(|| Array::from_iter(&command[1..]).into())),
        ("env", (!env.is_empty()).then(|| InlineTable::from_iter(env.iter().cloned()).into())),
        ("url", url.as_ref().map(Into::into)),
        ("bearer_token_env_var", bearer_token_env_var.as_ref().map(Into::into)),
        ("oauth", oauth_client_id.as_ref().map(|id| InlineTable::from_iter([("client_id", id)]).into())),
    ];
    for (key, value) in values {
        if let Some(value) = value {
            server.insert(key, Item::Value(value));
        }
    }
    Ok(())
}

pub fn remove_server(config: &Config, name: &str) -> anyhow::Result<()> {
    config_file::edit(&config.home, |document| {
        let elsewhere = || {
            usage!("`{name}` is set at {}. Remove it there.", config.origin(&["mcp_servers", name]).unwrap_or_default())
        };
        let removed = config_file::tables(document, "mcp_servers")?.remove(name).ok_or_else(elsewhere)?;
        // A comment above the heading may be about anything.
        let above =
            removed.as_table().and_then(|table| table.decor().prefix()?.as_str()).filter(|text| text.contains('#'));
        let trailing = [above, document.trailing().as_str()].map(Option::unwrap_or_default).concat();
        document.set_trailing(trailing);
        Ok(())
    })
}
