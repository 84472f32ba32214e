//! `uncut replay --live`: its flags, its table and its exit code.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use uncut_config::input_file::read_text;
use uncut_config::instructions::MAX_INSTRUCTION_BYTES;
use uncut_config::{Config, usage};
use uncut_eval::Check;
use uncut_eval::replay::{Plan, Replay, Row, Script, ScriptReader};
use uncut_text::count;

use super::log::{Log, audited};
use crate::commands::runner;
use crate::exit::Exit;
use crate::options::Options;
use crate::print::table;
use crate::print::terminal::{self, DIM};
use crate::signals::Signals;

#[derive(clap::Args)]
#[group(id = "live_runs")]
#[command(next_help_heading = "Live")]
pub struct Arguments {
    /// Send the prompts again, in scratch copies of the files that the session began with
    #[arg(long)]
    pub live: bool,
    /// How many times
    #[arg(short = 'n', long, value_name = "N", default_value = "1", requires = "live")]
    runs: NonZeroU16,
    /// Run this in the sandbox after each run. Exit code 0 passes
    #[arg(long, value_name = "CMD", requires = "live")]
    check: Option<String>,
    /// Stop a check after this long
    #[arg(long, value_name = "SECONDS", default_value = "1800", requires = "check")]
    check_timeout: u32,
    /// Use this file as the project's AGENTS.md
    #[arg(long, value_name = "FILE", requires = "live", value_parser = crate::paths::parser())]
    agents_md: Option<PathBuf>,
    /// Keep the copies
    #[arg(long, requires = "live")]
    keep: bool,
}

pub async fn run(
    config: &Config,
    options: &Options,
    log: &Log,
    arguments: &Arguments,
    json: bool,
) -> anyhow::Result<Exit> {
    let (script, audit) = match log {
        Log::Own(log) => {
            let mut reader = ScriptReader::default();
            log.fold(|state, record| reader.add(state, record))?;
            (reader.finish(log.folder())?, uncut_audit::read_with_history(&log.path))
        }
        Log::Codex(path) => audited(config, path).map(|session| (Script::of_codex(&session), session))?,
    };
    let runner = runner::new(config, options, "a live replay")?;
    let read = |path: &Path| {
        read_text(path, MAX_INSTRUCTION_BYTES).map_err(|error| usage!("cannot read {}: {error}", path.display()))
    };
    let plan = Plan {
        runs: arguments.runs.get(),
        check: arguments.check.clone(),
        check_timeout: Duration::from_secs(arguments.check_timeout.into()),
        instructions: arguments.agents_md.as_deref().map(read).transpose()?,
        given_folder: options.cwd.as_ref().map(|_| config.cwd.clone()),
        keeps_copies: arguments.keep,
    };
    let mut signals = Signals::listen()?;
    let replay = Replay::new(&runner, script, plan)?;

    let (mut original, mut runs) = (replay.original(audit)?, Vec::new());
    let ending = runner::unless_signalled(&runner, &mut signals, replay.run(&mut original, &mut runs)).await;
    // What was paid for is shown, however the rest went.
    if !runs.is_empty() {
        let text = if json { json!({"original": original, "runs": runs}).to_string() } else { table(&original, &runs) };
        if let Some(exit) = runner::print(text, &mut signals).await? {
            return Ok(exit);
        }
    }
    if arguments.keep {
        terminal::say(DIM, &format!("The copies are in {}", replay.folder().display()));
    }
    match ending {
        Ok(result) => result.map(|()| exit(&runs)),
        Err(signal) => Ok(signal),
    }
}

fn table(original: &Row, runs: &[Row]) -> String {
    let headings = ["run", ">partial", ">unread", ">steps", ">cache", ">cost", ">exit", "check", "model", "session"];
    table::text(&headings, [original].into_iter().chain(runs).map(cells))
}

fn cells(row: &Row) -> [String; 10] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let check = row.check.map(|check| match check {
        Check::Passed => "passed",
        Check::Failed => "FAILED",
        Check::TimedOut => "TIMED OUT",
    });
    [
        row.run.clone(),
        count(row.partial_outputs),
        row.unread_documents.to_string(),
        count(row.steps),
        or_dash(row.cache_hit_rate.map(|rate| format!("{:.0}%", rate * 100.0))),
        row.cost.to_string(),
        or_dash(row.exit_code.map(|code| code.to_string())),
        or_dash(check.map(Into::into)),
        or_dash(row.model.clone()),
        row.session.clone(),
    ]
}

fn exit(runs: &[Row]) -> Exit {
    let ends = |exit: Exit| runs.iter().any(|run| run.exit_code == Some(exit as u8));
    let fails_check = runs.iter().any(|run| run.check.is_some_and(|check| check != Check::Passed));
    match [Exit::KeyOrQuota, Exit::TryAgain, Exit::CheckFailed].into_iter().find(|&exit| ends(exit)) {
        Some(exit) => exit,
        None if fails_check => Exit::CheckFailed,
        None if ends(Exit::OverBudget) => Exit::OverBudget,
        None if runs.iter().any(|run| run.exit_code != Some(0)) => Exit::Failed,
        None => Exit::Finished,
    }
}
