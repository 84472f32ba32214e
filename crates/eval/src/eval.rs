//! A run of a suite: which attempts are still to make, and making them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use uncut_config::{Config, usage};
use uncut_protocol::Budget;
use uncut_runtime::model_choice::ModelChoice;

use crate::attempt::{Attempt, Outcome};
use crate::report::Report;
use crate::results::ResultsFile;
use crate::runner::{Runner, exit_code, flags};
use crate::settings::Settings;
use crate::suite::{Suite, Task};
use crate::task_runner::TaskRunner;

/// For each attempt, if the user sets no budget. Nobody is watching to stop a model that never finishes.
const DEFAULT_MAX_STEPS: i64 = 100;
/// After this many in a row the provider is taken to be down.
const MAX_FAULTS_IN_A_ROW: usize = 3;

pub struct Eval<'a> {
    runner: &'a Runner<'a>,
    task_runner: TaskRunner<'a>,
    /// Each with its digest.
    tasks: Vec<(&'a Task, String)>,
    repeats: u16,
    file: ResultsFile,
}

impl<'a> Eval<'a> {
    /// Starts a run, or takes up the one in `results`. With no file given, the suite and the settings decide its name.
    ///
    /// `in_copy` is the configuration without that of the user's present project, which a copy does not have.
    pub async fn open(
        runner: &'a Runner<'a>,
        in_copy: &Config,
        suite: &'a Suite,
        repeats: u16,
        results: Option<PathBuf>,
    ) -> anyhow::Result<Self> {
        let mut tasks = Vec::new();
        for task in &suite.tasks {
            tasks.push((task, task.digest()?));
        }
        let choice = Box::pin(ModelChoice::decide(in_copy)).await?;
        if choice.model.is_empty() {
            return Err(usage!("an eval needs the same model for every task. Name it with -m."));
        }
        let mut settings = Settings::of(runner, in_copy, &choice)?;
        // A search for a provider could end differently from task to task.
        let mut pinned =
            vec![flags::set("model_provider", choice.provider.id.as_str()), flags::set("model", choice.model.as_str())];
        if in_copy.budget() == Budget::default() {
            pinned.push(flags::set("max_steps", DEFAULT_MAX_STEPS));
            settings.set("max_steps", DEFAULT_MAX_STEPS.to_string());
        }
        let task_runner = TaskRunner::new(runner, suite, pinned)?;
        let path = match results {
            Some(path) => path,
            None => default_results_file(&in_copy.home, suite, &settings)?,
        };
        let file = ResultsFile::open(&path, suite.root.display().to_string(), settings)?;
        runner.note(format!("results: {}", path.display()));
        Ok(Self { runner, task_runner, tasks, repeats, file })
    }

    /// Makes each attempt that is not finished. Every task gets its first before any gets its second.
    ///
    /// Returns the exit code of `uncut exec` at the last fault, if there was one.
    pub async fn run(&mut self) -> anyhow::Result<Option<u8>> {
        let pending = self.pending();
        let (mut defects, mut faults_in_a_row, mut last_fault) = (HashMap::new(), 0, None);
        for (number, (task, digest, repeat)) in (1..).zip(&pending) {
            let suffix = if self.repeats > 1 { format!(", repeat {repeat}") } else { String::new() };
            self.runner.heading(format!("{number} of {}: {}{suffix}", pending.len(), task.name));
            if !defects.contains_key(&task.name) {
                defects.insert(&task.name, self.task_runner.find_defect(task).await?);
            }
            let attempt = match defects.get(&task.name).cloned().flatten() {
                None => self.task_runner.attempt(task, digest, *repeat).await?,
                reason => Attempt { reason, ..Attempt::new(&task.name, digest, *repeat, Outcome::Broken) },
            };
            self.announce(&attempt);
            match attempt.outcome {
                Outcome::Fault => (faults_in_a_row, last_fault) = (faults_in_a_row + 1, attempt.exit_code),
                Outcome::Solved | Outcome::Unsolved => faults_in_a_row = 0,
                Outcome::Broken => {}
            }
            let is_refused = attempt.exit_code == Some(exit_code::KEY_OR_QUOTA);
            self.file.append(attempt)?;
            if is_refused || faults_in_a_row == MAX_FAULTS_IN_A_ROW {
                self.runner.warn("the run stops here, since the provider would fail the other tasks too");
                break;
            }
        }
        Ok(last_fault)
    }

