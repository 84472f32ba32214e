//! `uncut sandbox`: one command, confined as the model's would be.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};
use uncut_config::{Config, environment};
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
pub async fn run(config: &Config, Arguments { command }: Arguments) -> anyhow::Result<ExitCode> {
    let sandbox = uncut_runtime::sandbox::prepare(config)?;
    terminal::warn_all(&config.warnings);
    terminal::warn_all(&sandbox.warnings);
    let env =
        [environment::for_commands(config), sandbox.env, vec![("PWD".into(), config.cwd.clone().into())]].concat();
    let launch = Launch { argv: command, cwd: config.cwd.clone(), env, terminal: false };
    let (spawner, mut interrupts) = (Spawner::new(sandbox.policy), signal(SignalKind::interrupt())?);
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
