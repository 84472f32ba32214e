//! `uncut models`: what can be used, with windows and prices.

use clap::Args;
use uncut_config::Config;
use uncut_runtime::models::{ListedModel, list, refresh};
use uncut_text::count;

use crate::exit::Exit;
use crate::print::table;
use crate::print::terminal::{self, PLAIN};

const UNKNOWN: &str = "unknown";

#[derive(Args)]
pub struct Arguments {
    /// Also list the models whose provider has no key or is not running
    #[arg(long)]
    all: bool,
    /// Print a JSON list, with null for what is unknown
    #[arg(long)]
    json: bool,
    /// First ask each hosted provider that has a key for its models
    #[arg(long)]
    refresh: bool,
}

pub async fn run(config: &Config, arguments: Arguments) -> anyhow::Result<Exit> {
    terminal::warn_all(&config.warnings);
    let failures = if arguments.refresh { refresh(config).await? } else { Vec::new() };
    terminal::warn_all(&failures);
    let mut models = list(config).await?;
    models.retain(|model| arguments.all || model.needs.is_none());
    if arguments.json {
        terminal::print(&serde_json::to_string_pretty(&models)?)?;
    } else if models.is_empty() {
        let advice = "Run `uncut login PROVIDER`, start a local server, or use `uncut exec --oss`.";
        terminal::say(PLAIN, &format!("No model is usable yet. {advice} `--all` lists the catalog."));
    } else {
        terminal::print(&listing(&models))?;
    }
    Ok(if failures.is_empty() { Exit::Finished } else { Exit::Failed })
}

fn listing(models: &[ListedModel]) -> String {
    let headings = ["PROVIDER", "MODEL", ">WINDOW", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ""];
    format!("{}\n\nPrices are US dollars per million tokens.", table::text(&headings, models.iter().map(row)))
}

fn row(model: &ListedModel) -> [String; 8] {
    let [input, cache_read, cache_write, output] = match model.prices {
        Some(prices) => [prices.input, prices.cache_read, prices.cache_write, prices.output].map(|p| p.to_string()),
        None => [UNKNOWN; 4].map(String::from),
    };
    let tier = model.price_tier.map(|tier| format!("more above {} tokens", count(tier.above_input_tokens)));
    let note = model.needs.clone().or(tier).unwrap_or_default();
    let window = model.context_window.map_or(UNKNOWN.into(), count);
    [model.provider.clone(), model.model.clone(), window, input, cache_read, cache_write, output, note]
}
