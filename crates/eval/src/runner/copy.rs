//! One scratch copy, and running this same program in it.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use base64::Engine;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use uncut_protocol::{Goal, Image};

use super::context::Runner;
use super::scratch::Scratch;
use super::{files, flags};

const CHECK_TAIL_BYTES: u64 = 2000;

/// Those of `uncut exec` that decide whether to go on.
pub mod exit_code {
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const CHECK_FAILED: u8 = 3;
    pub const KEY_OR_QUOTA: u8 = 5;
}

pub struct WorkCopy<'a> {
    runner: &'a Runner<'a>,
    scratch: &'a Scratch,
    /// Holds the copy, its temporary folder, and what is handed to the runs.
    pub folder: PathBuf,
    /// The copy itself.
    pub root: PathBuf,
    pub cwd: PathBuf,
    /// For each `uncut` that is started here, after the user's own.
    pub flags: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Prompt {
    pub text: String,
    pub images: Vec<Image>,
    pub piped: Vec<u8>,
    pub output_schema: Option<serde_json::Value>,
    pub goal: Option<Goal>,
    /// For a review, what it is about and its diff.
    pub review: Option<(String, Vec<u8>)>,
}

/// The session that a prompt goes to.
pub enum Session<'a> {
    New,
    Named(&'a str),
    Latest,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Passed,
    Failed,
    TimedOut,
}

pub struct Checked {
    /// `None` if it ran out of time.
    pub exit_code: Option<u8>,
    /// The end of what it printed, under a line that says how much that is. `None` if it passed or printed nothing.
    pub output: Option<String>,
}

impl Checked {
    pub fn result(&self) -> Check {
        match self.exit_code {
            Some(0) => Check::Passed,
            Some(_) => Check::Failed,
            None => Check::TimedOut,
        }
    }
}

impl<'a> WorkCopy<'a> {
    /// An empty one, in place of any earlier one of that name.
    pub fn new(runner: &'a Runner<'a>, scratch: &'a Scratch, name: &str) -> anyhow::Result<Self> {
        let folder = scratch.path.join(name);
        let root = folder.join("project");
        files::remove(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
        for path in [&root, &folder.join("tmp")] {
            fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))?;
        }
        Ok(Self { runner, scratch, folder, cwd: root.clone(), root, flags: Vec::new() })
    }

    pub fn answer_file(&self) -> PathBuf {
        self.folder.join("answer")
    }

    /// Runs one turn, and returns its exit code.
    pub async fn send(&self, prompt: &Prompt, session: Session<'_>) -> anyhow::Result<u8> {
        let mut command = self.uncut(flags::mode_for_turns(self.runner))?;
        match session {
            Session::New => command.arg("exec"),
            Session::Named(name) => command.args(["exec", "--session-id", name]),
            Session::Latest => command.args(["exec", "resume", "--last"]),
        };
        fs::write(self.answer_file(), "")?;
        command.arg("--output-last-message").arg(self.answer_file());
        for (index, image) in prompt.images.iter().enumerate() {
            let bytes = base64::prelude::BASE64_STANDARD.decode(&image.base64).context("a logged image is damaged")?;
            command.arg("--image").arg(self.hand_over(&format!("image-{index}"), &bytes)?);
        }
        if let Some(Goal { check, timeout, is_fresh, attempts }) = &prompt.goal {
            command.args([format!("--until={check}"), format!("--attempts={attempts}")]);
            command.arg(format!("--check-timeout={}", timeout.as_secs())).args(is_fresh.then_some("--fresh"));
        }
        if let Some((subject, diff)) = &prompt.review {
            command.args(["review", "--stored-diff"]).arg(self.hand_over("diff", diff)?).arg(subject);
        } else if let Some(schema) = &prompt.output_schema {
            command.arg("--output-schema").arg(self.hand_over("schema.json", schema.to_string().as_bytes())?);
        }
        // Stdin takes a prompt of any length, but is needed for piped input.
        let Prompt { text, piped, .. } = prompt;
        let (argument, input) = if piped.is_empty() { ("-", text.as_bytes()) } else { (text.as_str(), &**piped) };
        command.args(["--", argument]).stdin(File::open(self.hand_over("stdin", input)?)?).stdout(Stdio::null());
        Ok(self.finish(command, Duration::MAX).await?.unwrap_or(exit_code::FAILED))
    }

    /// Runs a shell command in the sandbox.
    pub async fn check(&self, check: &str, limit: Duration) -> anyhow::Result<Checked> {
        let mut output = tempfile::tempfile_in(&self.folder)?;
        let mut command = self.uncut(flags::mode_for_checks(self.runner))?;
        let answer = format!("UNCUT_ANSWER={}", self.answer_file().display());
        command.args(["sandbox", "--", "env", &answer, "sh", "-c", check]);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let exit_code = self.finish(command, limit).await?;

        let (length, mut tail) = (output.metadata()?.len(), Vec::new());
        if exit_code == Some(0) || length == 0 {
            return Ok(Checked { exit_code, output: None });
        }
        output.seek(SeekFrom::Start(length.saturating_sub(CHECK_TAIL_BYTES)))?;
        output.take(CHECK_TAIL_BYTES).read_to_end(&mut tail)?;
        let part =
            if length > CHECK_TAIL_BYTES { format!("The last {CHECK_TAIL_BYTES} bytes of the") } else { "The".into() };
        let output = format!("{part} check's output:\n{}", uncut_text::decode(&tail).trim_end());
        Ok(Checked { exit_code, output: Some(output) })
    }

    /// Frees the disk for the next run. A failure harms nothing, since no later run uses what is left.
    pub fn remove(self) {
        let _ = files::remove(&self.folder);
    }

    fn uncut(&self, mode: &str) -> anyhow::Result<Command> {
        let mut command = Command::new(std::env::current_exe().context("cannot find uncut itself")?);
        for name in uncut_runtime::git::LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.args(flags::chosen(self.runner)).args(&self.flags).args(["--sandbox", mode]);
        command.arg("--end-when-unlocked").arg(self.scratch.lock_file());
        command.current_dir(&self.cwd).env("PWD", &self.cwd);
        command.env("TMPDIR", self.folder.join("tmp")).env("UNCUT_HOME", &self.runner.config.home);
        Ok(command)
    }

    fn hand_over(&self, name: &str, bytes: &[u8]) -> anyhow::Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Waits for the exit code. On a stop or at the limit, the child is asked to end, and is waited for.
    async fn finish(&self, mut command: Command, limit: Duration) -> anyhow::Result<Option<u8>> {
        let mut child = command.kill_on_drop(true).spawn().context("cannot start uncut")?;
        tokio::select! {
            biased;
            () = self.runner.stop.cancelled() => {}
            status = child.wait() => return Ok(Some(status?.code().map_or(exit_code::FAILED, |code| code as u8))),
            () = tokio::time::sleep(limit) => {}
        }
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process(pid, Signal::TERM)?;
        }
        child.wait().await?;
        if self.runner.stop.is_cancelled() {
            bail!("the run was interrupted");
        }
        Ok(None)
    }
}
