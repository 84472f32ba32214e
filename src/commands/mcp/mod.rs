//! `uncut mcp`.

mod edit;
mod login;
mod show;

use clap::{Args, Subcommand};
use uncut_config::Config;

use crate::exit::Exit;

#[derive(Args)]
#[command(disable_help_subcommand = true, mut_subcommands = crate::options::with_overrides)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add a server to your config
    Add(edit::AddArguments),
    /// List the servers
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one server's settings
    Get {
        /// The server's name
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a server from your config, with its login
    Remove {
        /// The server's name
        name: String,
    },
    /// Log in to a server with OAuth
    Login(login::LoginArguments),
    /// Forget a server's login
    Logout {
        /// The server's name
        name: String,
    },
}

pub async fn run(config: &Config, arguments: Arguments) -> anyhow::Result<Exit> {
    crate::print::terminal::warn_all(&config.warnings);
    match arguments.action {
        Action::Add(arguments) => edit::add(config, arguments),
        Action::List { json } => show::list(config, json),
        Action::Get { name, json } => show::get(config, &name, json),
        Action::Remove { name } => edit::remove(config, &name),
        Action::Login(arguments) => login::login(config, arguments).await,
        Action::Logout { name } => login::logout(config, &name),
    }?;
    Ok(Exit::Finished)
}
