//! Opening a session, and launching it again when a setting changes.

use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use async_trait::async_trait;
use tempfile::TempDir;
use uncut_local::{Bytes, Consent, Operator};
use uncut_protocol::front_end::{Status, Update};
use uncut_protocol::{Event, Setup};
use uncut_sandbox::{Policy, Spawner};
use uncut_session::Session;

use super::line::Out;
use super::{Host, Opening, Settings, past};
use crate::config::Config;
use crate::launch::{self, Launched, Occasion, launch};
use crate::model_choice::ModelChoice;
use crate::sessions;
use crate::workbench::Processes;

pub struct Open {
    pub launched: Launched,
    pub choice: Rc<ModelChoice>,
    /// For the user's own commands.
    pub spawner: Spawner,
    /// Holds a new session, where no list shows it, until something is said in it.
    draft: Option<TempDir>,
}

impl Open {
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
            outputs: session.store().folder().into(),
            cwd: settings.config.cwd.clone(),
            provider: self.choice.provider.id.clone(),
            model: self.choice.model.clone(),
            effort: state.setup_in_force().and_then(|setup| setup.reasoning_effort),
            permissions: settings.permissions().into(),
            planning: settings.planning,
            context_tokens: state.context_tokens(),
            window: session.window(),
            spent: self.launched.agent.spent(),
        }
    }

    /// Returns the session's id, if it is stored.
    pub async fn close(self) -> Option<String> {
        tokio::join!(self.launched.shut_down(), self.spawner.shut_down());
        self.draft.is_none().then(|| self.session().id().into())
    }
}

impl Host {
    pub(super) async fn opened(&mut self) -> anyhow::Result<&mut Open> {
        if self.open.is_none() {
            self.switch_to(self.opening.clone()).await?;
        }
        self.open.as_mut().context("no session is open")
    }

    /// Opens the session if need be, and sees that it is kept.
    pub(super) async fn store_session(&mut self) -> anyhow::Result<()> {
        let parent = sessions::folder(&self.settings.config);
        let open = self.opened().await?;
        if open.draft.is_some() {
            open.session_mut().move_to(&parent)?;
            open.draft = None;
            self.tell_status();
        }
        Ok(())
    }

    /// On failure, the session that was open stays so.
    pub(super) async fn switch_to(&mut self, opening: Opening) -> anyhow::Result<()> {
        let config = self.settings.in_force();
        let (limits, current) = (launch::limits(&config), self.open.as_ref().map(Open::session));
        let find = |id: &str| match current.filter(|current| current.id() == id) {
            Some(current) => Ok(current.folder().to_owned()),
            None => sessions::find(&config, Some(id), true),
        };
        let (session, draft) = match &opening {
            Opening::Resume(id) => match find(id)? {
                folder if current.is_some_and(|current| current.folder() == folder) => return self.tell_past(),
                folder => (Session::open(&folder, limits)?, None),
            },
            Opening::Fork(id) => {
                let draft = draft_folder(&config)?;
                (Session::fork(&find(id)?, draft.path(), limits)?, Some(draft))
            }
            Opening::New | Opening::NewListingAll => {
                let draft = draft_folder(&config)?;
                (Session::create(draft.path(), &config.cwd, limits)?, Some(draft))
            }
        };
        let earlier = session.state().setup().cloned();
        let choice = match (&self.open, &earlier) {
            (Some(open), None) => open.choice.clone(),
            _ => self.choose(&config, earlier.as_deref()).await?.into(),
        };
        let occasion = Occasion { attended: true, mode: self.settings.mode(), ..Occasion::default() };
        let launched = launch(&config, &choice, || Ok(session), occasion, self.line.out.events())?;
        let (warnings, spawner) = (launched.warnings.clone(), Spawner::new(Policy::unconfined().into()));
        let old = self.open.replace(Open { launched, choice, spawner, draft });
        let told = if old.is_some() || earlier.is_some() {
            self.tell_past()
        } else {
            self.tell_status();
            Ok(())
        };
        warnings.into_iter().for_each(|warning| self.line.out.emit(Event::Warning(warning)));
        let news = match (opening, &old) {
            (Opening::Fork(_), _) => Some("This is a copy, and the original stays as it is.".to_owned()),
            (Opening::New, Some(_)) => Some("This is a new session. /resume lists the earlier ones.".to_owned()),
            _ => None,
        };
        news.into_iter().for_each(|news| self.line.out.emit(Event::Notice(news)));
        if let Some(old) = old {
            old.close().await;
        }
        told
    }

