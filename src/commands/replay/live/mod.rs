//! `uncut replay --live`: the prompts again, each time in a scratch copy.

mod copy;
mod flags;
mod results;
mod script;
mod start;

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde_json::json;
use uncut_audit::Session;
use uncut_config::Config;
use uncut_config::input_file::read_text;
use uncut_config::instructions::MAX_INSTRUCTION_BYTES;
use uncut_config::usage;
use uncut_runtime::{sessions, undo};
use uncut_sandbox::Host;

use self::copy::{Copy, Interrupted};
use self::results::{Check, Row};
use self::script::Script;
use self::start::Start;
use super::log::{Log, audited};
use crate::exit::Exit;
use crate::options::Options;
use crate::print::terminal::{self, BOLD, DIM};
use crate::signals::Signals;

#[derive(clap::Args)]
#[group(id = "live_runs")]
#[command(next_help_heading = "Live")]
pub struct Arguments {
    /// Send the prompts again, in scratch copies of the files that the session began with
    #[arg(long)]
    pub live: bool,
    /// How many times
    #[arg(short = 'n', long, value_name = "N", default_value = "1", requires = "live")]
    runs: NonZeroU16,
    /// Run this in the sandbox after each run. Exit code 0 passes
    #[arg(long, value_name = "CMD", requires = "live")]
    check: Option<String>,
    /// Stop a check after this long
    #[arg(long, value_name = "SECONDS", default_value = "1800", requires = "check")]
    check_timeout: u32,
    /// Use this file as the project's AGENTS.md
    #[arg(long, value_name = "FILE", requires = "live")]
    agents_md: Option<PathBuf>,
    /// Keep the copies
    #[arg(long, requires = "live")]
    keep: bool,
}

struct Replay<'a> {
    config: &'a Config,
    options: &'a Options,
    arguments: &'a Arguments,
    script: Script,
    instructions: Option<String>,
    scratch: PathBuf,
    signals: Signals,
}

pub async fn run(
    config: &Config,
    options: &Options,
    log: &Log,
    arguments: &Arguments,
    json: bool,
) -> anyhow::Result<Exit> {
    let (script, audit) = match log {
        Log::Own(log) => (Script::of_own(log)?, with_sub_agents(config, uncut_audit::read_with_history(&log.path))?),
        Log::Codex(path) => audited(config, path).map(|session| (Script::of_codex(&session), session))?,
    };
    if script.prompts.is_empty() {
        return Err(usage!("the session holds no prompt to send again."));
    }
    if !options.added_folders.is_empty() {
        return Err(usage!("a live replay writes only in its copies. Leave out --add-dir."));
    }
    if flags::lifts_sandbox(options) {
        terminal::warn("without the sandbox, nothing keeps the model's commands inside the copies");
    }
    let read = |path: &Path| {
        read_text(path, MAX_INSTRUCTION_BYTES).map_err(|error| usage!("cannot read {}: {error}", path.display()))
    };
    let instructions = arguments.agents_md.as_deref().map(read).transpose()?;
    let signals = Signals::listen()?;
    let mut folder =
        tempfile::Builder::new().prefix("uncut-replay-").tempdir().context("cannot make a scratch folder")?;
    folder.disable_cleanup(arguments.keep);
    let scratch = folder.path().canonicalize()?;
    let mut replay = Replay { config, options, arguments, script, instructions, scratch, signals };

    let (mut original, mut runs) = (Row::new("original".into(), &audit), Vec::new());
    let ending = replay.run_all(&mut original, &mut runs).await;
    // What was paid for is shown, however the rest went.
    if !runs.is_empty() {
        let table = results::comparison(&original, &runs);
        let text = if json { json!({"original": original, "runs": runs}).to_string() } else { table };
        tokio::select! {
            printed = tokio::task::spawn_blocking(move || terminal::print(&text)) => printed??,
            exit = replay.signals.next() => return Ok(exit),
        }
    }
    if arguments.keep {
        terminal::say(DIM, &format!("The copies are in {}", replay.scratch.display()));
    }
    match ending {
        Ok(()) => Ok(results::exit(&runs)),
        Err(error) => error.downcast().map(|Interrupted(exit)| exit),
    }
}

