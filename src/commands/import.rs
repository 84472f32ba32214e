//! `uncut import`.

use uncut_config::Config;
use uncut_config::import::{self, Agent, Outcome};

use crate::exit::Exit;
use crate::print::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent to import from
    #[arg(value_parser = ["codex", "claude"])]
    from: String,
    /// Only say what would be carried over
    #[arg(long)]
    dry_run: bool,
}

pub fn run(config: &Config, Arguments { from, dry_run }: Arguments) -> anyhow::Result<Exit> {
    let from = if from == "codex" { Agent::Codex } else { Agent::Claude };
    if dry_run {
        print(&format!("Would be carried over to {}:", config.home.display()), &import::dry_run(config, from)?)?;
    } else {
        carry_over(config, from)?;
    }
    Ok(Exit::Finished)
}

pub fn carry_over(config: &Config, from: Agent) -> anyhow::Result<()> {
    print(&format!("Carried over to {}:", config.home.display()), &import::run(config, from)?)?;
    Ok(terminal::print("`uncut doctor` shows what is in force.")?)
}

fn print(heading: &str, outcome: &Outcome) -> std::io::Result<()> {
    for (heading, lines) in [(heading, &outcome.carried), ("Not carried over:", &outcome.left)] {
        let lines = if lines.is_empty() { "nothing".into() } else { lines.join("\n  ") };
        terminal::print(&format!("{heading}\n  {lines}"))?;
    }
    Ok(())
}
