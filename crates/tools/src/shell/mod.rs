//! The `exec_command` and `write_stdin` tools.

pub(crate) mod classify;
mod denial;
mod environment;
mod exec_command;
mod inline_patch;
mod job;
mod permit;
mod rules;
#[cfg(test)]
mod tests;
mod write_stdin;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{CallContext, Event, Outcome, OutputId, Tool};
use uncut_sandbox::{Policy, Spawner};
use uncut_shell::syntax::{self, Script};

use environment::LoginPath;
use exec_command::ExecCommand;
pub use inline_patch::{InlinePatch, recognise as inline_patch};
use job::Job;
pub use rules::{Rule, Rules, Verdict};
use write_stdin::WriteStdin;

use crate::Approvals;

const MIN_WAIT: Duration = Duration::from_millis(250);
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ShellSettings {
    /// The absolute folder in which commands run unless they name another.
    pub cwd: PathBuf,
    /// The program that is given `-c` and the command.
    pub shell: PathBuf,
    /// The environment of every command, with secrets already removed.
    pub env: Vec<(OsString, OsString)>,
    /// Takes over commands of the form `apply_patch <<'EOF'`.
    pub patch_tool: Option<Arc<dyn Tool>>,
    pub sandbox: Arc<Policy>,
    /// More variables, for commands inside the sandbox.
    pub sandbox_env: Vec<(OsString, OsString)>,
    pub approvals: Approvals,
    pub rules: Rules,
    /// Lends its `PATH`, and its sandbox with the loopback if the policy is the same.
    pub parent: Option<Arc<Shell>>,
}

/// A session's commands. None outlives it.
pub struct Shell {
    settings: ShellSettings,
    spawner: Arc<Spawner>,
    /// For commands that the user or a rule lets out of the sandbox.
    unconfined: Spawner,
    /// A call is judged before it is run, and a long command is slow to parse.
    last_parsed: Mutex<Option<(String, Arc<Script>)>>,
    login_path: OnceLock<LoginPath>,
    /// The commands whose end has not been reported to the model.
    jobs: Mutex<BTreeMap<OutputId, Arc<Job>>>,
    /// Held from counting the live jobs to adding one, so that concurrent calls keep to the limit.
    admission: tokio::sync::Mutex<()>,
    closing: CancellationToken,
}

impl Shell {
    /// Starts nothing until a tool is warmed up or called.
    pub fn new(settings: ShellSettings) -> Arc<Self> {
        let lent = settings.parent.as_ref().and_then(|parent| parent.spawner_for(&settings.sandbox));
        Arc::new(Self {
            spawner: lent.unwrap_or_else(|| Arc::new(Spawner::new(settings.sandbox.clone()))),
            unconfined: Spawner::new(Arc::new(Policy::unconfined())),
            settings,
            last_parsed: Mutex::default(),
            login_path: OnceLock::new(),
            jobs: Mutex::default(),
            admission: tokio::sync::Mutex::default(),
            closing: CancellationToken::new(),
        })
    }

    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(ExecCommand(self.clone())), Arc::new(WriteStdin(self.clone()))]
    }

    /// Kills every command and its descendants, and waits a bounded time for them to be gone.
    pub async fn shut_down(&self) {
        self.closing.cancel();
        let jobs = std::mem::take(&mut *self.jobs());
        for job in jobs.values() {
            job.stop().await;
        }
        self.unconfined.shut_down().await;
        if self.settings.parent.as_ref().is_none_or(|parent| parent.spawner_for(&self.settings.sandbox).is_none()) {
            self.spawner.shut_down().await;
        }
    }

    /// Waits for a command to end that the model has not heard the last of, `known` ones apart. `None` if there is none.
    pub fn next_end(&self, known: &BTreeSet<OutputId>) -> Option<impl Future<Output = OutputId> + use<>> {
        let end = |(id, job): (&OutputId, &Arc<Job>)| {
            let (id, job) = (*id, job.clone());
            Box::pin(async move {
                job.ended().await;
                id
            })
        };
        let ends: Vec<_> = self.jobs().iter().filter(|(id, _)| !known.contains(id)).map(end).collect();
        (!ends.is_empty()).then(|| futures_util::future::select_all(ends).map(|(id, ..)| id))
    }

    fn spawner_for(&self, policy: &Policy) -> Option<Arc<Spawner>> {
        (self.spawner.policy() == policy).then(|| self.spawner.clone())
    }

    fn parse(&self, command: &str) -> Arc<Script> {
        let mut last = self.last_parsed.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(source, _)| source != command);
        last.get_or_insert_with(|| (command.to_owned(), Arc::new(syntax::parse(command)))).1.clone()
    }

    fn login_path(&self) -> &LoginPath {
        if let Some(parent) = &self.settings.parent {
            return parent.login_path();
        }
        self.login_path.get_or_init(|| LoginPath::probe(self.spawner.clone(), &self.settings, self.closing.clone()))
    }

    fn jobs(&self) -> MutexGuard<'_, BTreeMap<OutputId, Arc<Job>>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn live_ids(&self) -> Vec<String> {
        self.jobs().iter().filter(|(_, job)| job.state().is_live()).map(|(id, _)| id.0.to_string()).collect()
    }

    /// Reports on a job, and forgets it if that is the last word.
    fn report(&self, job: &Job, wall_time: Duration, context: &CallContext) -> Outcome {
        let process = job.process(wall_time);
        for warning in self.spawner.take_warnings() {
            context.events.emit(Event::Warning(warning));
        }
        if !process.state.is_live() {
            self.jobs().remove(&process.output);
        }
        Outcome { kind: job.task.kind.clone(), process: Some(process), ..Outcome::default() }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

/// Reads `yield_time_ms`, which models send as any kind of number.
fn wait_time(milliseconds: Option<f64>, default: Duration, max: Duration) -> Duration {
    milliseconds.map_or(default, |milliseconds| Duration::from_millis(milliseconds as u64)).clamp(MIN_WAIT, max)
}

/// Reads `max_output_tokens`.
fn token_wish(tokens: Option<f64>) -> Option<u64> {
    tokens.map(|tokens| tokens as u64).filter(|tokens| *tokens > 0)
}