impl Replay<'_> {
    async fn run_all(&mut self, original: &mut Row, runs: &mut Vec<Row>) -> anyhow::Result<()> {
        let start = Start::choose(self.config, &self.script, self.given_folder(), &self.scratch)?;
        for number in 1..=self.arguments.runs.get() {
            let copy = self.copy(&start, &format!("run-{number}"))?;
            if let Some(text) = &self.instructions {
                copy.replace_instructions(text)?;
            }
            for file in copy.missing_instructions().iter().filter(|_| number == 1 && self.instructions.is_none()) {
                terminal::warn(&format!(
                    "the runs lack {}, which git ignores or which is newer than the session. Give it with --agents-md",
                    file.display()
                ));
            }
            let mut row = self.send_prompts(&copy, number).await?;
            let checked = self.check(&copy).await;
            row.check = checked.as_ref().ok().copied().flatten();
            row.folder = self.arguments.keep.then(|| copy.cwd.clone());
            let is_refused = row.exit_code == Some(Exit::KeyOrQuota as u8);
            runs.push(row);
            checked?;
            if !self.arguments.keep {
                copy.remove();
            }
            if is_refused {
                return Ok(());
            }
        }
        original.check = self.check_original().await?;
        Ok(())
    }

    async fn send_prompts(&mut self, copy: &Copy, number: u16) -> anyhow::Result<Row> {
        let (mode, prompts, mut code) = (flags::mode_for_runs(self.config, self.options), &self.script.prompts, 0);
        for (index, prompt) in prompts.iter().enumerate() {
            let (runs, text) = (self.arguments.runs, uncut_text::first_line(prompt.text.trim(), 60));
            terminal::say(BOLD, &format!("run {number} of {runs}, prompt {} of {}: {text}", index + 1, prompts.len()));
            let ended = copy.send(prompt, index > 0, mode, &mut self.signals).await?;
            if ended == Exit::Usage as u8 {
                return Err(usage!("run {number} could not start, for the reason above."));
            }
            code = if ended == 0 { code } else { ended };
            // A turn that fails a check of its own still has an answer to go on from.
            if ended != 0 && ended != Exit::CheckFailed as u8 {
                break;
            }
        }
        let mut there = self.config.clone();
        there.cwd.clone_from(&copy.cwd);
        let session =
            sessions::find(&there, None, false).ok().with_context(|| format!("run {number} left no session"))?;
        let mut row = Row::new(number.to_string(), &with_sub_agents(self.config, audited(self.config, &session)?)?);
        row.exit_code = Some(code);
        Ok(row)
    }

    async fn check(&mut self, copy: &Copy) -> anyhow::Result<Option<Check>> {
        let Some(check) = &self.arguments.check else { return Ok(None) };
        let has_no_choice = flags::lifts_sandbox(self.options) && !Host::detect().can_confine();
        let mode = if has_no_choice { "danger-full-access" } else { "workspace-write" };
        let limit = Duration::from_secs(self.arguments.check_timeout.into());
        terminal::say(DIM, &format!("check: {check}"));
        Ok(Some(match copy.check(check, limit, mode, &mut self.signals).await? {
            Some(0) => Check::Passed,
            Some(_) => Check::Failed,
            None => Check::TimedOut,
        }))
    }

    /// The check on the files that the session left, if a checkpoint has them.
    async fn check_original(&mut self) -> anyhow::Result<Option<Check>> {
        let Some(id) = self.script.last_checkpoint.clone().filter(|_| self.arguments.check.is_some()) else {
            return Ok(None);
        };
        terminal::say(BOLD, "the original's result");
        let Ok(copy) = self.copy(&Start::Checkpoint { store: undo::store(self.config), id }, "original") else {
            terminal::warn("the original is not checked, since its last checkpoint cannot be read");
            return Ok(None);
        };
        std::fs::write(copy.answer_file(), &self.script.answer)?;
        self.check(&copy).await
    }

    fn copy(&self, start: &Start, name: &str) -> anyhow::Result<Copy> {
        let logged = self.script.cwd.as_deref();
        let cwd = self.given_folder().or(logged).unwrap_or(&self.config.cwd);
        let chosen = flags::chosen(self.config, self.options, &self.script);
        let mut copy = Copy::make(self.config, start, self.scratch.join(name), cwd, &chosen)?;
        if let Some(logged) = logged {
            copy.stand_for(logged);
        }
        Ok(copy)
    }

    fn given_folder(&self) -> Option<&Path> {
        self.options.cwd.as_ref().map(|_| self.config.cwd.as_path())
    }
}

/// Adds what the agents below one of uncut's sessions did. Their folders lie beside its own.
fn with_sub_agents(config: &Config, mut session: Session) -> anyhow::Result<Session> {
    let folder = session.path.canonicalize().unwrap_or_default();
    for listing in folder.parent().map(uncut_session::list).and_then(Result::ok).unwrap_or_default() {
        if sessions::lineage(&listing.id).skip(1).any(|id| id == session.id) {
            let child = audited(config, &listing.folder)?;
            session.counts += child.counts;
            session.cost += child.cost;
            session.cuts.extend(child.cuts);
        }
    }
    Ok(session)
}
