//! A session's own process, which outlives the terminal or the shell that started it.
//!
//! A session cannot move between processes, so this program starts itself again, with the same arguments and one more.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::mpsc::UnboundedSender;
use uncut_protocol::front_end::Update;

fn spawn(set_up: impl FnOnce(&mut Command) -> &mut Command) -> anyhow::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    set_up(command.arg("--in-background").args(std::env::args_os().skip(1)))
        .spawn()
        .context("cannot start the session's process")
}

/// Starts the process that a terminal is the client of. Also gives what that says on stderr.
pub fn start_for_terminal() -> anyhow::Result<(tokio::net::UnixStream, Option<ChildStderr>)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut child = spawn(|command| command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped()))?;
    Ok((for_tokio(ours)?, child.stderr.take()))
}

/// Only a crash or a failure to start prints anything there.
pub async fn show_errors(stderr: ChildStderr, updates: UnboundedSender<Update>) {
    let mut lines = BufReader::new(stderr).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let _ = updates.send(Update::Refused(line));
    }
}

/// In that process: leaves the terminal, and gives the line to the interface.
pub fn line_to_terminal() -> io::Result<tokio::net::UnixStream> {
    rustix::process::setsid()?;
    let line = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    for_tokio(line.into())
}

fn for_tokio(stream: UnixStream) -> io::Result<tokio::net::UnixStream> {
    stream.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(stream)
}

/// Starts the process of `exec --detach`. Gives the session's id once that is running, or else the process's exit code.
pub async fn start_detached() -> anyhow::Result<Result<String, u8>> {
    let mut child = spawn(|command| command.stdout(Stdio::piped()))?;
    let stdout = child.stdout.take().context("the session's process has no stdout")?;
    match BufReader::new(stdout).lines().next_line().await? {
        Some(id) => Ok(Ok(id)),
        None => Ok(Err(child.wait().await?.code().and_then(|code| code.try_into().ok()).unwrap_or(1))),
    }
}

/// In that process: lets go of the caller's terminal and pipes, and reports the id.
pub fn let_go(id: &str) -> io::Result<()> {
    let mut caller = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::process::setsid()?;
    // A pipe may still bring input.
    if io::stdin().is_terminal() {
        rustix::stdio::dup2_stdin(&null)?;
    }
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    writeln!(caller, "{id}")
}
