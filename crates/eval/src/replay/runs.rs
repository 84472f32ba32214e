//! The runs of a live replay, and the check of the original.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use uncut_audit::Agent;
use uncut_config::{Provider, instructions, usage};
use uncut_protocol::Origin;
use uncut_runtime::{sessions, undo};

use super::project::ProjectCopy;
use super::row::Row;
use super::script::Script;
use super::start::Start;
use crate::runner::{Check, Runner, Scratch, Session, WorkCopy, exit_code, flags, session};

/// What the user asked for.
pub struct Plan {
    pub runs: u16,
    pub check: Option<String>,
    pub check_timeout: Duration,
    /// The text of an AGENTS.md to use in place of the project's.
    pub instructions: Option<String>,
    /// A folder whose present files the runs start from.
    pub given_folder: Option<PathBuf>,
    pub keeps_copies: bool,
}

pub struct Replay<'a> {
    runner: &'a Runner<'a>,
    script: Script,
    plan: Plan,
    scratch: Scratch,
}

impl<'a> Replay<'a> {
    pub fn new(runner: &'a Runner<'a>, script: Script, plan: Plan) -> anyhow::Result<Self> {
        if script.prompts.is_empty() {
            return Err(usage!("the session holds no prompt to send again."));
        }
        let mut diffs = script.prompts.iter().filter_map(|prompt| prompt.review.as_ref());
        if plan.instructions.is_none() && diffs.any(|(_, diff)| alters_instructions(diff)) {
            return Err(usage!(
                "the reviewed change alters an AGENTS.md, which a copy would obey. Give --agents-md the one to use."
            ));
        }
        let scratch = Scratch::temporary("uncut-replay-", plan.keeps_copies)?;
        Ok(Self { runner, script, plan, scratch })
    }

    /// Where the copies are.
    pub fn folder(&self) -> &Path {
        &self.scratch.path
    }

    /// The row for the session that is replayed.
    pub fn original(&self, mut audit: uncut_audit::Session) -> anyhow::Result<Row> {
        if audit.agent == Agent::Uncut {
            audit = session::with_sub_agents(self.runner, audit)?;
        }
        Ok(Row::new("original".into(), &audit))
    }

    /// Adds to `runs` as it goes, so that an error loses none that was paid for.
    pub async fn run(&self, original: &mut Row, runs: &mut Vec<Row>) -> anyhow::Result<()> {
        let start = Start::choose(self.runner, &self.script, self.plan.given_folder.as_deref(), self.folder())?;
        for number in 1..=self.plan.runs {
            let project = self.copy(&start, &format!("run-{number}"))?;
            if let Some(text) = &self.plan.instructions {
                project.replace_instructions(text)?;
            } else if number == 1 {
                for file in project.missing_instructions() {
                    self.runner.warn(format!(
                        "the runs lack {}, which git ignores or which is newer than the session. Give it with --agents-md",
                        file.display()
                    ));
                }
            }
            let mut row = self.send_prompts(&project, number).await?;
            let checked = self.check(&project.copy).await;
            row.check = checked.as_ref().ok().copied().flatten();
            row.folder = self.plan.keeps_copies.then(|| project.copy.cwd.clone());
            let is_refused = row.exit_code == Some(exit_code::KEY_OR_QUOTA);
            runs.push(row);
            checked?;
            if !self.plan.keeps_copies {
                project.copy.remove();
            }
            if is_refused {
                return Ok(());
            }
        }
        original.check = self.check_original().await?;
        Ok(())
    }

