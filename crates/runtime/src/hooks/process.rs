//! Running one of the user's programs, outside the sandbox and within limits of time and output.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use uncut_config::{Config, environment};
use uncut_sandbox::{Child, Launch, Policy, Spawner};

/// For each of stdout and stderr.
const MAX_OUTPUT_BYTES: usize = 32 << 20;

pub struct Runner {
    spawner: Spawner,
    shell: PathBuf,
    cwd: PathBuf,
    env: Vec<(OsString, OsString)>,
}

pub struct Exited {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Runner {
    /// Starts nothing yet.
    pub fn new(config: &Config) -> Self {
        let mut env = environment::for_commands(config);
        env.push(("UNCUT_PROJECT_DIR".into(), config.project_root.clone().into()));
        env.push(("CLAUDE_PROJECT_DIR".into(), config.project_root.clone().into()));
        let spawner = Spawner::new(Arc::new(Policy::unconfined()));
        Self { spawner, shell: environment::shell_program(), cwd: config.cwd.clone(), env }
    }

    pub fn in_shell(&self, command: &str) -> Vec<OsString> {
        vec![self.shell.clone().into(), "-c".into(), command.into()]
    }

    /// An error reads as the end of "the hook …". Dropping the future kills the program's tree.
    pub async fn run(&self, argv: Vec<OsString>, input: &[u8], limit: Duration) -> anyhow::Result<Exited> {
        let (child, mut streams) = self.start(argv, input).await.context("could not start")?;
        let ended = tokio::time::timeout(limit, collect(&child, &mut streams)).await;
        let Ok(code) = ended else { bail!("was stopped after {} s, its timeout", limit.as_secs_f64()) };
        let [stdout, stderr] = streams.map(|stream| uncut_text::decode(&stream.bytes).into_owned());
        Ok(Exited { code: code?, stdout, stderr })
    }

    async fn start(&self, argv: Vec<OsString>, input: &[u8]) -> anyhow::Result<(Child, [Stream; 2])> {
        // With a file, a program may read its input late or never.
        let mut stdin = tokio::fs::File::from_std(tempfile::tempfile()?);
        stdin.write_all(input).await?;
        stdin.flush().await?;
        stdin.rewind().await?;
        let ((stdout, our_stdout), (stderr, our_stderr)) = (pipe::pipe()?, pipe::pipe()?);
        let (stdout, stderr) = (stdout.into_blocking_fd()?, stderr.into_blocking_fd()?);
        let launch = Launch { argv, cwd: self.cwd.clone(), env: self.env.clone(), terminal: false };
        let child = self.spawner.spawn_on(&launch, [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]).await?;
        Ok((child, [our_stdout, our_stderr].map(|pipe| Stream { pipe, bytes: Vec::new(), is_open: true })))
    }

    pub async fn shut_down(&self) {
        self.spawner.shut_down().await;
    }
}

/// Ends when the program does, even if something that it left behind holds a pipe open.
async fn collect(child: &Child, [stdout, stderr]: &mut [Stream; 2]) -> anyhow::Result<i32> {
    let code = loop {
        tokio::select! {
            code = child.wait() => break code.context("was lost, with the process that supervised it")?,
            read = stdout.read(), if stdout.is_open => read?,
            read = stderr.read(), if stderr.is_open => read?,
        }
    };
    for stream in [stdout, stderr] {
        let mut rest = vec![0; rustix::io::ioctl_fionread(&stream.pipe)? as usize];
        let length = rustix::io::read(&stream.pipe, &mut rest[..]).unwrap_or(0);
        stream.bytes.extend(&rest[..length]);
    }
    Ok(code)
}

struct Stream {
    pipe: pipe::Receiver,
    bytes: Vec<u8>,
    is_open: bool,
}

impl Stream {
    /// Cancel-safe.
    async fn read(&mut self) -> anyhow::Result<()> {
        self.bytes.reserve(64 << 10);
        self.is_open = self.pipe.read_buf(&mut self.bytes).await? > 0;
        ensure!(self.bytes.len() <= MAX_OUTPUT_BYTES, "was stopped for printing over {} MiB", MAX_OUTPUT_BYTES >> 20);
        Ok(())
    }
}

impl Exited {
    /// For a failure's warning. It reads as the end of "the hook …".
    pub fn complaint(&self) -> String {
        const MAX_BYTES: usize = 2000;
        let said = if self.stderr.trim().is_empty() { self.stdout.trim() } else { self.stderr.trim() };
        let start = said.ceil_char_boundary(said.len().saturating_sub(MAX_BYTES));
        match (said, start) {
            ("", _) => format!("exited with code {}", self.code),
            (_, 0) => format!("exited with code {}: {said}", self.code),
            _ => format!("exited with code {}: [{start} bytes left out] {}", self.code, &said[start..]),
        }
    }
}