    /// Of the chosen tasks as they are now. The file may hold more.
    pub fn report(&self) -> Report {
        let is_current = |attempt: &Attempt| {
            self.tasks.iter().any(|(task, digest)| task.name == attempt.task && *digest == attempt.task_digest)
        };
        let mut report =
            Report::of(&self.file.results, |attempt| attempt.repeat <= self.repeats && is_current(attempt));
        report.not_run = self.planned().saturating_sub(report.attempts.len());
        report
    }

    fn planned(&self) -> usize {
        self.tasks.len() * usize::from(self.repeats)
    }

    fn pending(&self) -> Vec<(&'a Task, String, u16)> {
        let mut pending = Vec::new();
        for (task, digest) in &self.tasks {
            let attempts = self.file.results.attempts.iter();
            let (same, changed): (Vec<_>, Vec<_>) = attempts
                .filter(|attempt| attempt.task == task.name && attempt.outcome.is_scored())
                .partition(|attempt| attempt.task_digest == *digest);
            if !changed.is_empty() {
                self.runner.warn(format!("{} has changed since it was run, so it is run again", task.name));
            }
            for repeat in (1..=self.repeats).filter(|repeat| !same.iter().any(|attempt| attempt.repeat == *repeat)) {
                pending.push((*task, digest.clone(), repeat));
            }
        }
        // Those that met a fault go last, or a few that always do would keep the others from ever being reached.
        pending.sort_by_cached_key(|(task, _, repeat)| {
            let is_this = |attempt: &&Attempt| attempt.task == task.name && attempt.repeat == *repeat;
            let earlier = self.file.results.attempts.iter().find(is_this);
            (earlier.is_some_and(|attempt| attempt.outcome == Outcome::Fault), *repeat)
        });
        if let finished @ 1.. = self.planned() - pending.len() {
            self.runner.note(format!("{finished} of {} attempts finished earlier.", self.planned()));
        }
        pending
    }

    fn announce(&self, Attempt { task, outcome, reason, check_output, .. }: &Attempt) {
        if let Some(output) = check_output {
            self.runner.note(output);
        }
        let reason = reason.as_deref().unwrap_or_default();
        match outcome {
            Outcome::Solved => self.runner.note(format!("{task} is solved.")),
            Outcome::Unsolved => self.runner.note(format!("{task} is not solved.")),
            Outcome::Fault => self.runner.warn(format!("{task} is not scored: {reason}")),
            Outcome::Broken => self.runner.warn(format!("{task} is broken: {reason}")),
        }
    }
}

/// What trying a task's check showed.
#[derive(Serialize)]
pub struct Verified {
    pub task: String,
    /// Without one, nothing shows that the check can pass.
    pub has_solution: bool,
    /// Why it is broken, if it is.
    pub broken: Option<String>,
}

/// Tries the check of each task, and asks no model.
pub async fn verify(runner: &Runner<'_>, suite: &Suite) -> anyhow::Result<Vec<Verified>> {
    let (task_runner, mut verified) = (TaskRunner::new(runner, suite, Vec::new())?, Vec::new());
    for (number, task) in (1..).zip(&suite.tasks) {
        runner.heading(format!("{number} of {}: {}", suite.tasks.len(), task.name));
        let broken = task_runner.find_defect(task).await?;
        verified.push(Verified { task: task.name.clone(), has_solution: !task.solution.is_empty(), broken });
    }
    Ok(verified)
}

fn default_results_file(home: &Path, suite: &Suite, settings: &Settings) -> anyhow::Result<PathBuf> {
    let digest = xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&(suite.root.to_string_lossy(), settings))?);
    Ok(home.join("evals").join(format!("{}-{:08x}.jsonl", suite.name(), digest as u32)))
}
