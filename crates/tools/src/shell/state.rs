//! What the shell tools of a session share: the settings, the spawners and the running commands.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use uncut_network::Gateway;
use uncut_protocol::{CallContext, Event, Outcome, OutputId, ProcessState, Tool};
use uncut_sandbox::{Denied, PathSet, Policy, take_back};
use uncut_shell::syntax::{self, Script};

use super::compartment::Compartment;
use super::environment::LoginPath;
use super::idle::Idle;
use super::job::{Job, Side};
use super::placeholders::Placeholders;
use super::rules::Rules;
use crate::Approvals;

/// Gives the policy under which these folders are writable too, or says why one cannot be.
pub type Widen = Arc<dyn Fn(&[PathBuf]) -> Result<Policy, String> + Send + Sync>;

/// Gives the policy for a command that may write only certain files. It is told which ones the command redirects to.
pub type OpenOwnFiles = Arc<dyn Fn(&[PathBuf]) -> (Policy, Placeholders) + Send + Sync>;

#[derive(Default)]
pub struct ShellSettings {
    /// The absolute folder in which commands run unless they name another.
    pub cwd: PathBuf,
    /// The program that is given `-c` and the command.
    pub shell: PathBuf,
    /// The environment of every command, with the providers' keys already removed.
    pub env: Vec<(OsString, OsString)>,
    /// Takes over commands of the form `apply_patch <<'EOF'`.
    pub patch_tool: Option<Arc<dyn Tool>>,
    pub sandbox: Arc<Policy>,
    /// More variables, for commands inside the sandbox.
    pub sandbox_env: Vec<(OsString, OsString)>,
    /// Those of `env` that commands inside the sandbox do not get.
    pub withheld: Vec<OsString>,
    /// The sandbox's way out, if it has one.
    pub gateway: Option<Arc<Gateway>>,
    pub widen: Option<Widen>,
    pub open_own_files: Option<OpenOwnFiles>,
    /// A command that may do more than read is refused, since nothing could confine it.
    pub only_reads: bool,
    /// No approval or rule lets a command out of the sandbox.
    pub must_confine: bool,
    pub approvals: Approvals,
    pub rules: Rules,
    /// A sub-agent shares its parent's `PATH`. Under the same policy it shares the sandbox too, and so its loopback.
    pub parent: Option<Arc<Shell>>,
    /// Nothing may change, so only its own commands take input.
    pub forbids_changes: bool,
    /// The same session's shell under another policy. The two have one list of commands.
    pub sibling: Option<Arc<Shell>>,
    /// See [`Spawner::with_end_mark`](uncut_sandbox::Spawner::with_end_mark).
    pub end_mark: Option<PathBuf>,
}

impl ShellSettings {
    pub(super) fn env_on(&self, side: Side) -> Vec<(OsString, OsString)> {
        let passed = self.env.iter().filter(|(name, _)| !self.withheld.contains(name));
        match side {
            Side::Inside => passed.chain(&self.sandbox_env).cloned().collect(),
            Side::Outside => self.env.clone(),
        }
    }

    pub(super) fn home(&self) -> Option<&Path> {
        self.env.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| home.as_ref())
    }
}

/// A session's commands. None outlives it.
pub struct Shell {
    pub(super) settings: ShellSettings,
    pub(super) confined: Arc<Compartment>,
    /// For commands that the user or a rule lets out of the sandbox.
    pub(super) unconfined: Arc<Compartment>,
    /// For commands that may write in more folders, by those folders.
    widened: Mutex<BTreeMap<Vec<PathBuf>, Arc<Compartment>>>,
    /// The folders that the user has opened for the rest of the session.
    pub(super) opened: Mutex<BTreeSet<PathBuf>>,
    /// A call is judged before it is run, and a long command is slow to parse.
    last_parsed: Mutex<Option<(String, Arc<Script>)>>,
    login_path: OnceLock<LoginPath>,
    /// The commands whose end has not been reported to the model.
    jobs: Arc<Mutex<BTreeMap<OutputId, Arc<Job>>>>,
    /// The commands whose end the model was told without asking. It may still ask.
    told_ends: Arc<Mutex<BTreeMap<OutputId, ProcessState>>>,
    /// Held from counting the live jobs to adding one, so that concurrent calls keep to the limit.
    pub(super) admission: tokio::sync::Mutex<()>,
    pub(super) closing: CancellationToken,
}

