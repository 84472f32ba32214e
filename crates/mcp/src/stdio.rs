//! A server that is a program. It runs under the warden, so none of its processes outlives uncut.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use uncut_sandbox::{Child, Launch, Spawner};

use crate::lines::Lines;
use crate::{ServerContext, ServerSettings};

/// What a program needs to find its files and the network. Anything else must be named in `env_vars`.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
    "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE",
];
const STDERR_TAIL_BYTES: usize = 1000;
const GRACE: Duration = Duration::from_millis(500);
const TIME_TO_SAVE: Duration = Duration::from_secs(3);

/// Dropping it kills the program.
pub(crate) struct Process {
    child: Child,
    stderr_tail: JoinHandle<String>,
    exit: Option<Option<i32>>,
}

pub(crate) async fn start(
    command: &str,
    settings: &ServerSettings,
    server_context: &ServerContext,
    spawner: &Spawner,
) -> Result<(Process, Lines), String> {
    let is_passed = |name: &str| {
        INHERITED.iter().any(|known| known.eq_ignore_ascii_case(name))
            || settings.env_vars.iter().any(|own| own.name() == name)
    };
    let inherited = server_context.env.iter().filter(|(name, _)| name.to_str().is_some_and(is_passed));
    let own = settings.env.iter().map(|(name, value)| (name.into(), with_home(value)));
    let launch = Launch {
        argv: [command].into_iter().chain(settings.args.iter().map(String::as_str)).map(with_home).collect(),
        cwd: settings.cwd.as_ref().map_or_else(|| server_context.cwd.clone(), |cwd| server_context.cwd.join(cwd)),
        env: inherited.map(|(name, value)| (name.clone(), value.clone())).chain(own).collect(),
        terminal: false,
    };
    let started = spawn(&launch, spawner).await;
    started.map_err(|error| format!("cannot run `{command}` in {}: {error}", launch.cwd.display()))
}

/// No shell stands between, to expand `~/`.
fn with_home(word: &str) -> OsString {
    if word.starts_with("~/") { uncut_sandbox::join("".as_ref(), word.as_ref()).into() } else { word.into() }
}

async fn spawn(launch: &Launch, spawner: &Spawner) -> io::Result<(Process, Lines)> {
    let ((stdin, input), (output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
    let child = spawner.spawn_on(launch, streams).await.map_err(io::Error::other)?;
    let pipes = Lines::new(Receiver::from_owned_fd(output.into())?, Sender::from_owned_fd(input.into())?);
    let stderr_tail = tokio::spawn(tail(Receiver::from_owned_fd(errors.into())?));
    Ok((Process { child, stderr_tail, exit: None }, pipes))
}

/// Reads to the end, since a server whose stderr fills up would stall.
async fn tail(mut errors: Receiver) -> String {
    let (mut kept, mut buffer) = (Vec::new(), [0; 8192]);
    while let Ok(count @ 1..) = errors.read(&mut buffer).await {
        kept.extend_from_slice(&buffer[..count]);
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}

impl Process {
    /// Cancel-safe.
    pub async fn exited(&mut self) -> Option<i32> {
        if self.exit.is_none() {
            self.exit = Some(self.child.wait().await);
        }
        self.exit.flatten()
    }

    /// Gives it a moment to leave by itself, asks it to, kills what is left, and says how it ended.
    pub async fn stop(mut self) -> String {
        let code = timeout(GRACE, self.exited()).await.ok().flatten();
        if self.exit.is_none() {
            self.child.terminate();
            let _ = timeout(TIME_TO_SAVE, self.exited()).await;
        }
        self.child.kill();
        let said = timeout(GRACE, self.stderr_tail).await.ok().and_then(Result::ok).filter(|said| !said.is_empty());
        let code = code.map_or(String::new(), |code| format!(" (exit code {code})"));
        code + &said.map_or(String::new(), |said| format!(". Its stderr ends: {said}"))
    }
}
