//! `uncut import codex`.

use uncut_config::{Config, import};

use crate::exit::Exit;
use crate::print::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent to import from
    #[arg(value_parser = ["codex"])]
    from: String,
}

pub fn run(config: &Config) -> anyhow::Result<Exit> {
    let outcome = import::from_codex(config)?;
    let heading = format!("Carried over to {}:", config.home.display());
    for (heading, lines) in [(heading.as_str(), &outcome.carried), ("Not carried over:", &outcome.left)] {
        let lines = if lines.is_empty() { "nothing".into() } else { lines.join("\n  ") };
        terminal::print(&format!("{heading}\n  {lines}"))?;
    }
    terminal::print("`uncut doctor` shows what is in force.")?;
    Ok(Exit::Finished)
}
