//! `uncut mcp add` and `remove`.

use anyhow::Context;
use clap::{ArgGroup, Args};
use uncut_config::Config;
use uncut_config::save::{self, NewServer};
use uncut_runtime::mcp;

use crate::print::terminal;

#[derive(Args)]
#[command(group = ArgGroup::new("transport").args(["command", "url"]).required(true))]
#[command(
    override_usage = "uncut mcp add [OPTIONS] <NAME> -- <COMMAND>...\n       uncut mcp add [OPTIONS] <NAME> --url <URL>"
)]
pub struct AddArguments {
    /// What to call the server
    #[arg(value_parser = server_name)]
    name: String,
    /// The program that is the server, and its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
    /// Set a variable for the program; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, conflicts_with = "url")]
    env: Vec<(String, String)>,
    /// The address of a streamable HTTP server
    #[arg(long, value_parser = address)]
    url: Option<String>,
    /// The variable that holds its token
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    bearer_token_env_var: Option<String>,
    /// An OAuth client that you registered with it
    #[arg(long, value_name = "ID", conflicts_with_all = ["command", "bearer_token_env_var"])]
    oauth_client_id: Option<String>,
}

fn server_name(text: &str) -> Result<String, &'static str> {
    let is_sound = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_sound.then(|| text.to_owned()).ok_or("use letters, digits, `-` and `_`")
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn address(text: &str) -> Result<String, &'static str> {
    let is_sound = text.starts_with("http://") || text.starts_with("https://");
    is_sound.then(|| text.to_owned()).ok_or("it must start with http:// or https://")
}

pub fn add(config: &Config, arguments: AddArguments) -> anyhow::Result<()> {
    let AddArguments { name, command, env, url, bearer_token_env_var, oauth_client_id } = arguments;
    let may_need_login = url.is_some() && bearer_token_env_var.is_none();
    save::add_server(&config.home, &name, &NewServer { command, env, url, bearer_token_env_var, oauth_client_id })?;
    let verb = if config.values.mcp_servers.contains_key(&name) { "Changed" } else { "Added" };
    terminal::print(&format!("{verb} the MCP server `{name}`."))?;
    if may_need_login {
        terminal::print(&format!("If it needs a login, run: uncut mcp login {name}"))?;
    }
    Ok(())
}

pub fn remove(config: &Config, name: &str) -> anyhow::Result<()> {
    let settings = mcp::settings(config, name)?;
    save::remove_server(config, name)?;
    if let Some(credentials) = mcp::credentials(config, name, settings) {
        credentials.forget().context("cannot remove its login")?;
    }
    Ok(terminal::print(&format!("Removed the MCP server `{name}`."))?)
}
