//! One task in a fresh copy: trying its check, or sending its prompt and judging the result.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use uncut_config::usage;
use uncut_protocol::{FaultKind, TurnEnd};
use uncut_runtime::sessions;
use uncut_session::Entry;

use crate::attempt::{Attempt, Outcome, Spent};
use crate::runner::{
    Check, Checked, Prompt, Runner, Scratch, Session, WorkCopy, exit_code, files, flags, git, session,
};
use crate::suite::{Protection, Suite, Task};

/// The shell's exit code for a program that it cannot find.
const NOT_FOUND: u8 = 127;

pub struct TaskRunner<'a> {
    runner: &'a Runner<'a>,
    scratch: Scratch,
    flags: Vec<String>,
}

impl<'a> TaskRunner<'a> {
    /// `flags` go to each `uncut` in a copy.
    pub fn new(runner: &'a Runner<'a>, suite: &Suite, mut flags: Vec<String>) -> anyhow::Result<Self> {
        let scratch = Scratch::reused("uncut-eval-")?;
        let home = &runner.config.home;
        for needed in [&scratch.path, &home.canonicalize().unwrap_or_else(|_| home.clone())] {
            if let Some(hidden) = suite.hidden.iter().find(|hidden| needed.starts_with(hidden)) {
                let (hidden, needed) = (hidden.display(), needed.display());
                return Err(usage!(
                    "{hidden} is hidden from the model, and holds {needed}. Give the suite its own folder."
                ));
            }
        }
        flags.extend(flags::confining(runner.config, &suite.hidden));
        Ok(Self { runner, scratch, flags })
    }

    /// Says why the task is broken, if its check passes with no work or cannot pass on this machine.
    pub async fn find_defect(&self, task: &Task) -> anyhow::Result<Option<String>> {
        let untouched = check(self.fresh_copy(task)?, task).await?;
        if untouched.result() == Check::Passed {
            return Ok(Some("its check passes before any work".into()));
        }
        let (checked, defect) = if task.solution.is_empty() {
            if untouched.exit_code != Some(NOT_FOUND) {
                return Ok(None);
            }
            (untouched, "its check needs a program that is missing")
        } else {
            let copy = self.fresh_copy(task)?;
            task.solution.write_out(&copy.root)?;
            self.restore_tests(&copy, task)?;
            let solved = check(copy, task).await?;
            match solved.result() {
                Check::Passed => return Ok(None),
                Check::Failed => (solved, "its check fails here even with the reference solution"),
                Check::TimedOut => (solved, "its check runs out of time here even with the reference solution"),
            }
        };
        if let Some(output) = checked.output {
            self.runner.note(output);
        }
        Ok(Some(defect.into()))
    }

    pub async fn attempt(&self, task: &Task, digest: &str, repeat: u16) -> anyhow::Result<Attempt> {
        let (copy, id) = (self.fresh_copy(task)?, session_name(&task.name, repeat));
        let (prompt, start) = (Prompt { text: task.prompt.clone(), ..Prompt::default() }, Instant::now());
        let code = copy.send(&prompt, Session::Named(&id)).await?;
        let seconds = start.elapsed().as_millis() as f64 / 1000.0;
        if code == exit_code::USAGE {
            return Err(usage!("{} could not start, for the reason above.", task.name));
        }
        let folder = sessions::folder(self.runner.config).join(&id);
        ensure!(folder.exists(), "{} left no session, for the reason above.", task.name);

        let uncut_audit::Session { counts, cost, .. } = session::audit(self.runner, &folder)?;
        let mut attempt = Attempt::new(&task.name, digest, repeat, Outcome::Fault);
        (attempt.session, attempt.exit_code) = (Some(id), Some(code));
        attempt.spent = Spent {
            requests: counts.model_requests,
            input_tokens: counts.input_tokens,
            cached_input_tokens: counts.cached_input_tokens,
            output_tokens: counts.output_tokens,
            cost,
            seconds,
        };
        match Ending::of(&folder)? {
            // Checking it anyway would count the lucky ones among such attempts and leave out the rest.
            Ending::Fault(reason) => {
                attempt.reason = Some(reason);
                copy.remove();
            }
            Ending::Fair(reason) => {
                self.restore_tests(&copy, task)?;
                let checked = check(copy, task).await?;
                attempt.outcome = if checked.result() == Check::Passed { Outcome::Solved } else { Outcome::Unsolved };
                (attempt.reason, attempt.check, attempt.check_output) =
                    (reason, Some(checked.result()), checked.output);
            }
        }
        Ok(attempt)
    }

