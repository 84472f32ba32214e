//! `uncut sessions`.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Context;
use clap::{Args, Subcommand, ValueEnum};
use indicatif::DecimalBytes;
use serde_json::{Value, json};
use uncut_config::{Config, usage};
use uncut_runtime::about::About;
use uncut_runtime::remote::{self, Summary};
use uncut_runtime::sessions::{find, find_each, lineage, recent, state_of};
use uncut_runtime::storage::{self, DiskUsage};
use uncut_runtime::worktree;
use uncut_session::{Error, Listing, Recall, State};
use uncut_text::secrets::mask_text;

use crate::exit::Exit;
use crate::print::json::worktree_object;
use crate::print::{atif, table, terminal, transcript};

#[derive(Args)]
#[command(mut_subcommands = crate::options::with_overrides)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// List the sessions of every folder, not only this one
    #[arg(long, global = true)]
    all: bool,
    /// List as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List this folder's sessions, the latest first (the default)
    List,
    /// Search the messages and outputs of every session
    Search {
        /// A regular expression. It ignores case unless it has a capital
        pattern: String,
    },
    /// Print a session, with each result in brief
    Show {
        /// An id or its start; by default this folder's latest session
        id: Option<String>,
    },
    /// Print a whole session, with each result as the model saw it
    Export {
        /// An id or its start; by default this folder's latest session
        id: Option<String>,
        /// The form to write it in
        #[arg(long, default_value = "markdown")]
        format: Format,
        /// Write to this file
        #[arg(short, long, value_name = "FILE", value_parser = crate::paths::parser())]
        output: Option<PathBuf>,
    },
    /// Compress sessions with zstd. They can still be shown, forked and resumed
    Compress {
        /// The sessions to compress; by default all that are not in use
        ids: Vec<String>,
        /// Only sessions untouched for this long, such as 30d, 2w or 12h
        #[arg(long, value_name = "AGE", value_parser = time_ago, conflicts_with = "ids")]
        older_than: Option<SystemTime>,
    },
    /// Show what sessions, outputs, checkpoints and worktrees take on the disk
    Du,
    /// Delete the old sessions of every folder, with their checkpoints and worktrees. Running sessions and unmerged work stay
    Prune {
        /// Those untouched for this long, such as 30d, 2w or 12h
        #[arg(long, value_name = "AGE", value_parser = time_ago)]
        older_than: SystemTime,
        /// List what would go, and delete nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Delete sessions for good, with their sub-agents'
    Delete {
        /// Each an id or its start
        #[arg(required = true)]
        ids: Vec<String>,
    },
}

#[derive(Clone, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    /// Harbor's trajectory format, with sub-agents
    Atif,
}

pub async fn run(config: &Config, Arguments { action, all, json }: Arguments) -> anyhow::Result<Exit> {
    let action = action.unwrap_or(Action::List);
    if json && !matches!(action, Action::List) {
        return Err(usage!(
            "only the list takes --json. `uncut sessions export --format atif` gives a session as JSON."
        ));
    }
    match action {
        Action::List => list(config, all, json, &remote::running(&config.home).await)?,
        Action::Search { pattern } => return search(config, &pattern),
        Action::Show { id } => transcript::write(&find(config, id.as_deref(), all)?, true, &mut terminal::print)?,
        Action::Export { id, format: Format::Atif, output } => {
            atif::export(&find(config, id.as_deref(), all)?, output.as_deref())?
        }
        Action::Export { id, format: Format::Markdown, output } => {
            let session = find(config, id.as_deref(), all)?;
            match output {
                Some(path) => {
                    transcript::save(&session, &path).with_context(|| format!("cannot write {}", path.display()))?
                }
                None => transcript::write(&session, false, &mut terminal::print)?,
            }
        }
        Action::Compress { ids, older_than } if ids.is_empty() => {
            let is_due =
                |listing: &Listing| !listing.compressed && older_than.is_none_or(|time| listing.modified <= time);
            let old = recent(config, true)?.into_iter().filter(is_due);
            compress(old.map(|listing| listing.folder).collect(), true)?;
        }
        Action::Compress { ids, .. } => compress(find_each(config, &ids)?, false)?,
        Action::Du => du(config)?,
        Action::Prune { older_than, dry_run } => prune(config, older_than, dry_run)?,
        Action::Delete { ids } => delete(config, find_each(config, &ids)?)?,
    }
    Ok(Exit::Finished)
}

fn list(config: &Config, all: bool, json: bool, running: &[Summary]) -> anyhow::Result<()> {
    let listings = recent(config, all)?;
    if json {
        let objects: Value = listings.iter().map(|listing| json_object(config, listing, running)).collect();
        return Ok(terminal::print(&objects.to_string())?);
    }
    if listings.is_empty() {
        terminal::say(
            terminal::DIM,
            if all { "There are no sessions." } else { "This folder has no sessions. --all lists every folder's." },
        );
    }
    for listing in &listings {
        terminal::print(&headline(listing, all, running))?;
    }
    Ok(())
}

