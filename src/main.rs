//! The `uncut` binary: flags, one module for each command, signals and printing.

mod background;
mod cli;
mod commands;
mod exit;
mod options;
mod paths;
mod print;
mod signals;

use std::process::ExitCode;
use std::time::Duration;

use clap::CommandFactory;
use uncut_tui::Pick;

use crate::cli::{Cli, Command};
use crate::commands::{
    acp, attach, audit, doctor, eval, exec, first_run, import, interactive, interface, login, manual, mcp, models,
    replay, sandbox, sessions, undo, worktrees,
};
use crate::exit::Exit;
use crate::print::terminal;

/// By then, the code that reads flags and settings and opens a session has run, and most of it never runs again.
const START_UP_TIME: Duration = Duration::from_millis(250);

fn main() -> ExitCode {
    uncut_sandbox::use_built_in_name_lookup();
    let _ = std::thread::Builder::new().spawn(uncut_config::warm_up);
    run_to_end(Cli::from_args()).unwrap_or_else(|error| {
        terminal::error(&format!("{error:#}"));
        Exit::of_error(&error).into()
    })
}

fn run_to_end(cli: Cli) -> anyhow::Result<ExitCode> {
    if let Some(lock) = &cli.end_when_unlocked {
        signals::terminate_when_unlocked(lock)?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // A debugger would lose its breakpoints.
    if !cfg!(debug_assertions) {
        runtime.spawn(async {
            tokio::time::sleep(START_UP_TIME).await;
            uncut_sandbox::unmap_program_pages();
        });
    }
    let exit = runtime.block_on(run(cli));
    // A name lookup that hangs, or a write that nobody reads, must not hold up the exit.
    runtime.shutdown_background();
    exit
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli.command {
        // Each of an editor's sessions loads the configuration of its own folder.
        Some(Command::Acp(arguments)) => return acp::run(cli.options, arguments).await.map(Into::into),
        Some(Command::Completion { shell }) => return manual::completion(Cli::definition(), shell).map(Into::into),
        Some(Command::Man) => return manual::man_page(Cli::definition(), &Cli::command()).map(Into::into),
        _ => {}
    }
    if let Some(Command::Exec(arguments)) = &cli.command
        && arguments.detach
        && !cli.options.in_background
    {
        return Ok(match background::start_detached().await? {
            Ok(id) => terminal::print(&id).map(|()| Exit::Finished.into())?,
            Err(code) => code.into(),
        });
    }
    let alternative = cli.headless_alternative().filter(|_| !cli.options.in_background);
    if cli.runs_commands() && alternative.is_none() {
        // The answer is kept, and finding it takes as long as reading the settings.
        let _ = std::thread::Builder::new().spawn(uncut_sandbox::Host::detect);
    }

    let command = match cli.command {
        // These load the configuration themselves, since even a mistake in that must not leave an earlier answer in place.
        Some(Command::Review(arguments)) => return exec::run(&cli.options, arguments.into()).await.map(Into::into),
        Some(Command::Exec(arguments)) => return exec::run(&cli.options, arguments).await.map(Into::into),
        other => other,
    };
    let mut config = cli.options.load_config()?;
    if let Some(alternative) = alternative {
        interface::check_terminal(alternative)?;
        config = first_run::guide(config, &cli.options).await?;
    }

    let Some(command) = command else { return interactive::start(config, cli.first, &cli.options).await };
    if matches!(command, Command::Sessions(_) | Command::Audit(_) | Command::Attach(_)) {
        uncut_config::environment::mask_credentials(&config);
    }
    let exit = match command {
        Command::Resume(arguments) => {
            return interactive::reopen(config, Pick::Resume, arguments, &cli.options).await;
        }
        Command::Fork(arguments) => return interactive::reopen(config, Pick::Fork, arguments, &cli.options).await,
        Command::Attach(arguments) => return attach::attach(&config, arguments).await,
        Command::Send(arguments) => attach::send(&config, arguments).await,
        Command::Stop(arguments) => attach::stop(&config, arguments).await,
        Command::Sessions(arguments) => sessions::run(&config, arguments).await,
        Command::Audit(arguments) => audit::run(&config, cli.options.model, arguments),
        Command::Diff(arguments) => undo::diff(&config, arguments),
        Command::Undo(arguments) => undo::undo(&config, arguments),
        Command::Worktrees(arguments) => worktrees::run(&config, arguments),
        Command::Replay(arguments) => replay::run(&config, &cli.options, arguments).await,
        Command::Eval(arguments) => eval::run(&config, &cli.options, arguments).await,
        Command::Sandbox(arguments) => return sandbox::run(config, arguments, cli.options.worktree).await,
        Command::Login(arguments) => login::login(&config, arguments),
        Command::Logout(arguments) => login::logout(&config, arguments),
        Command::Models(arguments) => models::run(&config, arguments).await,
        Command::Mcp(arguments) => mcp::run(&config, arguments).await,
        Command::Import(arguments) => import::run(&config, arguments),
        Command::Acp(_) | Command::Completion { .. } | Command::Man | Command::Exec(_) | Command::Review(_) => {
            unreachable!("these have returned above")
        }
        Command::Doctor(arguments) => doctor::run(&config, arguments).await,
    };
    exit.map(Into::into)
}