    /// Each has the same path, which is in the prompt.
    fn fresh_copy(&self, task: &Task) -> anyhow::Result<WorkCopy<'_>> {
        let mut copy = WorkCopy::new(self.runner, &self.scratch, "copy")?;
        copy.flags.clone_from(&self.flags);
        task.files.write_out(&copy.root)?;
        git::commit_all(self.runner.config, &copy.root)?;
        fs::write(copy.answer_file(), "")?;
        Ok(copy)
    }

    fn restore_tests(&self, copy: &WorkCopy, task: &Task) -> anyhow::Result<()> {
        let (edited, original) = (&copy.root, &copy.folder.join("original"));
        let restore = || -> anyhow::Result<()> {
            fs::create_dir(original)?;
            task.files.write_out(original)?;
            // The model may have removed it.
            fs::create_dir_all(edited)?;
            files::unlock_folders(edited)?;
            match &task.protection {
                Protection::Tests(paths) => {
                    for path in paths {
                        files::move_over(path, original, edited)?;
                    }
                    Ok(files::remove(original)?)
                }
                Protection::Editable(paths) => {
                    git::commit_all(self.runner.config, original)?;
                    for path in paths {
                        files::move_over(path, edited, original)?;
                    }
                    files::remove(edited)?;
                    Ok(fs::rename(original, edited)?)
                }
            }
        };
        restore().with_context(|| format!("cannot restore the tests of {}", task.name))
    }
}

/// The check is the last use of a copy.
async fn check(copy: WorkCopy<'_>, task: &Task) -> anyhow::Result<Checked> {
    let checked = copy.check(&task.check, Duration::from_secs(task.check_timeout_seconds.into())).await;
    copy.remove();
    checked
}

/// A new name each time, so that no attempt resumes another.
fn session_name(task: &str, repeat: u16) -> String {
    let plain: String = task.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!("eval-{plain}-{repeat}-{:08x}", fastrand::u32(..))
}

enum Ending {
    /// The model had its chance. Holds the reason if it gave no answer, as when it used up the budget.
    Fair(Option<String>),
    Fault(String),
}

impl Ending {
    fn of(session: &Path) -> anyhow::Result<Self> {
        // `unanswered` is the provider's failure, if the latest request got one.
        let (mut end, mut unanswered, mut has_reply) = (None, None, false);
        for record in uncut_session::records(session)? {
            match record.entry {
                Entry::Reply { .. } | Entry::Aside { .. } => (unanswered, has_reply) = (None, true),
                // A model that fills its window has failed by itself.
                Entry::Fault { kind: FaultKind::Overflow, .. } => unanswered = None,
                Entry::Fault { message, .. } => unanswered = Some(message),
                Entry::TurnEnded { end: last, .. } => end = Some(last),
                _ => {}
            }
        }
        let Some(end) = end else { return Ok(Self::Fault("uncut stopped before the turn's end".into())) };
        let Some(reason) = end.failure().map(str::to_owned) else { return Ok(Self::Fair(None)) };
        Ok(match (end, unanswered) {
            (TurnEnd::Interrupted, _) => Self::Fault(reason),
            (TurnEnd::Fault { kind, .. }, _) if kind != FaultKind::Overflow => Self::Fault(reason),
            // As when the time ran out between retries.
            (_, Some(failure)) => Self::Fault(failure),
            _ if !has_reply => Self::Fault(format!("the model never replied: {reason}")),
            _ => Self::Fair(Some(reason)),
        })
    }
}