fn json_object(config: &Config, listing: &Listing, running: &[Summary]) -> Value {
    let state = uncut_session::state(&listing.folder).ok();
    let cost = state.as_ref().and_then(|state| {
        let mut spent = state.spent();
        spent += uncut_runtime::spent_below(&listing.folder).ok()?;
        spent.cost.dollars()
    });
    let worktree = listing.cwd().and_then(|cwd| worktree::existing_around(config, &cwd));
    let summary = running.iter().find(|summary| summary.status.session_id == listing.id);
    json!({
        "id": listing.id,
        "name": About::of(&listing.folder).name.as_deref().map(mask_text),
        "state": summary.map_or(json!("finished"), |summary| json!(summary.activity())),
        "path": listing.folder.to_string_lossy(),
        "cwd": listing.cwd(),
        "updated_at": jiff::Timestamp::try_from(listing.modified).ok(),
        "compressed": listing.compressed,
        "outcome": state.as_ref().map(|state| outcome(listing, state)),
        "cost_usd": cost,
        "worktree": worktree.as_ref().map(worktree_object),
        "first_request": listing.first_request().as_deref().map(mask_text),
    })
}

fn outcome<'a>(listing: &Listing, state: &'a State) -> &'a str {
    match state.outcome() {
        Some(outcome) => outcome,
        None if !state.is_unfinished() => "finished",
        None if uncut_session::is_in_use(&listing.folder) => "running",
        None => "killed",
    }
}

fn headline(listing: &Listing, with_folder: bool, running: &[Summary]) -> String {
    let about = About::of(&listing.folder);
    let state = state_of(&listing.id, &about, running).unwrap_or_else(|| "ended".into());
    let time = jiff::ZonedDateTime::try_from(listing.modified)
        .map_or(String::new(), |time| time.strftime("%Y-%m-%d %H:%M").to_string());
    let folder = listing.cwd().filter(|_| with_folder).map_or(String::new(), |cwd| format!("{}  ", cwd.display()));
    let request = uncut_text::first_line(mask_text(&about.title(listing).unwrap_or_default()).trim(), 60);
    uncut_text::printable(&format!("{}  {time}  {state:<11}  {folder}{request}", listing.id)).into_owned()
}

fn search(config: &Config, pattern: &str) -> anyhow::Result<Exit> {
    let mut found = false;
    for listing in recent(config, true)? {
        let mut heading = Some(headline(&listing, true, &[]));
        let searched = Recall::of(&listing.folder).find(pattern, |matches| {
            found = true;
            let lines = heading.take().into_iter().chain(matches.lines().map(|line| format!("  {line}")));
            if terminal::print(&lines.collect::<Vec<_>>().join("\n")).is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        searched.map_err(|error| usage!("{error}"))?;
    }
    if !found {
        terminal::say(terminal::DIM, "No session matches.");
    }
    Ok(Exit::Finished)
}

fn compress(sessions: Vec<PathBuf>, skips_busy: bool) -> anyhow::Result<()> {
    let mut count = 0;
    for session in sessions {
        match uncut_session::compress(&session) {
            Err(Error::InUse(_)) if skips_busy => {
                terminal::warn(&format!("{} is in use, and stays as it is", session.display()))
            }
            compressed => count += usize::from(compressed?),
        }
    }
    Ok(terminal::print(&format!("Sessions compressed: {count}"))?)
}

/// A number alone is days.
fn time_ago(age: &str) -> Result<SystemTime, &'static str> {
    let span = age.parse::<jiff::Span>().or_else(|_| format!("{age}d").parse()).ok().filter(|span| !span.is_negative());
    let time = span.and_then(|span| jiff::ZonedDateTime::now().checked_sub(span).ok());
    time.and_then(|time| time.timestamp().try_into().ok()).ok_or("expected an age such as 30d, 2w or 12h")
}

fn du(config: &Config) -> anyhow::Result<()> {
    let DiskUsage { sessions, outputs, checkpoints, worktrees } = storage::disk_usage(config);
    let rows = [
        ("sessions", sessions),
        ("  of which outputs", outputs),
        ("checkpoints", checkpoints),
        ("worktrees", worktrees),
        ("total", sessions + checkpoints + worktrees),
    ];
    let rows = rows.map(|(name, bytes)| [name.to_owned(), DecimalBytes(bytes).to_string()]);
    Ok(terminal::print(&table::text(&["part", ">size"], rows))?)
}

fn prune(config: &Config, cutoff: SystemTime, dry_run: bool) -> anyhow::Result<()> {
    let pruned = storage::prune(config, cutoff, dry_run)?;
    let (deleted, freed) = if dry_run { ("Would delete", "Would free") } else { ("Deleted", "Freed") };
    for id in &pruned.sessions {
        terminal::print(&format!("{deleted} session {id}"))?;
    }
    for tree in &pruned.worktrees {
        terminal::print(&format!("{deleted} worktree {}", tree.display()))?;
    }
    for spared in &pruned.spared {
        terminal::print(&format!("Keeping {spared}"))?;
    }
    Ok(terminal::print(&format!("{freed} {}.", DecimalBytes(pruned.bytes)))?)
}

/// A sub-agent's session holds its parent's log, so it goes too.
fn delete(config: &Config, named: Vec<PathBuf>) -> anyhow::Result<()> {
    let (named, mut listings) = (HashSet::<PathBuf>::from_iter(named), recent(config, true)?);
    // Parents come first, so that a tree in use loses nothing.
    listings.sort_by(|a, b| a.id.cmp(&b.id));
    for Listing { id, folder, .. } in listings {
        if lineage(&id).any(|id| named.contains(&folder.with_file_name(id))) {
            uncut_session::delete(&folder)?;
            terminal::print(&format!("Deleted {}", folder.display()))?;
        }
    }
    Ok(())
}
