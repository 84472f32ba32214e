//! Running the check of a goal. The user chose the command, so no rule is asked about it, and none lets it out.

use std::time::Instant;

use uncut_network::Lease;
use uncut_protocol::{CallContext, Goal, LONGEST_WAIT, OutputKind, Process, ProcessState, ToolError};
use uncut_sandbox::Launch;

use super::job::{Job, Side, Task};
use super::network_use::NetworkUse;
use super::state::Shell;
use super::waiting::Wait;
use super::{environment, other_agents};

impl Shell {
    /// Returns once the check and all that it started have ended.
    pub async fn run_check(&self, goal: &Goal, context: &CallContext) -> Result<Process, ToolError> {
        let (settings, lease, started) = (&self.settings, Lease::default(), Instant::now());
        let mut network = None;
        if let Some((bridge, gateway)) = self.confined.bridge.as_ref().zip(settings.gateway.clone()) {
            bridge.open_for(&lease).await;
            network = Some(NetworkUse::new(gateway, lease));
        }
        let (cwd, path) = (settings.cwd.clone(), self.login_path().get().await);
        let launch = Launch {
            argv: vec![settings.shell.clone().into(), "-c".into(), goal.check.clone().into()],
            env: environment::for_command(settings.env_on(Side::Inside), &cwd, path),
            cwd: cwd.clone(),
            terminal: false,
        };
        let child = self.confined.spawner.spawn(&launch).await.map_err(|error| ToolError(error.to_string()))?;
        let (command, kind) = (goal.check.clone(), OutputKind::default());
        let task = Task {
            command,
            cwd,
            side: Side::Inside,
            kind,
            mixed: None,
            pipes: None,
            network,
            is_read_only: self.settings.forbids_changes,
        };
        let job = std::sync::Arc::new(Job::start(child, task, None, context, self.closing.child_token()));
        other_agents::kill_after(goal.timeout, job.clone(), context.output.clone());
        while job.state() == ProcessState::Running {
            job.wait(ProcessState::Running, Wait::AtMost(LONGEST_WAIT), context).await;
        }
        let state = job.state();
        job.stop().await;
        let outcome = self.report(&job, None, started.elapsed(), context).await;
        let process = outcome.process.unwrap_or_else(|| job.process(started.elapsed()));
        Ok(match state {
            ProcessState::Detached(code) => Process { state: ProcessState::Exited(code), ..process },
            _ => process,
        })
    }
}