    async fn send_prompts(&self, project: &ProjectCopy<'_>, number: u16) -> anyhow::Result<Row> {
        let (prompts, runs, mut code) = (&self.script.prompts, self.plan.runs, 0);
        for (index, prompt) in prompts.iter().enumerate() {
            let text = uncut_text::first_line(prompt.text.trim(), 60);
            self.runner.heading(format!("run {number} of {runs}, prompt {} of {}: {text}", index + 1, prompts.len()));
            let session = if index == 0 { Session::New } else { Session::Latest };
            let ended = project.copy.send(&project.redirect(prompt), session).await?;
            if ended == exit_code::USAGE {
                return Err(usage!("run {number} could not start, for the reason above."));
            }
            code = if ended == 0 { code } else { ended };
            // A turn that fails a check of its own still has an answer to go on from.
            if ended != 0 && ended != exit_code::CHECK_FAILED {
                break;
            }
        }
        let mut there = self.runner.config.clone();
        there.project_cwd.clone_from(&project.copy.cwd);
        let folder =
            sessions::find(&there, None, false).ok().with_context(|| format!("run {number} left no session"))?;
        let mut row = Row::new(number.to_string(), &session::audit(self.runner, &folder)?);
        row.exit_code = Some(code);
        Ok(row)
    }

    async fn check(&self, copy: &WorkCopy<'_>) -> anyhow::Result<Option<Check>> {
        let Some(check) = &self.plan.check else { return Ok(None) };
        self.runner.note(format!("check: {check}"));
        let checked = copy.check(check, self.plan.check_timeout).await?;
        if let Some(output) = &checked.output {
            self.runner.note(output);
        }
        Ok(Some(checked.result()))
    }

    /// The check on the files that the session left, if a checkpoint has them.
    async fn check_original(&self) -> anyhow::Result<Option<Check>> {
        let Some(id) = self.script.last_checkpoint.clone().filter(|_| self.plan.check.is_some()) else {
            return Ok(None);
        };
        self.runner.heading("the original's result");
        let Ok(project) = self.copy(&Start::Checkpoint { store: undo::store(self.runner.config), id }, "original")
        else {
            self.runner.warn("the original is not checked, since its last checkpoint cannot be read");
            return Ok(None);
        };
        std::fs::write(project.copy.answer_file(), &self.script.answer)?;
        self.check(&project.copy).await
    }

    fn copy(&self, start: &Start, name: &str) -> anyhow::Result<ProjectCopy<'_>> {
        let (config, logged) = (self.runner.config, self.script.cwd.as_deref());
        let cwd = self.plan.given_folder.as_deref().or(logged).unwrap_or(&config.cwd);
        let mut copy = WorkCopy::new(self.runner, &self.scratch, name)?;
        copy.flags = self.role_and_model();
        ProjectCopy::fill(config, copy, start, cwd, &self.script)
    }

    /// Flags for the session's role and model, unless the user chose others.
    fn role_and_model(&self) -> Vec<String> {
        let config = self.runner.config;
        if config.role.is_some() {
            return Vec::new();
        }
        let mut kept = Vec::from_iter(self.script.role.as_ref().map(|role| format!("--agent={role}")));
        let profile = self.runner.flags.profile.as_ref().map(|name| config.home.join(format!("{name}.config.toml")));
        let is_chosen = |key| {
            let in_profile = |(origin, profile): (String, &PathBuf)| origin.starts_with(&*profile.to_string_lossy());
            config.is_from_flag(&[key]) || config.origin(&[key]).zip(profile.as_ref()).is_some_and(in_profile)
        };
        let is_known = |origin: &&Origin| Provider::ids(config).contains(&origin.provider.as_str());
        if let Some(Origin { provider, model, .. }) = self.script.origin.as_ref().filter(is_known)
            && !is_chosen("model")
            && !is_chosen("model_provider")
        {
            kept.extend([flags::set("model_provider", provider.as_str()), flags::set("model", model.as_str())]);
        }
        kept
    }
}

fn alters_instructions(diff: &[u8]) -> bool {
    let names_one = |line: &str| instructions::NAMES.iter().any(|name| line.ends_with(&format!("/{name}")));
    String::from_utf8_lossy(diff).lines().any(|line| line.starts_with("diff --git ") && names_one(line))
}
