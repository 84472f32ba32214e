//! `uncut login` and `uncut logout`.

use std::io::{self, IsTerminal, Read};

use anyhow::Context;
use clap::{Args, Subcommand};
use uncut_config::credentials::{self, MAX_KEY_BYTES};
use uncut_config::{Config, Provider, usage};

use crate::exit::Exit;
use crate::print::terminal::{self, PLAIN};

#[derive(Args)]
#[command(disable_help_subcommand = true, mut_subcommands = crate::options::with_overrides)]
pub struct LoginArguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Whose key it is. Without this, the configured provider's, or else OpenAI's
    provider: Option<String>,
    /// Codex needs this to read a key from stdin.
    #[arg(long, hide = true)]
    with_api_key: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show which providers have a key, and where it is. Exits 1 if none has
    Status,
}

#[derive(Args)]
pub struct LogoutArguments {
    /// Whose key to remove. It can be left out if only one is stored
    provider: Option<String>,
    /// Remove every stored key
    #[arg(long, conflicts_with = "provider")]
    all: bool,
}

pub fn login(config: &Config, arguments: LoginArguments) -> anyhow::Result<Exit> {
    if let Some(Action::Status) = arguments.action {
        return status(config);
    }
    let id = arguments.provider.as_deref().or(config.values.model_provider.as_deref()).unwrap_or("openai");
    let ids = Provider::ids(config);
    if !ids.contains(&id) {
        // The argument is not repeated, since it may be the key.
        let ids = ids.join(", ");
        return Err(usage!(
            "there is no such provider. Name one of {ids}, and give the key at the prompt or on stdin."
        ));
    }
    let path = credentials::store(&config.home, id, &read_key(id)?)?;
    terminal::say(PLAIN, &format!("Stored the key for {id} in {}.", path.display()));
    if let Some(key) = Provider::get(config, id)?.key.filter(|key| key.source != path.to_string_lossy()) {
        terminal::warn(&format!("{} is set, and is used in place of the stored key", key.source));
    }
    Ok(Exit::Finished)
}

pub fn logout(config: &Config, arguments: LogoutArguments) -> anyhow::Result<Exit> {
    let ids = arguments.provider.map_or_else(|| credentials::stored(&config.home), |id| Ok(vec![id]))?;
    if ids.len() > 1 && !arguments.all {
        return Err(usage!("keys are stored for {}. Name one, or add --all.", ids.join(", ")));
    }
    let mut removed = false;
    for id in &ids {
        if credentials::remove(&config.home, id)? {
            removed = true;
            terminal::say(PLAIN, &format!("Removed the key for {id}."));
        }
        if let Some(key) = Provider::get(config, id).ok().and_then(|provider| provider.key) {
            terminal::warn(&format!("{id} still has a key, in {}", key.source));
        }
    }
    if !removed {
        terminal::say(PLAIN, "There was no stored key to remove.");
    }
    Ok(Exit::Finished)
}

fn status(config: &Config) -> anyhow::Result<Exit> {
    let mut lines = Vec::new();
    for provider in Provider::all(config)? {
        let Some(key) = &provider.key else { continue };
        let mut line = format!("{}: a key is in {}", provider.id, key.source);
        if let Some((variable, address)) = provider.address_from_environment() {
            line += &format!(", and goes to {address} ({variable})");
        }
        lines.push(line);
        if let Some(warning) = provider.unused_token_warning() {
            terminal::warn(&warning);
        }
    }
    if lines.is_empty() {
        terminal::print("No provider has a key. Store one with `uncut login PROVIDER`.")?;
        return Ok(Exit::Failed);
    }
    terminal::print(&lines.join("\n"))?;
    Ok(Exit::Finished)
}

pub fn read_key(provider_id: &str) -> anyhow::Result<String> {
    if io::stdin().is_terminal() {
        let prompt = format!("API key for {} (hidden): ", uncut_text::printable(provider_id));
        return rpassword::prompt_password(prompt).context("cannot read the key from the terminal");
    }
    let mut bytes = Vec::new();
    io::stdin().take(2 * MAX_KEY_BYTES).read_to_end(&mut bytes).context("cannot read the key from stdin")?;
    Ok(uncut_text::decode(&bytes).into_owned())
}
