//! `uncut replay`: a session's requests rebuilt from its log, or its prompts sent again.

mod limits;
mod live;
mod log;
mod outline;
mod steps;

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use uncut_config::Config;
use uncut_config::usage;

use self::limits::OtherLimit;
use self::log::{Log, OwnLog};
use self::steps::{Steps, Verdict};
use crate::exit::Exit;
use crate::options::Options;
use crate::print::terminal;

#[derive(Args)]
pub struct Arguments {
    /// An id or its start, a session's folder or log, or a Codex log
    #[arg(value_parser = crate::paths::parser())]
    session: PathBuf,
    /// Print what the model was sent at this step
    #[arg(long, value_name = "N", conflicts_with = "live")]
    show: Option<NonZeroUsize>,
    /// Print JSON. With --show, the exact body
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    live: live::Arguments,
}

pub async fn run(config: &Config, options: &Options, arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { session, show: step, json, live } = arguments;
    let log = Log::find(config, &session)?;
    if live.live {
        return live::run(config, options, &log, &live, json).await;
    }
    terminal::warn_all(&config.warnings);
    let limit = OtherLimit::from_flags(config);
    match (log, step, limit) {
        (Log::Own(log), Some(step), _) => show(&log, step.get(), json),
        (Log::Own(log), None, limit) => verify(&log, limit, json),
        (Log::Codex(path), None, Some(limit)) => judge_codex(config, &path, limit, json),
        (Log::Codex(path), ..) => Err(usage!(
            "{} is not one of uncut's logs, and only those let requests be rebuilt. For a Codex log, use \
             -c tool_output_token_limit=N or --live.",
            path.display()
        )),
    }
}

fn verify(log: &OwnLog, mut limit: Option<OtherLimit>, json: bool) -> anyhow::Result<Exit> {
    let mut steps = Steps::default();
    let damaged = log.fold(|state, record| {
        steps.check(state, record);
        if let Some(limit) = &mut limit {
            limit.judge(state, record, steps.steps.len());
        }
    })?;
    if damaged > 0 && steps.steps.is_empty() {
        terminal::error("the log is damaged, and holds no request that can be checked");
        return Ok(Exit::CheckFailed);
    }
    if json {
        let mut report = serde_json::to_value(&steps)?;
        if let Some(limit) = &limit {
            report["limit"] = limit.to_json();
        }
        terminal::print(&report.to_string())?;
    } else {
        let details = limit.map_or_else(|| steps.listing(), |limit| limit.report());
        terminal::print(&format!("{details}\n\n{}", steps.summary()))?;
    }
    let Some(first) = steps.with(Verdict::Differs).next() else { return Ok(Exit::Finished) };
    terminal::error(&first.mismatch());
    Ok(Exit::CheckFailed)
}

fn judge_codex(config: &Config, path: &Path, mut limit: OtherLimit, json: bool) -> anyhow::Result<Exit> {
    limit.judge_codex(&log::audited(config, path)?);
    terminal::print(&if json { serde_json::json!({"limit": limit.to_json()}).to_string() } else { limit.report() })?;
    Ok(Exit::Finished)
}

fn show(log: &OwnLog, number: usize, json: bool) -> anyhow::Result<Exit> {
    let (mut steps, mut body) = (Steps::default(), None);
    log.fold(|state, record| {
        if steps.steps.len() < number {
            body = steps.check(state, record);
        }
    })?;
    let missing =
        || usage!("there is no step {number}: the session has {}. Leave out --show to list them.", steps.steps.len());
    let step = steps.steps.get(number - 1).ok_or_else(missing)?;
    match body {
        Some(body) if json => print_exactly(&body)?,
        Some(body) => terminal::print(&outline::outline(&body).context("cannot lay the request out. Use --json")?)?,
        None => {}
    }
    match step.verdict {
        Verdict::Matches => Ok(Exit::Finished),
        Verdict::Unchecked => anyhow::bail!("the log does not say how the summary of step {number} was asked for"),
        Verdict::Differs => {
            terminal::error(&step.mismatch());
            Ok(Exit::CheckFailed)
        }
    }
}

/// With no newline after it, so that a pipe gets the bytes that were hashed.
fn print_exactly(body: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    if stdout.is_terminal() {
        return terminal::print(&String::from_utf8_lossy(body));
    }
    terminal::unless_reader_left(stdout.write_all(body).and_then(|()| stdout.flush()))
}
