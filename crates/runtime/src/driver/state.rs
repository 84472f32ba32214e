//! What the driver holds.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::Context;
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use uncut_config::Config;
use uncut_protocol::Worktree;
use uncut_protocol::front_end::{Status, Update};
use uncut_sandbox::Spawner;
use uncut_session::Session;

use super::answers::View;
use super::queue::OrderQueue;
use super::settings::Settings;
use crate::about::{self, About};
use crate::launch::Launched;
use crate::model_choice::ModelChoice;
use crate::options::SessionOptions;
use crate::team::{StartSubAgent, SubAgent};
use crate::updates::UpdateSender;
use crate::worktree;

pub const NOT_OPEN: &str = "no session is open";

pub struct Driver {
    pub queue: OrderQueue,
    pub updates: UpdateSender,
    /// As the client gave it, before any change and any session's own role and worktree.
    pub given: Config,
    pub settings: Settings,
    /// Its `opening` is what to try next, while `open` is `None`.
    pub options: SessionOptions,
    pub open: Option<OpenSession>,
    /// Set if the session is a sub-agent's, with the model that its parent chose.
    pub sub_agent: Option<(SubAgent, Arc<ModelChoice>)>,
    pub start_sub_agent: StartSubAgent,
    /// Cancelled if closing is not to wait for hooks.
    pub stop_waiting: CancellationToken,
    /// Counts the searches of sessions, so that each can see that a later one has begun.
    pub searches: Arc<AtomicU64>,
    /// The turns of the open session whose files the latest undo took back, the latest turn first.
    pub undone: Vec<usize>,
}

pub struct OpenSession {
    pub launched: Launched,
    pub choice: Arc<ModelChoice>,
    /// For the user's own commands.
    pub spawner: Spawner,
    /// Holds a new session, where no list shows it, until it is kept.
    pub draft: Option<TempDir>,
    /// One that was made for it. It goes with a session that is not kept.
    pub new_worktree: Option<Worktree>,
    /// As it is stored.
    pub about: About,
    /// Tells the user which settings came back from an earlier run.
    pub restored: Option<String>,
}

impl Driver {
    pub fn current(&mut self) -> anyhow::Result<&mut OpenSession> {
        self.open.as_mut().context(NOT_OPEN)
    }

    /// Runs `work` on a blocking thread, since reading or changing a long session takes time.
    pub async fn with_session<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Session) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let mut open = self.open.take().context(NOT_OPEN)?;
        let (result, open) = spawn_blocking(move || (work(open.session_mut()), open)).await?;
        self.open = Some(open);
        result
    }

    pub fn view(&self) -> View {
        let open = self.open.as_ref();
        View {
            settings: self.settings.clone(),
            status: open.map(|open| open.status(&self.settings)).unwrap_or_default(),
            folder: open.map(|open| open.session().folder().to_owned()),
            servers: open.map(|open| open.launched.processes.servers.clone()),
            shell: open.map(|open| open.launched.processes.shell.clone()),
            searches: self.searches.clone(),
            node: open.map(|open| open.launched.node.clone()),
            lists_all: self.options.lists_all_sessions,
        }
    }

    pub fn send_status(&self) {
        if let Some(open) = &self.open {
            self.updates.send(Update::Status(open.status(&self.settings)));
        }
    }

    pub fn begin_work(&mut self) {
        // If this run is killed, no list may show how the turn before it ended.
        if let Some(open) = self.open.as_mut().filter(|open| open.about.outcome.is_some()) {
            open.about.outcome = None;
            let _ = open.about.save(open.session().folder());
        }
        self.updates.send(Update::Busy(true));
    }

    pub fn end_work(&mut self) {
        self.save_about();
        self.send_status();
        self.updates.send(Update::Busy(false));
    }

    /// Stores what has changed of the session's choices, its branch and how its last turn ended.
    pub fn save_about(&mut self) {
        let Some(open) = self.open.as_mut().filter(|_| self.sub_agent.is_none()) else { return };
        let outcome = open.session().state().outcome().map(str::to_owned);
        let branch = outcome.as_ref().and_then(|_| about::branch_at(self.settings.config.repository()?));
        let about = About { name: open.about.name.clone(), branch, outcome, choices: self.settings.choices() };
        if about == open.about && About::of(open.session().folder()) == about {
            return;
        }
        if let Err(error) = about.save(open.session().folder()) {
            self.updates.warn([format!("a resume will not have this session's name and settings: {error}")]);
        }
        open.about = about;
    }

    /// Tells the subscribers of a failure.
    pub fn report<T>(&self, outcome: anyhow::Result<T>) {
        if let Err(error) = outcome {
            self.updates.refuse(&error);
        }
    }
}

impl OpenSession {
    pub fn session(&self) -> &Session {
        self.launched.agent.session()
    }

    pub fn session_mut(&mut self) -> &mut Session {
        self.launched.agent.session_mut()
    }

    pub fn status(&self, settings: &Settings) -> Status {
        let (session, state) = (self.session(), self.session().state());
        Status {
            session_id: session.id().into(),
            name: self.about.name.clone(),
            outputs: session.store().folder().into(),
            cwd: settings.config.cwd.clone(),
            worktree: worktree::around(&settings.config, &settings.config.cwd),
            goal: state.goal().cloned(),
            provider: self.choice.provider.id.clone(),
            model: self.choice.model.clone(),
            effort: state.reasoning_effort(),
            permissions: settings.permissions().into(),
            planning: settings.planning,
            context_tokens: state.context_tokens(),
            window: session.window(),
            compact_at: session.compaction_limit(),
            spent: self.launched.agent.spent(),
        }
    }

    /// Stops all that the session started. Returns its id, if it is stored.
    pub async fn close(self, config: &Config, stop_waiting: &CancellationToken) -> Option<String> {
        if let Some(hooks) = &self.launched.hooks {
            hooks.shut_down(stop_waiting).await;
        }
        tokio::join!(self.launched.processes.shut_down(), self.spawner.shut_down());
        if let Some(worktree) = self.new_worktree.clone().filter(|_| self.draft.is_some()) {
            let config = config.clone();
            // The user may have worked in it by hand.
            let _ = spawn_blocking(move || worktree::remove(&config, &worktree, false)).await;
        }
        self.draft.is_none().then(|| self.session().id().into())
    }
}
