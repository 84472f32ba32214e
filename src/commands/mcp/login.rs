//! `uncut mcp login` and `logout`.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::Args;
use uncut_config::{Config, environment, usage};
use uncut_mcp::Login;
use uncut_runtime::mcp;
use uncut_tools::Approvals;

use crate::print::terminal;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Args)]
pub struct LoginArguments {
    /// The server's name
    name: String,
    /// Ask for these scopes, separated by commas
    #[arg(long, value_delimiter = ',')]
    scopes: Vec<String>,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
}

pub async fn login(config: &Config, LoginArguments { name, scopes, no_browser }: LoginArguments) -> anyhow::Result<()> {
    let mut settings = mcp::settings(config, &name)?.clone();
    if mcp::credentials(config, &name, &settings).is_none() {
        return Err(usage!("`{name}` has no login: that takes a server with a `url`, and no token in its settings."));
    }
    if !scopes.is_empty() {
        settings.scopes = scopes;
    }
    let failed = |cause| anyhow!("cannot log in to `{name}`: {cause}");
    let login =
        Login::begin(&name, &settings, &mcp::server_context(config, Approvals::default())).await.map_err(failed)?;
    terminal::say(
        terminal::PLAIN,
        "Log in at this address. From another machine, paste here the address that the browser ends at.",
    );
    terminal::print(login.address())?;
    if !no_browser {
        open_browser(config, login.address());
    }
    let returned = tokio::select! {
        address = login.browser_returned() => address,
        Ok(Some(address)) = tokio::task::spawn_blocking(pasted_address) => address,
        () = tokio::time::sleep(LOGIN_TIMEOUT) => return Err(failed("nobody logged in within 5 minutes".into())),
    };
    login.finish(returned.trim()).await.map_err(failed)?;
    Ok(terminal::print(&format!("Logged in to `{name}`."))?)
}

fn pasted_address() -> Option<String> {
    std::io::stdin().lines().map_while(Result::ok).find(|line| !line.trim().is_empty())
}

fn open_browser(config: &Config, address: &str) {
    let mut opener = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    opener.arg(address).env_clear().envs(environment::without_keys(config));
    // The address is on the screen if this fails.
    let _ = opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

pub fn logout(config: &Config, name: &str) -> anyhow::Result<()> {
    let credentials = mcp::credentials(config, name, mcp::settings(config, name)?);
    let existed =
        credentials.map_or(Ok(false), |credentials| credentials.forget()).context("cannot remove the login")?;
    let text = if existed { format!("Logged out of `{name}`.") } else { format!("There was no login to `{name}`.") };
    Ok(terminal::print(&text)?)
}
