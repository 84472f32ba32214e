//! `uncut sandbox`: one command, confined as the model's would be.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_blocking;
use uncut_config::Config;
use uncut_network::{Bridge, Lease};
use uncut_protocol::{Event, Events};
use uncut_sandbox::{Launch, SpawnError, Spawner};

use crate::exit::Exit;
use crate::print::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Exits as the command did, or as a shell does for one that cannot start.
pub async fn run(
    mut config: Config,
    Arguments { command }: Arguments,
    wants_worktree: bool,
) -> anyhow::Result<ExitCode> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    if wants_worktree {
        // An interrupt waits for this, so that no worktree is left half made.
        config = spawn_blocking(move || uncut_runtime::worktree::enter_new(&mut config).map(|()| config)).await??;
        terminal::say(terminal::DIM, &format!("worktree: {}", config.work_root.display()));
        if interrupts.recv().now_or_never().is_some() {
            return Ok(Exit::Interrupted.into());
        }
    }
    let config = &config;
    let sandbox = uncut_runtime::sandbox::prepare(config)?;
    terminal::warn_all(&config.warnings);
    terminal::warn_all(&sandbox.warnings);
    let launch = Launch { argv: command, cwd: config.cwd.clone(), env: sandbox.environment(config), terminal: false };
    let spawner = Arc::new(Spawner::new(sandbox.policy));
    let events = Events::new(|event| {
        if let Event::Warning(warning) = event {
            terminal::warn(&warning);
        }
    });
    let gateway = uncut_runtime::sandbox::gateway(config, Default::default(), events);
    let (bridge, lease) = (Bridge::new(spawner.clone(), gateway), Lease::default());
    if sandbox.uses_gateway {
        bridge.open_for(&lease).await;
    }
    let code = match spawner.spawn_attached(&launch).await {
        Ok(child) => loop {
            tokio::select! {
                code = child.wait() => break code.map_or(Exit::Failed as u8, |code| code as u8),
                _ = interrupts.recv() => child.interrupt(),
            }
        },
        Err(SpawnError::Exec(error)) => {
            terminal::error(&format!("cannot run {}: {error}", launch.argv[0].display()));
            if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
        }
        Err(error) => return Err(error.into()),
    };
    spawner.shut_down().await;
    terminal::warn_all(&spawner.take_warnings());
    Ok(code.into())
}
