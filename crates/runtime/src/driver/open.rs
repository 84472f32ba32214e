//! Opening a session.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use uncut_config::{Choices, Config};
use uncut_protocol::Setup;
use uncut_protocol::front_end::Update;
use uncut_sandbox::{Policy, Spawner};
use uncut_session::{Limits, Session};

use super::past;
use super::place::{self, Remembered};
use super::settings::Settings;
use super::state::{Driver, NOT_OPEN, OpenSession};
use crate::about::About;
use crate::handle::{Opened, Reply};
use crate::launch::{self, LaunchInputs, Launched};
use crate::model_choice::ModelChoice;
use crate::options::Opening;
use crate::review::findings;
use crate::updates::NoticeOperator;
use crate::{sessions, worktree};

/// A session, with the hidden folder that holds it if it is not kept yet.
type Log = (Session, Option<TempDir>);

impl Driver {
    pub async fn ensure_open(&mut self) -> anyhow::Result<()> {
        if self.open.is_none() {
            let opening = self.options.opening.take_for_attempt();
            self.switch_to(opening).await?;
        }
        Ok(())
    }

    /// Opens the session if need be, and sees that it is kept.
    pub async fn ensure_stored(&mut self) -> anyhow::Result<()> {
        self.ensure_open().await?;
        let parent = self.sessions_folder();
        let open = self.current()?;
        if open.draft.is_some() {
            open.session_mut().move_to(&parent)?;
            // Removing the empty folder takes long enough to delay the first request.
            let draft = open.draft.take();
            spawn_blocking(move || drop(draft));
            self.send_status();
        }
        Ok(())
    }

    /// For a client that has stopped waiting, a new session is not kept, and so neither is its worktree.
    pub async fn open_for_client(&mut self, reply: Reply<Opened>) {
        let opened = match self.ensure_open().await {
            Ok(()) if reply.is_closed() => return,
            Ok(()) => self.store_and_describe().await,
            Err(error) => Err(error),
        };
        let _ = reply.send(opened);
    }

    async fn store_and_describe(&mut self) -> anyhow::Result<Opened> {
        self.ensure_stored().await?;
        let open = self.open.as_ref().context(NOT_OPEN)?;
        let state = open.session().state();
        Ok(Opened {
            status: open.status(&self.settings),
            store: open.session().store().clone(),
            is_unfinished: state.is_unfinished(),
            time_left: state.budget().time.map(|limit| limit.saturating_sub(state.spent().time)),
        })
    }

    pub async fn resume(&mut self, id: &str) -> anyhow::Result<()> {
        let folder = self.find(id).await?;
        if self.open.as_ref().is_some_and(|open| open.session().folder() == folder) {
            return self.show_past().await;
        }
        self.switch_to(Opening::Resume(folder)).await
    }

    /// Without an id, forks the current session.
    pub async fn fork(&mut self, id: Option<&str>) -> anyhow::Result<()> {
        let folder = match id {
            Some(id) => self.find(id).await?,
            None => {
                self.ensure_open().await?;
                self.current()?.session().folder().to_owned()
            }
        };
        self.switch_to(Opening::Fork(folder)).await
    }

    /// On failure, the session that was open stays so.
    pub async fn switch_to(&mut self, opening: Opening) -> anyhow::Result<()> {
        let notice = match opening {
            Opening::Fork(_) => Some("This is a copy, and the original stays as it is."),
            Opening::New if self.open.is_some() => Some("This is a new session. /resume lists the earlier ones."),
            _ => None,
        };
        let (new, settings, has_past) = Box::pin(self.open_and_launch(opening)).await?;
        (self.settings, self.undone) = (settings, Vec::new());
        let (warnings, restored) = (new.launched.warnings.clone(), new.restored.clone());
        let old = self.open.replace(new);
        self.save_about();

        let is_watched = self.options.attended && self.sub_agent.is_none();
        let mut shown = Ok(());
        if is_watched && (has_past || old.is_some()) {
            shown = self.show_past().await;
        } else {
            self.send_status();
        }
        // A sub-agent's would repeat its parent's.
        if self.sub_agent.is_none() {
            self.updates.warn(warnings);
            if let Some(restored) = restored {
                self.updates.notice(restored);
            }
            let config = &self.settings.config;
            if config.work_root != config.project_root {
                self.updates.notice(format!("worktree: {}", config.work_root.display()));
            }
        }
        if let Some(notice) = notice.filter(|_| is_watched) {
            self.updates.notice(notice);
        }
        if let Some(old) = old {
            old.close(&self.given, &self.stop_waiting).await;
        }
        shown
    }

