//! Plain questions before the interface starts. With a usable model and a known project, there are none.

use std::io::{self, Write};

use uncut_config::import::Agent;
use uncut_config::{Config, Provider, claude, codex, credentials, save, usage};
use uncut_runtime::model_choice::{ModelChoice, find_server};

use super::{import, login};
use crate::options::Options;
use crate::print::local::Terminal;
use crate::print::terminal::{self, BOLD, PLAIN};

/// Returns the configuration as the answers left it.
pub async fn guide(mut config: Config, options: &Options) -> anyhow::Result<Config> {
    let is_new = ["config.toml", "sessions"].iter().all(|name| !config.home.join(name).exists());
    let others = [
        (Agent::Codex, "Codex", codex::home().map(|home| home.join("config.toml"))),
        (Agent::Claude, "Claude Code", claude::home().map(|home| home.join("settings.json"))),
    ];
    for (agent, name, _) in
        others.into_iter().filter(|(.., file)| is_new && file.as_ref().is_some_and(|file| file.exists()))
    {
        let answer = ask(&format!("Copy your {name} settings, servers, rules, hooks and skills? [y/N] "))?;
        if matches!(answer.to_lowercase().as_str(), "y" | "yes") {
            import::carry_over(&config, agent)?;
            config = options.load_config()?;
        }
    }
    // An empty folder may be the stand-in that another session's sandbox has made.
    let folder = config.project_folder().filter(|folder| folder.read_dir().is_ok_and(|mut all| all.next().is_some()));
    let folder = folder.or_else(|| config.claude.commands().map(|_| config.project_root.join(".claude and .mcp.json")));
    if let Some(folder) = folder.filter(|_| !config.trusts_project_commands() && !config.distrusts_project()) {
        let news = if config.trusts_project() { "has changed its hooks or servers" } else { "has settings of its own" };
        terminal::say(BOLD, &format!("This project {news}, in {}.", folder.display()));
        terminal::say(PLAIN, "They can run commands on your machine, so trust only a project whose authors you trust.");
        let question = "Trust it? y: yes. n: no, and ignore its AGENTS.md and skills too. Enter: decide later. ";
        match ask(question)?.to_lowercase().as_str() {
            "y" | "yes" => save::trust_project(&config.home, &config.project_root)?,
            "n" | "no" => save::distrust_project(&config.home, &config.project_root)?,
            _ => {}
        }
        config = options.load_config()?;
    }
    let named = config.values.model_provider.as_deref().map(|id| Provider::get(&config, id)).transpose()?;
    match &named {
        Some(provider) if provider.lacks_key() => return ask_for_key(&config, provider).map(|()| config),
        Some(provider) if !provider.settings.is_ollama() => return Ok(config),
        None if Provider::all(&config)?.iter().any(|provider| provider.key.is_some()) => return Ok(config),
        _ => {}
    }
    let mut choice = ModelChoice::decide(&config).await?;
    if choice.provider.lacks_key() {
        ask_for_key(&config, &choice.provider)?;
    } else if choice.provider.settings.is_ollama() && !has_model(&choice).await {
        let is_unset = named.is_none() && config.values.model.is_none();
        if is_unset && let Some(provider) = ask_for_provider(&config)? {
            return ask_for_key(&config, &provider).map(|()| config);
        }
        // A download needs the user's consent, and shows its progress.
        choice.prepare(&config, &Terminal::new(config.yes)).await?;
        if is_unset {
            save::default_provider(&config.home, &choice.provider.id)?;
            terminal::say(PLAIN, "Saved as `model_provider` in config.toml.");
            config = options.load_config()?;
        }
    }
    Ok(config)
}

async fn has_model(choice: &ModelChoice) -> bool {
    let Some(server) = find_server(&mut choice.provider.clone()).await else { return false };
    if choice.model.is_empty() { !server.models.is_empty() } else { server.listed(&choice.model).is_some() }
}

/// `None` for a local model.
fn ask_for_provider(config: &Config) -> anyhow::Result<Option<Provider>> {
    let mut hosted = Provider::all(config)?;
    hosted.retain(|provider| {
        provider.lacks_key() && !provider.lacks_address() && provider.settings.default_model.is_some()
    });
    terminal::say(BOLD, "Welcome to uncut. Which model should it use?");
    terminal::say(
        PLAIN,
        "  1. A local one through Ollama: free and private, and slower. You are asked before any download",
    );
    for (index, provider) in hosted.iter().enumerate() {
        terminal::say(PLAIN, &format!("  {}. {}, with an API key", index + 2, provider.id));
    }
    loop {
        match ask(&format!("Type a number from 1 to {}: ", hosted.len() + 1))?.parse::<usize>() {
            Ok(1) => return Ok(None),
            Ok(number @ 2..) if number - 2 < hosted.len() => return Ok(Some(hosted.swap_remove(number - 2))),
            _ => {}
        }
    }
}

fn ask_for_key(config: &Config, provider: &Provider) -> anyhow::Result<()> {
    let path = credentials::store(&config.home, &provider.id, &login::read_key(&provider.id)?)?;
    terminal::say(PLAIN, &format!("Stored it in {}. `uncut logout` removes it.", path.display()));
    Ok(())
}

fn ask(question: &str) -> anyhow::Result<String> {
    io::stderr().write_all(question.as_bytes())?;
    let answer = io::stdin().lines().next().ok_or_else(|| usage!("the question got no answer"))?;
    Ok(answer?.trim().into())
}