impl Shell {
    /// Starts nothing until a tool is warmed up or called.
    pub fn new(mut settings: ShellSettings) -> Arc<Self> {
        let (jobs, told_ends) =
            settings.sibling.take().map(|it| (it.jobs.clone(), it.told_ends.clone())).unwrap_or_default();
        let ShellSettings { parent, sandbox, gateway, end_mark, .. } = &settings;
        let lent = parent.as_ref().map(|parent| parent.confined.clone()).filter(|parents| parents.policy == *sandbox);
        Arc::new(Self {
            confined: lent.unwrap_or_else(|| Compartment::new(sandbox.clone(), gateway.clone(), end_mark.clone())),
            unconfined: Compartment::new(Arc::new(Policy::unconfined()), None, end_mark.clone()),
            widened: Mutex::default(),
            opened: Mutex::default(),
            settings,
            last_parsed: Mutex::default(),
            login_path: OnceLock::new(),
            jobs,
            told_ends,
            admission: tokio::sync::Mutex::default(),
            closing: CancellationToken::new(),
        })
    }

    /// Kills every command and its descendants, and waits a bounded time for them to be gone.
    pub async fn shut_down(&self) {
        self.closing.cancel();
        let jobs = std::mem::take(&mut *self.jobs());
        for job in jobs.values() {
            job.stop().await;
        }
        let mut own: Vec<_> = self.widened().values().chain([&self.unconfined]).cloned().collect();
        if self.settings.parent.as_ref().is_none_or(|parent| !Arc::ptr_eq(&parent.confined, &self.confined)) {
            own.push(self.confined.clone());
        }
        for compartment in own {
            compartment.shut_down().await;
        }
    }

    /// The commands that still run, each with its text and its time so far.
    pub fn running(&self) -> Vec<(OutputId, String, Duration)> {
        let jobs = self.jobs();
        jobs.iter()
            .filter(|(_, job)| job.state().is_live())
            .map(|(id, job)| (*id, job.task.command.clone(), job.run_time()))
            .collect()
    }

    /// Kills a command. The model hears of its end as of any other.
    pub async fn stop(&self, command: OutputId) {
        let job = self.jobs().get(&command).cloned();
        if let Some(job) = job {
            job.stop().await;
        }
    }

    /// What the user should hear of the sandbox, also once it is shut down.
    pub fn take_warnings(&self) -> Vec<String> {
        self.widened().values().chain([&self.confined]).flat_map(|it| it.spawner.take_warnings()).collect()
    }

    /// The sandbox in which `folders` are writable too.
    pub(super) fn compartment_with(&self, folders: &[PathBuf]) -> Result<Arc<Compartment>, String> {
        let ShellSettings { widen, gateway, end_mark, .. } = &self.settings;
        if folders.is_empty() {
            return Ok(self.confined.clone());
        }
        if let Some(known) = self.widened().get(folders) {
            return Ok(known.clone());
        }
        let policy = widen.as_ref().ok_or("this sandbox cannot take another folder")?(folders)?;
        let new = Compartment::new(Arc::new(policy), gateway.clone(), end_mark.clone());
        Ok(self.widened().entry(folders.to_vec()).or_insert(new).clone())
    }

