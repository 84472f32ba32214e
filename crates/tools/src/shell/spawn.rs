//! Starts the process of a command that may run.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use uncut_protocol::ToolError;
use uncut_sandbox::{Child, Launch, SpawnError, Spawner, Tap};

use super::environment;
use super::exec_arguments::Arguments;
use super::job::Side;
use super::pipes::TappedScript;
use super::state::Shell;

pub const MAX_LIVE_COMMANDS: usize = 64;
/// A command cancelled as it starts may already have printed, so it is let start, and then killed like any other.
const START_GRACE: Duration = Duration::from_secs(1);

pub struct Spawn<'a> {
    pub shell: &'a Shell,
    pub arguments: &'a Arguments,
    /// Runs in place of the command as it was written.
    pub tapped: Option<&'a TappedScript>,
    pub side: Side,
    pub spawner: &'a Spawner,
    pub cwd: &'a Path,
}

impl Spawn<'_> {
    pub async fn unless_cancelled(
        &self,
        cancel: &CancellationToken,
    ) -> Option<Result<(Child, Option<Tap>), ToolError>> {
        let path = cancel.run_until_cancelled(self.shell.login_path().get()).await?;
        if cancel.is_cancelled() || self.shell.closing.is_cancelled() {
            return None;
        }
        let give_up = async {
            cancel.cancelled().await;
            tokio::time::sleep(START_GRACE).await;
        };
        tokio::select! {
            biased;
            spawned = self.with_path(path) => Some(spawned),
            () = give_up => None,
        }
    }

    async fn with_path(&self, path: Option<OsString>) -> Result<(Child, Option<Tap>), ToolError> {
        let Self { shell, arguments, tapped, side, spawner, cwd } = *self;
        let live = shell.live_ids();
        if live.len() >= MAX_LIVE_COMMANDS {
            return Err(ToolError(format!(
                "{MAX_LIVE_COMMANDS} commands are still running, which is the limit. Wait for one, or stop one by \
                 sending \"\\u0003\" with write_stdin. Their session ids: {}.",
                live.join(", ")
            )));
        }
        let program = arguments.program(&shell.settings.shell);
        let mut argv = vec![OsString::from(program)];
        let is_login = arguments.login == Some(true);
        if is_login {
            argv.push("-l".into());
        }
        argv.extend(["-c".into(), tapped.map_or(&arguments.cmd, |tapped| &tapped.source).into()]);
        let env = environment::for_command(shell.settings.env_on(side), cwd, path);
        let launch = Launch { argv, cwd: cwd.into(), env, terminal: arguments.tty == Some(true) };
        let is_in_doubt = is_login || (arguments.shell().is_none() && shell.login_path().has_failed());
        if is_in_doubt && !environment::reaches_its_command(spawner, &launch).await {
            let cure = if is_login { "Leave out `login`" } else { "Name another `shell`" };
            return Err(ToolError(format!(
                "Not run: the user's profile for {} starts another program or exits, so no command gets its turn. {cure}.",
                program.display()
            )));
        }

        let spawned = match tapped {
            Some(_) => spawner.spawn_tapped(&launch).await.map(|(child, tap)| (child, Some(tap))),
            None => spawner.spawn(&launch).await.map(|child| (child, None)),
        };
        spawned.map_err(|error| {
            ToolError(match error {
                SpawnError::Exec(_) if !cwd.is_dir() => {
                    format!("There is no folder {}. Set workdir to one that exists.", cwd.display())
                }
                SpawnError::Exec(error) => format!(
                    "The shell {} could not start in {}: {error}. Name another shell or workdir.",
                    program.display(),
                    cwd.display()
                ),
                error => format!("The command could not start: {error}."),
            })
        })
    }
}