    /// Also gives the session's settings, and says whether it has run before.
    async fn open_and_launch(&mut self, opening: Opening) -> anyhow::Result<(OpenSession, Settings, bool)> {
        let mut about = match &opening {
            Opening::New => About::default(),
            Opening::Resume(folder) | Opening::Fork(folder) => About::of(folder),
            Opening::Held(session) => About::of(session.folder()),
        };
        if matches!(opening, Opening::Fork(_)) {
            about.name = about.name.map(|name| format!("{name} (copy)"));
        }
        let (parent, limits) = (self.sessions_folder(), self.settings.config.limits());
        let earlier = open_earlier(opening, parent.clone(), limits).await?;
        let state = earlier.as_ref().map(|(session, _)| session.state());
        let setup = state.and_then(|state| state.setup().cloned());
        let logged_budget = state.map(|state| state.budget()).unwrap_or_default();

        // A parent has seen to a sub-agent's role and place, and a review needs no worktree.
        let is_root = self.sub_agent.is_none();
        let remembered = earlier.as_ref().filter(|_| is_root).map(|(session, _)| Remembered::by(session));
        let mut settings = Settings { config: self.config_for_another_session(), ..self.settings.clone() };
        let mut restored = place::restore_choices(
            &mut settings,
            &self.given,
            if is_root { about.choices.clone() } else { Choices::default() },
        );
        if let Some(remembered) = &remembered {
            restored.extend(remembered.restore_role(&mut settings.config)?);
        }
        let choice = match (&self.sub_agent, &self.open, &setup) {
            (Some((_, choice)), ..) => choice.clone(),
            (None, Some(open), None) => open.choice.clone(),
            _ => Arc::new(self.choose_model(&settings, setup.as_deref()).await?),
        };
        let (mut made, wants_worktree) = (None, self.options.wants_worktree);
        if is_root
            && !settings.reviewing
            && place::may_need_worktree(&settings.config, remembered.as_ref(), wants_worktree)
        {
            let mut config = settings.config.clone();
            let enter = move || {
                place::enter_worktree(&mut config, remembered.as_ref(), wants_worktree).map(|made| (made, config))
            };
            (made, settings.config) = spawn_blocking(enter).await??;
        }
        let new_worktree = made.filter(|made| made.is_new).map(|made| made.worktree);

        let inputs = LaunchInputs { logged_budget, ..self.launch_inputs(&settings, choice.clone()) };
        let launched = launch_in(earlier, parent, limits, inputs).await;
        if let Some(worktree) = new_worktree.clone().filter(|_| launched.is_err()) {
            let config = self.given.clone();
            let _ = spawn_blocking(move || worktree::discard(&config, &worktree)).await;
        }
        let ((launched, draft), spawner) = (launched?, Spawner::new(Policy::unconfined().into()));
        let restored = (!restored.is_empty())
            .then(|| format!("The session goes on with {}. A flag changes that.", restored.join(", ")));
        Ok((OpenSession { launched, choice, spawner, draft, new_worktree, about, restored }, settings, setup.is_some()))
    }

    /// The user's changes stay, and the open session's own role and worktree do not.
    fn config_for_another_session(&self) -> Config {
        let (given, mut config) = (&self.given, self.settings.config.clone());
        if config.role.is_some() && given.role.is_none() {
            return given.clone();
        }
        (config.cwd, config.work_root) = (given.cwd.clone(), given.work_root.clone());
        config.warnings.clone_from(&given.warnings);
        config
    }

