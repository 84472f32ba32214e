//! One server through a run: started in the background, listed again when it changes, and restarted when it fails.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Event, Events, ToolError};
use uncut_sandbox::Spawner;

use crate::connection::{Connection, Connector, Listener};
use crate::definition::{Definitions, define};
use crate::elicitation::Askers;
use crate::failure::Failure;
use crate::stdio::Process;
use crate::{Credentials, ServerContext, ServerSettings};

/// After these, a server is tried again only when it is needed.
const RETRY_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(30)];
/// A connection that lasts this long earns the retries anew.
const HEALTHY: Duration = Duration::from_secs(60);
const TOKEN_REFUSED: &str = "it refused the token in its settings. Check `bearer_token_env_var` and the headers";
const LISTING_PAUSE: Duration = Duration::from_millis(50);
const WAIT_FOR_LAST_ANSWERS: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Starting,
    Ready,
    /// Why. It is tried again when it is needed.
    Failed(String),
}

#[derive(Debug, Clone)]
pub struct Status {
    pub server: String,
    pub state: State,
    /// As the server spells them.
    pub tools: Vec<String>,
}

/// What all servers of a run share.
pub(crate) struct Shared {
    pub server_context: ServerContext,
    pub spawner: Spawner,
    pub events: Events,
    pub stop: CancellationToken,
}

pub(crate) struct Server {
    pub name: String,
    pub settings: ServerSettings,
    pub shared: Arc<Shared>,
    pub started: Instant,
    pub askers: Arc<Askers>,
    credentials: Option<Credentials>,
    view: watch::Sender<Snapshot>,
}

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub state: State,
    /// Kept while the server is down, since a call brings it back. `None` until it has been up.
    pub tools: Option<Arc<Definitions>>,
    pub instructions: Arc<str>,
    connection: Option<Arc<Connection>>,
    /// How many changes the server has told of, and how many of them `tools` takes in.
    changes: u64,
    changes_listed: u64,
    attempts_ended: u64,
    is_wanted: bool,
    /// The server has turned this connection's credentials down.
    refusal: Option<Failure>,
}

impl Server {
    pub fn new(name: String, settings: ServerSettings, shared: Arc<Shared>) -> Self {
        let credentials = Credentials::of(&shared.server_context.credentials, &name, &settings);
        Self {
            name,
            settings,
            shared,
            started: Instant::now(),
            askers: Arc::default(),
            credentials,
            view: watch::Sender::default(),
        }
    }

    /// Leaves the connection out, which must have no other owner when it is closed.
    pub fn view(&self) -> Snapshot {
        Snapshot { connection: None, ..self.view.borrow().clone() }
    }

    pub fn status(&self) -> Status {
        let Snapshot { state, tools, .. } = self.view();
        let tools = tools.iter().flat_map(|tools| tools.values()).map(|tool| tool.own_name.clone()).collect();
        Status { server: self.name.clone(), state, tools }
    }

    /// Waits for the first attempt to start it.
    pub async fn wait_for_start(&self) {
        self.wait(|view| view.attempts_ended > 0).await;
    }

    /// Waits until the changes that it has told of are listed.
    pub async fn wait_for_changes(&self, limit: Duration) {
        let told = self.view.borrow().changes;
        let _ = timeout(limit, self.wait(|view| view.changes_listed >= told || view.state != State::Ready)).await;
    }

    pub fn note_change(&self) {
        self.view.send_modify(|view| view.changes += 1);
    }

    /// The live connection. If there is none, waits for one attempt to make it.
    pub async fn connection(&self) -> Result<Arc<Connection>, ToolError> {
        let live = |view: &Snapshot| view.connection.clone().filter(|connection| !connection.0.is_transport_closed());
        let ended = self.view.borrow().attempts_ended;
        if live(&self.view.borrow()).is_none() {
            self.view.send_modify(|view| view.is_wanted = true);
            self.shared.stop.run_until_cancelled(self.wait(|view| view.attempts_ended > ended)).await;
        }
        let view = self.view.borrow();
        live(&view).ok_or_else(|| match &view.state {
            State::Failed(cause) => ToolError(self.unavailable(cause)),
            _ => ToolError(self.unavailable("it closed the connection")),
        })
    }

    pub fn unavailable(&self, cause: &str) -> String {
        format!("MCP server `{}` is not available: {cause}", self.name)
    }

    /// Says what went wrong. A refusal of the credentials also ends the connection, so that a login takes effect.
    pub fn explain(&self, failure: Failure) -> String {
        let Some(challenge) = failure.challenge.clone() else {
            // The SDK finds no challenge in a refusal that lacks the header.
            let is_refusal = failure.message.contains("HTTP 401") && self.credentials.is_none();
            return if is_refusal { TOKEN_REFUSED.into() } else { failure.message };
        };
        self.view.send_modify(|view| (view.connection, view.refusal) = (None, Some(failure)));
        let Some(credentials) = &self.credentials else { return TOKEN_REFUSED.into() };
        credentials.note_refusal(&challenge);
        let need = if challenge.contains("insufficient_scope") { "a login with more scopes" } else { "a login" };
        format!("it needs {need}. The user can run `uncut mcp login {}`", self.name)
    }

