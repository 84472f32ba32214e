//! Launching the open session again when a setting changes.

use std::sync::Arc;

use anyhow::Context;
use tokio::task::spawn_blocking;

use super::settings::Settings;
use super::state::{Driver, NOT_OPEN, OpenSession};
use crate::launch::{self, LaunchInputs, Launched};
use crate::model_choice::ModelChoice;
use crate::options::Opening;
use crate::processes::Processes;

impl Driver {
    pub async fn set_model(&mut self, name: &str) -> anyhow::Result<()> {
        let settings = self.settings.with_model(name, self.open.as_ref().map(|open| &open.choice.provider))?;
        let mut choice = self.choose_model(&settings, None).await?;
        choice.pinned = true;
        self.change(settings, Some(choice)).await
    }

    /// Commands and servers go on running, unless the permissions change. Planning is no such change.
    pub async fn change(&mut self, settings: Settings, choice: Option<ModelChoice>) -> anyhow::Result<()> {
        let Some(open) = &self.open else {
            self.settings = settings;
            return self.ensure_open().await;
        };
        let running = open.launched.processes.clone();
        let keeps_policy = settings.policy() == self.settings.policy();
        let relaunched = Box::pin(self.relaunch(&settings, choice, keeps_policy.then(|| running.clone()))).await;
        if relaunched.is_ok() {
            self.settings = settings;
            self.save_about();
            if !keeps_policy {
                running.shut_down().await;
                self.with_session(|session| Ok(session.close_lost_commands()?)).await?;
            }
        }
        self.send_status();
        relaunched
    }

    /// Gives the open session a new agent, with new processes unless some are given. Stopping the old ones is up to the
    /// caller. If the settings are unsound, the old agent stays.
    pub async fn relaunch(
        &mut self,
        settings: &Settings,
        choice: Option<ModelChoice>,
        processes: Option<Processes>,
    ) -> anyhow::Result<()> {
        let open = self.open.as_ref().context(NOT_OPEN)?;
        let choice = choice.map_or_else(|| open.choice.clone(), Arc::new);
        let inputs = LaunchInputs {
            logged_budget: open.session().state().budget(),
            hooks: open.launched.hooks.clone(),
            processes,
            ..self.launch_inputs(settings, choice.clone())
        };
        let prepared = spawn_blocking(move || launch::prepare(inputs)).await??;

        self.reopen_if_lost();
        let OpenSession { launched, spawner, draft, new_worktree, about, .. } = self.open.take().context(NOT_OPEN)?;
        let Launched { agent, warnings: known, processes: old_processes, .. } = launched;
        match spawn_blocking(move || prepared.start(agent.into_session())).await? {
            Ok(launched) => {
                self.updates.warn(launched.warnings.iter().filter(|warning| !known.contains(warning)).cloned());
                self.open = Some(OpenSession { launched, choice, spawner, draft, new_worktree, about, restored: None });
                Ok(())
            }
            Err(error) => {
                tokio::join!(old_processes.shut_down(), spawner.shut_down());
                Err(error)
            }
        }
    }

    /// Has the next order open the current session again, should it be closed by a failure.
    pub fn reopen_if_lost(&mut self) {
        if let Some(open) = self.open.as_ref().filter(|open| open.draft.is_none()) {
            self.options.opening = Opening::Resume(open.session().folder().to_owned());
        }
    }
}
