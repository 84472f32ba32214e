//! `uncut eval`: a suite of tasks, each in a fresh copy.

mod tables;

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::Serialize;
use uncut_config::{Config, usage};
use uncut_eval::{Comparison, Eval, Report, Runner, Suite};

use super::runner;
use crate::exit::Exit;
use crate::options::Options;
use crate::print::terminal::{self, DIM};
use crate::signals::Signals;

#[derive(Args)]
#[command(disable_help_subcommand = true, subcommand_negates_reqs = true, mut_subcommands = crate::options::with_overrides)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    run: RunArguments,
    /// Print JSON in place of the table
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Args, Default, PartialEq)]
struct RunArguments {
    /// A folder of tasks, or a clone of QuixBugs or of Aider's polyglot benchmark
    #[arg(required = true, value_parser = crate::paths::parser())]
    suite: Option<PathBuf>,
    /// Run only the tasks with this name, in which * stands for anything; may be repeated
    #[arg(short, long = "task", value_name = "PATTERN", value_delimiter = ',')]
    tasks: Vec<String>,
    /// Run each task this many times; by default once
    #[arg(short = 'n', long, value_name = "N")]
    repeat: Option<NonZeroU16>,
    /// Keep the results in this file, and resume the run that it holds; by default one in uncut's home
    #[arg(long, value_name = "FILE", value_parser = crate::paths::parser())]
    results: Option<PathBuf>,
    /// Stop a check after this long, whatever its task says
    #[arg(long, value_name = "SECONDS")]
    check_timeout: Option<NonZeroU32>,
    /// Only try each task's check, with no work done and with its solution. No model is asked
    #[arg(long, conflicts_with_all = ["repeat", "results"])]
    dry_run: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Print the results of a run
    Show {
        /// Its file of results
        #[arg(value_parser = crate::paths::parser())]
        results: PathBuf,
    },
    /// Compare two runs task by task, with 95% confidence intervals
    Compare {
        /// The file of results to compare against
        #[arg(value_parser = crate::paths::parser())]
        a: PathBuf,
        /// The other run's
        #[arg(value_parser = crate::paths::parser())]
        b: PathBuf,
    },
}

pub async fn run(config: &Config, options: &Options, arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { action, run, json } = arguments;
    let Some(action) = action else { return run_suite(config, options, run, json).await };
    if run != RunArguments::default() {
        return Err(usage!("`show` and `compare` take only files of results and --json. Leave out the rest."));
    }
    let read = |path| Report::read(&config.cwd.join(path));
    terminal::print(&match action {
        Action::Show { results } => format(&read(results)?, json, tables::report)?,
        Action::Compare { a, b } => format(&Comparison::of(&read(a)?, &read(b)?)?, json, tables::comparison)?,
    })?;
    Ok(Exit::Finished)
}

async fn run_suite(config: &Config, options: &Options, arguments: RunArguments, json: bool) -> anyhow::Result<Exit> {
    let mut suite = Suite::load(&config.cwd.join(arguments.suite.unwrap_or_default()))?;
    suite.choose(&arguments.tasks)?;
    if let Some(seconds) = arguments.check_timeout {
        suite.set_check_timeout(seconds.get());
    }
    let runner = runner::new(config, options, "an eval")?;
    if arguments.dry_run {
        return dry_run(&runner, &suite, json).await;
    }
    // A copy is no part of the project that the user is in, so that project's settings do not apply.
    let mut in_copy = Options { cwd: Some("/".into()), trust: false, ..options.clone() }.load_config()?;
    // Paths in flags still start from the user's folder.
    in_copy.cwd.clone_from(&config.cwd);
    let (repeats, results) =
        (arguments.repeat.map_or(1, Into::into), arguments.results.map(|path| config.cwd.join(path)));
    let mut eval = Eval::open(&runner, &in_copy, &suite, repeats, results).await?;

    let mut signals = Signals::listen()?;
    let ending = runner::unless_signalled(&runner, &mut signals, eval.run()).await;
    // What was paid for is shown, however the rest went.
    let report = eval.report();
    if !report.attempts.is_empty()
        && let Some(exit) = runner::print(format(&report, json, tables::report)?, &mut signals).await?
    {
        return Ok(exit);
    }
    if report.not_run + report.faults > 0 {
        terminal::say(DIM, "The run is not finished. To go on, give the same command again.");
    }
    match ending {
        Ok(result) => result.map(|last_fault| exit(&report, last_fault)),
        Err(signal) => Ok(signal),
    }
}

async fn dry_run(runner: &Runner<'_>, suite: &Suite, json: bool) -> anyhow::Result<Exit> {
    let mut signals = Signals::listen()?;
    let tasks = match runner::unless_signalled(runner, &mut signals, uncut_eval::verify(runner, suite)).await {
        Ok(tasks) => tasks?,
        Err(signal) => return Ok(signal),
    };
    let exit = if tasks.iter().any(|task| task.broken.is_some()) { Exit::CheckFailed } else { Exit::Finished };
    Ok(runner::print(format(tasks.as_slice(), json, tables::verified)?, &mut signals).await?.unwrap_or(exit))
}

fn format<T: Serialize + ?Sized>(value: &T, json: bool, table: fn(&T) -> String) -> serde_json::Result<String> {
    if json { serde_json::to_string(value) } else { Ok(table(value)) }
}

/// An unsolved task is a result, and no failure of the run.
fn exit(report: &Report, last_fault: Option<u8>) -> Exit {
    match last_fault {
        Some(code) if code == Exit::KeyOrQuota as u8 => Exit::KeyOrQuota,
        Some(code) if code == Exit::TryAgain as u8 => Exit::TryAgain,
        Some(_) => Exit::Failed,
        None if !report.broken.is_empty() => Exit::CheckFailed,
        None => Exit::Finished,
    }
}