    async fn wait(&self, holds: impl FnMut(&Snapshot) -> bool) {
        let _ = self.view.subscribe().wait_for(holds).await.map(drop);
    }

    /// Keeps the server up until the run stops.
    pub async fn supervise(self: Arc<Self>) {
        let (stop, mut pauses, mut reported) = (&self.shared.stop, RETRY_PAUSES.iter(), false);
        loop {
            let (mut process, began) = (None, Instant::now());
            let Some(connected) = stop.run_until_cancelled(self.connect(&mut process)).await else { return };
            let was_up = connected.is_ok();
            let failure = match connected {
                Ok(connection) => self.serve(connection, &mut process).await,
                Err(failure) => failure,
            };
            if was_up && began.elapsed() > HEALTHY {
                (pauses, reported) = (RETRY_PAUSES.iter(), false);
            }
            let pause = pauses.next().filter(|_| failure.challenge.is_none());
            let mut cause = self.explain(failure);
            if let Some(process) = process {
                cause += &process.stop().await;
            }
            if was_up && stop.is_cancelled() {
                return;
            }
            // A required server's failure to start ends the turn, which says why.
            if !std::mem::replace(&mut reported, true) && (was_up || !self.settings.required) {
                self.shared.events.emit(Event::Warning(self.unavailable(&cause)));
            }
            self.view.send_modify(|view| {
                view.state = State::Failed(cause);
                view.attempts_ended += u64::from(!was_up);
                view.is_wanted &= was_up;
            });
            tokio::select! {
                () = stop.cancelled() => return,
                () = self.wait(|view| view.is_wanted) => {}
                () = sleep(pause.copied().unwrap_or_default()), if pause.is_some() => {}
            }
        }
    }

    async fn connect(&self, process: &mut Option<Process>) -> Result<Arc<Connection>, Failure> {
        let (view, Shared { server_context, spawner, events, .. }) = (self.view.clone(), &*self.shared);
        let listener = Listener {
            server: self.name.clone(),
            on_tools_changed: Arc::new(move || view.send_modify(|view| view.changes += 1)),
            askers: server_context.has_user.then(|| self.askers.clone()),
        };
        let connector = Connector {
            name: &self.name,
            events,
            settings: &self.settings,
            server_context,
            spawner,
            credentials: self.credentials.as_ref(),
            listener,
        };
        let connection = connector.connect(process).await?;
        timeout(self.settings.startup_timeout(), self.list(&connection)).await.map_err(|_| connector.too_slow())??;
        Ok(Arc::new(connection))
    }

    async fn list(&self, connection: &Connection) -> Result<(), Failure> {
        let changes = self.view.borrow().changes;
        let mut tools = connection.tools().await?;
        tools.retain(|tool| self.settings.allows(&tool.name));
        let tools = Some(Arc::new(define(&self.name, tools)));
        self.view.send_modify(|view| (view.tools, view.changes_listed) = (tools, changes));
        Ok(())
    }

    /// Returns, with the connection closed, when it breaks or the run stops.
    async fn serve(&self, connection: Arc<Connection>, process: &mut Option<Process>) -> Failure {
        self.view.send_modify(|view| {
            (view.state, view.connection, view.is_wanted) = (State::Ready, Some(connection.clone()), false);
            view.instructions = connection.instructions().into();
            view.refusal = None;
            view.attempts_ended += 1;
        });
        let exited = async {
            match process {
                Some(process) => drop(process.exited().await),
                None => pending().await,
            }
            // Its last answers may still be in the pipe, which a child of its may hold open.
            let _ = timeout(WAIT_FOR_LAST_ANSWERS, connection.closed()).await;
        };
        let failure = tokio::select! {
            failure = self.follow_changes(&connection) => failure,
            () = connection.listen() => "it closed the connection".into(),
            () = connection.closed() => "it closed the connection".into(),
            () = self.wait(|view| view.refusal.is_some()) => self.view().refusal.unwrap_or_else(|| "it refused".into()),
            () = exited => "it stopped".into(),
            () = self.shared.stop.cancelled() => "the run ended".into(),
        };
        self.view.send_modify(|view| view.connection = None);
        connection.close().await;
        failure
    }

    async fn follow_changes(&self, connection: &Connection) -> Failure {
        loop {
            self.wait(|view| view.changes > view.changes_listed).await;
            let changes = self.view.borrow().changes;
            match timeout(self.settings.tool_timeout(), self.list(connection)).await {
                Ok(Err(failure @ Failure { challenge: Some(_), .. })) => return failure,
                // Calls may be under way, so a failed listing keeps the connection and the old list.
                _ => self.view.send_modify(|view| view.changes_listed = view.changes_listed.max(changes)),
            }
            sleep(LISTING_PAUSE).await;
        }
    }
}
