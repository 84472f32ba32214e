//! Running the binary in a world.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::checks::{WAIT_LIMIT, excerpt};
use crate::{Provider, Request, Script, Terminal, wait_until};

/// A run that has not started. Its stdin is `/dev/null` unless a method says otherwise.
#[must_use]
pub struct Invocation<'a> {
    provider: &'a Provider,
    /// Where relative paths start.
    project: &'a Path,
    /// Where the files for stdout and stderr go.
    scratch: &'a Path,
    command: Command,
    script: Option<Script>,
    input: Option<Vec<u8>>,
}

impl<'a> Invocation<'a> {
    pub(crate) fn new(provider: &'a Provider, project: &'a Path, scratch: &'a Path, mut command: Command) -> Self {
        command.stdin(Stdio::null()).process_group(0);
        Self { provider, project, scratch, command, script: Some([].into()), input: None }
    }

    pub fn script(self, script: impl Into<Script>) -> Self {
        Self { script: Some(script.into()), ..self }
    }

    /// Leaves the provider to a run that is under way.
    pub fn beside(self) -> Self {
        Self { script: None, ..self }
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    /// Adds `-c KEY=VALUE`.
    pub fn set(self, setting: &str) -> Self {
        self.args(&["-c", setting])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// A relative path is in the project.
    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(self.project.join(folder));
        self
    }

    /// Pipes `input` to stdin, and closes it.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self.stdin_open() }
    }

    /// A pipe that stays open, for [`Running::write_stdin`].
    pub fn stdin_open(mut self) -> Self {
        self.command.stdin(Stdio::piped());
        self
    }

    pub fn stdin_file(mut self, path: impl AsRef<Path>) -> Self {
        self.command.stdin(File::open(self.project.join(path)).unwrap());
        self
    }

    #[track_caller]
    pub fn ok(self) -> Run {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        self.spawn().exits(code)
    }

    /// Starts it on a terminal of its own.
    pub fn terminal(self, columns: u16, rows: u16) -> Terminal {
        if let Some(script) = self.script {
            self.provider.play(script);
        }
        Terminal::open(&self.command, columns, rows)
    }

    pub fn spawn(mut self) -> Running<'a> {
        if let Some(script) = self.script {
            self.provider.play(script);
        }
        // Files, because a child that outlives uncut would keep a pipe open.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(self.scratch).unwrap());
        let mut child = self.command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        if let Some(input) = self.input {
            let mut stdin = child.stdin.take().unwrap();
            std::thread::spawn(move || stdin.write_all(&input));
        }
        Running { provider: self.provider, child, stdout, stderr }
    }
}

/// Dropping it kills the process.
pub struct Running<'a> {
    provider: &'a Provider,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running<'_> {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn write_stdin(&mut self, text: &str) {
        self.child.stdin.as_mut().expect("stdin is not open").write_all(text.as_bytes()).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        wait_until(&format!("stderr has {text:?}"), || self.stderr().contains(text));
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        wait_until(&format!("request {count} arrives"), || self.provider.requests().len() >= count);
    }

    /// Waits for the end. Death by a signal is the negative of its number.
    #[track_caller]
    pub fn exits(mut self, expected: i32) -> Run {
        let deadline = Instant::now() + WAIT_LIMIT;
        let status = loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                break status;
            }
            assert!(Instant::now() < deadline, "uncut did not end. stderr:\n{}", excerpt(&self.stderr()));
            std::thread::sleep(std::time::Duration::from_millis(2));
        };
        let run = Run { stdout: self.stdout(), stderr: self.stderr(), requests: self.provider.requests() };
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        assert!(code == expected, "exit {code}, not {expected}. stderr:\n{}", excerpt(&run.stderr));
        run
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Run {
    pub stdout: String,
    pub stderr: String,
    pub requests: Vec<Request>,
}

impl Run {
    #[track_caller]
    pub fn first(&self) -> &Request {
        self.requests.first().expect("no request was made")
    }

    #[track_caller]
    pub fn last(&self) -> &Request {
        self.requests.last().expect("no request was made")
    }

    /// Stdout as JSON lines.
    pub fn events(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {}", excerpt(line)));
        self.stdout.lines().map(parse).collect()
    }

    /// Checks that each request extends the one before.
    #[track_caller]
    pub fn assert_prompt_only_grew(&self) {
        for pair in self.requests.windows(2) {
            crate::assert_extends(&pair[0], &pair[1]);
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
