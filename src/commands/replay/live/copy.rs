//! One scratch copy, and running this same program in it.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use uncut_config::Config;
use uncut_config::instructions;
use uncut_config::usage;

use super::flags;
use super::script::{Prompt, redirected};
use super::start::Start;
use crate::exit::Exit;
use crate::print::terminal::{self, DIM};
use crate::signals::Signals;

const CHECK_TAIL_BYTES: u64 = 2000;

pub struct Copy {
    /// Holds the copy, its temporary folder, and what is handed to the runs.
    folder: PathBuf,
    root: PathBuf,
    pub cwd: PathBuf,
    /// Folders that prompts may name, each with its place in the copy.
    redirects: Vec<(PathBuf, PathBuf)>,
    home: PathBuf,
    flags: Vec<String>,
}

/// A signal ended the replay.
#[derive(Debug, thiserror::Error)]
#[error("the replay was interrupted")]
pub struct Interrupted(pub Exit);

impl Copy {
    /// `cwd` is where in the project the work goes on.
    pub fn make(
        config: &Config,
        start: &Start,
        folder: PathBuf,
        cwd: &Path,
        chosen: &[String],
    ) -> anyhow::Result<Self> {
        let root = folder.join("project");
        let project =
            start.write_out(config, &root).context("cannot make a copy. Give -C another folder to start from")?;
        if folder.starts_with(&project) {
            return Err(usage!("the temporary folder is inside {}. Set TMPDIR to another.", project.display()));
        }
        fs::create_dir(folder.join("tmp"))?;
        // A symlink must not lead the work back to the project.
        let cwd = cwd.strip_prefix(&project).ok().and_then(|rest| root.join(rest).canonicalize().ok());
        let cwd = cwd.filter(|cwd| cwd.starts_with(&root)).unwrap_or_else(|| root.clone());
        let flags = [chosen, &flags::confining(config, &project, &root)].concat();
        Ok(Self { redirects: vec![(project, root.clone())], home: config.home.clone(), folder, root, cwd, flags })
    }

    /// The project's files of instructions that this copy lacks.
    pub fn missing_instructions(&self) -> Vec<PathBuf> {
        let folders = self.cwd.ancestors().filter_map(|folder| folder.strip_prefix(&self.root).ok());
        let files = folders.flat_map(|folder| instructions::NAMES.map(|name| folder.join(name)));
        let project = &self.redirects[0].0;
        files.filter(|file| project.join(file).is_file() && !self.root.join(file).exists()).collect()
    }

    pub fn replace_instructions(&self, text: &str) -> anyhow::Result<()> {
        // Writing would follow a symlink, and the override would win.
        for old in ["AGENTS.md", "AGENTS.override.md"].map(|name| self.root.join(name)) {
            old.symlink_metadata().map_or(Ok(()), |_| fs::remove_file(&old))?;
        }
        Ok(fs::write(self.root.join("AGENTS.md"), text)?)
    }

    pub fn answer_file(&self) -> PathBuf {
        self.folder.join("answer")
    }

    /// Runs one turn, and returns its exit code.
    pub async fn send(&self, prompt: &Prompt, resumes: bool, mode: &str, signals: &mut Signals) -> anyhow::Result<u8> {
        let mut command = self.uncut(mode)?;
        command.arg("exec").args(["resume", "--last"].iter().filter(|_| resumes));
        fs::write(self.answer_file(), "")?;
        command.arg("--output-last-message").arg(self.answer_file());
        for (index, image) in prompt.images.iter().enumerate() {
            let bytes = base64::prelude::BASE64_STANDARD.decode(&image.base64).context("a logged image is damaged")?;
            command.arg("--image").arg(self.hand_over(&format!("image-{index}"), &bytes)?);
        }
        if let Some(schema) = &prompt.output_schema {
            command.arg("--output-schema").arg(self.hand_over("schema.json", schema.to_string().as_bytes())?);
        }
        let text = self.redirects.iter().fold(prompt.text.clone(), |text, (old, new)| redirected(&text, old, new));
        // Stdin takes a prompt of any length, but is needed for piped input.
        let (argument, input) = if prompt.piped.is_empty() { ("-", text.as_bytes()) } else { (&*text, &*prompt.piped) };
        command.args(["--", argument]).stdin(File::open(self.hand_over("stdin", input)?)?).stdout(Stdio::null());
        Ok(finish(command, Duration::MAX, signals).await?.unwrap_or(Exit::Failed as u8))
    }

    /// The exit code of `check`, or `None` if it ran out of time.
    pub async fn check(
        &self,
        check: &str,
        limit: Duration,
        mode: &str,
        signals: &mut Signals,
    ) -> anyhow::Result<Option<u8>> {
        let mut output = tempfile::tempfile_in(&self.folder)?;
        let (mut command, answer) = (self.uncut(mode)?, format!("UNCUT_ANSWER={}", self.answer_file().display()));
        command.args(["sandbox", "--", "env", &answer, "sh", "-c", check]);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let code = finish(command, limit, signals).await?;
        let (length, mut tail) = (output.metadata()?.len(), Vec::new());
        if code != Some(0) && length > 0 {
            output.seek(SeekFrom::Start(length.saturating_sub(CHECK_TAIL_BYTES)))?;
            output.take(CHECK_TAIL_BYTES).read_to_end(&mut tail)?;
            let part = if length > CHECK_TAIL_BYTES {
                format!("The last {CHECK_TAIL_BYTES} bytes of the")
            } else {
                "The".into()
            };
            terminal::say(DIM, &format!("{part} check's output:\n{}", String::from_utf8_lossy(&tail).trim_end()));
        }
        Ok(code)
    }

    /// Prompts that name the session's folder mean this copy's, even if the files came from elsewhere.
    pub fn stand_for(&mut self, logged: &Path) {
        if !self.folder.starts_with(logged) {
            self.redirects.push((logged.to_owned(), self.cwd.clone()));
        }
    }

    /// Frees the disk for the next run. Whatever stays is tried again with the scratch folder.
    pub fn remove(self) {
        let _ = fs::remove_dir_all(self.folder);
    }

    fn uncut(&self, mode: &str) -> anyhow::Result<Command> {
        let mut command = Command::new(std::env::current_exe().context("cannot find uncut itself")?);
        for name in uncut_runtime::git::LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.args(&self.flags).args(["--sandbox", mode]).current_dir(&self.cwd);
        command.env("PWD", &self.cwd).env("TMPDIR", self.folder.join("tmp")).env("UNCUT_HOME", &self.home);
        Ok(command)
    }

    fn hand_over(&self, name: &str, bytes: &[u8]) -> anyhow::Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

/// Waits for the exit code. At a signal or the limit, the child is asked to end, and is waited for.
async fn finish(mut command: Command, limit: Duration, signals: &mut Signals) -> anyhow::Result<Option<u8>> {
    let mut child = command.kill_on_drop(true).spawn().context("cannot start uncut")?;
    let signal = tokio::select! {
        biased;
        exit = signals.next() => Some(exit),
        status = child.wait() => return Ok(Some(status?.code().map_or(Exit::Failed as u8, |code| code as u8))),
        () = tokio::time::sleep(limit) => None,
    };
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
        kill_process(pid, Signal::TERM)?;
    }
    child.wait().await?;
    signal.map_or(Ok(None), |exit| Err(Interrupted(exit).into()))
}