    pub(super) fn tell_past(&self) -> anyhow::Result<()> {
        self.line.out.send(Update::Opened);
        let told = self
            .open
            .iter()
            .try_for_each(|open| past::tell(open.session(), &open.launched.agent.call_describer(), &self.line.out));
        let cut_off: Vec<_> =
            self.open.iter().flat_map(|open| &open.launched.seat).flat_map(|seat| seat.cut_off()).collect();
        if !cut_off.is_empty() {
            let text = format!("Sub-agents that were cut off go on with your next message: {}.", cut_off.join(", "));
            self.line.out.emit(Event::Notice(text));
        }
        self.tell_status();
        told
    }

    pub(super) async fn set_model(&mut self, name: &str) -> anyhow::Result<()> {
        let settings = self.settings.with_model(name, self.open.as_ref().map(|open| &open.choice.provider))?;
        let mut choice = self.choose(&settings.config, None).await?;
        choice.pinned = true;
        self.change(settings, Some(choice)).await
    }

    /// Commands and servers go on running, unless the sandbox or the approval policy changes.
    pub(super) async fn change(&mut self, settings: Settings, choice: Option<ModelChoice>) -> anyhow::Result<()> {
        let Some(open) = &self.open else {
            self.settings = settings;
            return self.opened().await.map(drop);
        };
        let (running, stays) = (open.launched.processes.clone(), settings.policy() == self.settings.policy());
        let changed =
            self.relaunch(&settings.in_force(), settings.mode(), choice, stays.then(|| running.clone())).await;
        if changed.is_ok() {
            self.settings = settings;
            if !stays {
                running.shut_down().await;
                self.opened().await?.session_mut().close_lost_commands()?;
            }
        }
        self.tell_status();
        changed
    }

    /// Gives the open session a new agent. Stopping the old one's processes is up to the caller, unless this fails.
    pub(super) async fn relaunch(
        &mut self,
        config: &Config,
        mode: &'static str,
        choice: Option<ModelChoice>,
        processes: Option<Processes>,
    ) -> anyhow::Result<()> {
        let Open { launched, choice: old_choice, spawner, draft } = self.open.take().context("no session is open")?;
        let Launched { agent, warnings, hooks, processes: old_processes, seat } = launched;
        let choice = choice.map_or_else(|| old_choice.clone(), Rc::new);
        let id = agent.session().id().to_owned();
        let occasion = Occasion { attended: true, mode, hooks: hooks.clone(), processes, ..Occasion::default() };
        let mut agent = Some(agent);
        let session = || Ok(agent.take().context("no session is open")?.into_session());
        match (launch(config, &choice, session, occasion, self.line.out.events()), agent) {
            (Ok(launched), _) => {
                let news = launched.warnings.iter().filter(|warning| !warnings.contains(warning));
                news.for_each(|warning| self.line.out.emit(Event::Warning(warning.clone())));
                self.open = Some(Open { launched, choice, spawner, draft });
                Ok(())
            }
            (Err(error), Some(agent)) => {
                let launched = Launched { agent, warnings, hooks, processes: old_processes, seat };
                self.open = Some(Open { launched, choice: old_choice, spawner, draft });
                Err(error)
            }
            // The failed launch took the session with it. The next order opens it again.
            (Err(error), None) => {
                tokio::join!(old_processes.shut_down(), spawner.shut_down());
                if draft.is_none() {
                    self.opening = Opening::Resume(id);
                }
                Err(error)
            }
        }
    }

    async fn choose(&mut self, config: &Config, earlier: Option<&Setup>) -> anyhow::Result<ModelChoice> {
        let operator = Notices { out: self.line.out.clone(), yes: config.yes, step: Mutex::default() };
        let choose = async {
            let mut choice = ModelChoice::decide_after(config, earlier).await?;
            choice.prepare_with(config, &operator).await?;
            Ok(choice)
        };
        self.line.interruptible(choose).await
    }
}

fn draft_folder(config: &Config) -> anyhow::Result<TempDir> {
    use std::os::unix::fs::DirBuilderExt;
    let parent = sessions::folder(config);
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&parent);
    let draft = made.and_then(|()| tempfile::Builder::new().prefix(".draft-").tempdir_in(&parent));
    draft.with_context(|| format!("cannot start a session in {}", parent.display()))
}

/// Tells of a local model's setup in notices, since the terminal is the front end's.
struct Notices {
    out: Out,
    yes: bool,
    step: Mutex<String>,
}

#[async_trait]
impl Operator for Notices {
    async fn consent(&self, _action: &str) -> Consent {
        if self.yes { Consent::Given } else { Consent::Unattended }
    }

    fn notice(&self, text: &str) {
        self.out.emit(Event::Notice(text.into()));
    }

    fn progress(&self, name: &str, _bytes: Option<Bytes>) {
        if std::mem::replace(&mut *self.step.lock().unwrap_or_else(PoisonError::into_inner), name.into()) != name {
            self.notice(name);
        }
    }
}