    pub async fn show_past(&mut self) -> anyhow::Result<()> {
        self.updates.send(Update::Opened);
        let (updates, describer) = (self.updates.clone(), self.current()?.launched.agent.call_describer());
        let replayed = self.with_session(move |session| past::replay(session, &describer, &updates)).await;
        let cut_off = self.current()?.launched.node.cut_off();
        if !cut_off.is_empty() {
            let names = cut_off.join(", ");
            self.updates.notice(format!("Sub-agents that were cut off go on with your next message: {names}."));
        }
        self.send_status();
        replayed
    }

    /// For a session that has not been launched before.
    pub fn launch_inputs(&self, settings: &Settings, choice: Arc<ModelChoice>) -> LaunchInputs {
        // A person reads a review as it streams, and a program needs its findings in one form.
        let wants_findings = settings.reviewing && !self.options.attended;
        LaunchInputs {
            config: settings.in_force(),
            choice,
            mode: settings.mode(),
            output_schema: if wants_findings { Some(findings::schema()) } else { self.options.output_schema.clone() },
            wants_verdict: wants_findings,
            attended: self.options.attended,
            logged_budget: Default::default(),
            hooks: None,
            processes: None,
            sub_agent: self.sub_agent.as_ref().map(|(sub_agent, _)| sub_agent.clone()),
            start_sub_agent: self.start_sub_agent,
            events: self.updates.events(),
        }
    }

    pub async fn choose_model(&mut self, settings: &Settings, earlier: Option<&Setup>) -> anyhow::Result<ModelChoice> {
        let notices = NoticeOperator::new(self.updates.events(), settings.config.yes);
        let operator = self.options.operator.as_deref().unwrap_or(&notices);
        self.queue.interruptible(ModelChoice::ready(&settings.config, earlier, operator)).await
    }

    /// The folder of the session whose id is or starts with `id`.
    async fn find(&self, id: &str) -> anyhow::Result<PathBuf> {
        // A draft is in no list.
        if let Some(open) = self.open.as_ref().filter(|open| open.session().id() == id) {
            return Ok(open.session().folder().to_owned());
        }
        let (config, id) = (self.settings.config.clone(), id.to_owned());
        spawn_blocking(move || sessions::find(&config, Some(&id), true)).await?
    }

    fn sessions_folder(&self) -> PathBuf {
        self.options.sessions_folder.clone().unwrap_or_else(|| sessions::folder(&self.settings.config))
    }
}

/// `None` for a new session, which is made once its folder is known.
async fn open_earlier(opening: Opening, parent: PathBuf, limits: Limits) -> anyhow::Result<Option<Log>> {
    let log = match opening {
        Opening::New => return Ok(None),
        Opening::Held(session) => (*session, None),
        Opening::Resume(folder) => (spawn_blocking(move || Session::open(&folder, limits)).await??, None),
        Opening::Fork(original) => {
            let draft = draft_folder(&parent)?;
            let into = draft.path().to_owned();
            (spawn_blocking(move || Session::fork(&original, &into, limits)).await??, Some(draft))
        }
    };
    Ok(Some(log))
}

/// Without an `earlier` log, makes a draft under `parent`.
async fn launch_in(
    earlier: Option<Log>,
    parent: PathBuf,
    limits: Limits,
    inputs: LaunchInputs,
) -> anyhow::Result<(Launched, Option<TempDir>)> {
    let cwd = inputs.config.cwd.clone();
    // These two run side by side, since both are on the way to the first request.
    let prepared = spawn_blocking(move || launch::prepare(inputs));
    let log = match earlier {
        Some(log) => Ok(log),
        None => spawn_blocking(move || new_draft(&parent, &cwd, limits)).await?,
    };
    let (prepared, (session, draft)) = (prepared.await??, log?);
    Ok((spawn_blocking(move || prepared.start(session)).await??, draft))
}

fn new_draft(parent: &Path, cwd: &Path, limits: Limits) -> anyhow::Result<Log> {
    let draft = draft_folder(parent)?;
    Ok((Session::create(draft.path(), cwd, limits)?, Some(draft)))
}

fn draft_folder(parent: &Path) -> anyhow::Result<TempDir> {
    uncut_session::make_room(parent);
    let make = || {
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        tempfile::Builder::new().prefix(".draft-").tempdir_in(parent)
    };
    make().with_context(|| format!("cannot start a session in {}", parent.display()))
}