    /// The sandbox with this policy. Others that were made for one command go once nothing runs.
    pub(super) async fn compartment_under(&self, policy: Policy) -> Arc<Compartment> {
        // A mount does not follow a name to the file that has taken its place.
        let identity =
            |path: &PathBuf| path.metadata().map(|it| path.join(format!("{} {:?}", it.ino(), it.created().ok())));
        let paths: Vec<_> = policy.writable.iter().flat_map(identity).collect();
        if let Some(known) = self.widened().get(&paths) {
            return known.clone();
        }
        if self.live_ids().is_empty() {
            let is_unused = |_: &Vec<PathBuf>, compartment: &mut Arc<Compartment>| Arc::strong_count(compartment) == 1;
            let unused: Vec<_> = self.widened().extract_if(.., is_unused).collect();
            for (_, compartment) in unused {
                compartment.shut_down().await;
            }
        }
        let ShellSettings { gateway, end_mark, .. } = &self.settings;
        let new = Compartment::new(Arc::new(policy), gateway.clone(), end_mark.clone());
        self.widened().entry(paths).or_insert(new).clone()
    }

    /// The policy by which to tell the model why a command was denied. No option of the user's widens a role.
    pub(super) fn policy_to_explain(&self, Compartment { policy, .. }: &Compartment) -> Arc<Policy> {
        match self.settings.open_own_files {
            Some(_) => {
                Arc::new(Policy { write_limits: vec![PathSet::of(policy.writable.clone())], ..Policy::clone(policy) })
            }
            None => policy.clone(),
        }
    }

    fn widened(&self) -> MutexGuard<'_, BTreeMap<Vec<PathBuf>, Arc<Compartment>>> {
        self.widened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the end of any command, other than the `known` ones, whose end the model has not been told of.
    /// `None` if there is no such command.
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

    pub(super) fn parse(&self, command: &str) -> Arc<Script> {
        let mut last = self.last_parsed.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(source, _)| source != command);
        last.get_or_insert_with(|| (command.to_owned(), Arc::new(syntax::parse(command)))).1.clone()
    }

    pub(super) fn login_path(&self) -> &LoginPath {
        if let Some(parent) = &self.settings.parent {
            return parent.login_path();
        }
        self.login_path.get_or_init(|| {
            let ShellSettings { shell, cwd, .. } = &self.settings;
            let env = self.settings.env_on(Side::Inside);
            LoginPath::probe(self.confined.spawner.clone(), shell, cwd, env, self.closing.clone())
        })
    }

    pub(super) fn jobs(&self) -> MutexGuard<'_, BTreeMap<OutputId, Arc<Job>>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn told_ends(&self) -> MutexGuard<'_, BTreeMap<OutputId, ProcessState>> {
        self.told_ends.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn live_ids(&self) -> Vec<String> {
        self.jobs().iter().filter(|(_, job)| job.state().is_live()).map(|(id, _)| id.0.to_string()).collect()
    }

    /// The outcome of a call that has waited for a job.
    pub(super) async fn report(
        &self,
        job: &Job,
        idle: Option<Idle>,
        wall_time: Duration,
        context: &CallContext,
    ) -> Outcome {
        let mut warnings = self.take_warnings();
        // The warden knows only the repositories that were there at the start, and the record of the turn knows all.
        // It is asked after every command, so that a change made outside the sandbox is not put down to the next one.
        let changed = context.work.changed_git_controls().await;
        if self.settings.sandbox.confined && job.task.side == Side::Inside {
            for (path, before) in changed {
                if self.settings.sandbox.check(&path, true) != Err(Denied::Protected) {
                    warnings.extend(take_back(&path, before));
                }
            }
        }
        let mut outcome = self.take_outcome(job, wall_time);
        for warning in warnings {
            outcome.notes.push(format!("Note: {warning}"));
            context.events.emit(Event::Warning(warning));
        }
        outcome.notes.extend(idle.map(|idle| idle.to_string()));
        outcome
    }

    /// Forgets the job if it has ended.
    pub(super) fn take_outcome(&self, job: &Job, wall_time: Duration) -> Outcome {
        let process = job.process(wall_time);
        if !process.state.is_live() {
            self.jobs().remove(&process.output);
        }
        Outcome {
            kind: job.task.kind.clone(),
            mixed: job.task.mixed.clone(),
            process: Some(process),
            ..Outcome::default()
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}
