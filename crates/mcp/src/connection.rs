//! One connection to a server, in either lifecycle.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, Implementation, PaginatedRequestParams,
    ProtocolVersion, ServerCapabilities, SubscriptionFilter,
};
use rmcp::service::{
    ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport as HttpTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::{ClientHandler, RoleClient};
use tokio::time::{Instant, sleep, timeout};
use uncut_protocol::Events;
use uncut_sandbox::Spawner;

use crate::definition::fingerprint;
use crate::elicitation::Askers;
use crate::failure::Failure;
use crate::mending::Mending;
use crate::settings::Transport;
use crate::stdio::{self, Process};
use crate::{Credentials, ServerContext, ServerSettings, http};

const MAX_LISTED: usize = 20_000;
const MAX_PAGES: usize = 2000;
/// How long the SDK waits for an answer in the newer lifecycle, before it tries the older.
const PROBE_TIME: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const CLOSED_POLL: Duration = Duration::from_millis(250);
const MAX_LISTEN_PAUSE: Duration = Duration::from_secs(60);

/// Takes what a server sends unasked.
#[derive(Clone)]
pub(crate) struct Listener {
    pub server: String,
    pub on_tools_changed: Arc<dyn Fn() + Send + Sync>,
    /// Set if someone is there to answer the server's questions.
    pub askers: Option<Arc<Askers>>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.client_info = Implementation::new("uncut", env!("CARGO_PKG_VERSION"));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        if self.askers.is_some() {
            config.capabilities.elicitation = serde_json::from_value(serde_json::json!({"form": {}})).ok();
        }
        config
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        (self.on_tools_changed)();
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, rmcp::ErrorData> {
        let Some(askers) = &self.askers else { return Ok(ElicitResult::new(ElicitationAction::Decline)) };
        let answer = context.ct.run_until_cancelled(askers.answer(&self.server, &serde_json::json!(request))).await;
        Ok(answer.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Cancel)))
    }
}

pub(crate) struct Connection(pub RunningService<RoleClient, Listener>);

/// All that it takes to connect.
pub(crate) struct Connector<'a> {
    pub name: &'a str,
    pub events: &'a Events,
    pub settings: &'a ServerSettings,
    pub server_context: &'a ServerContext,
    pub spawner: &'a Spawner,
    pub credentials: Option<&'a Credentials>,
    pub listener: Listener,
}

impl Connector<'_> {
    /// A program that this starts is left in `process`, even if it fails or is dropped.
    pub async fn connect(&self, process: &mut Option<Process>) -> Result<Connection, Failure> {
        let newest_first =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        let ServerSettings { command, args, url, .. } = self.settings;
        let note = self.server_context.notes.join(fingerprint(&format!("{command:?} {args:?} {url:?}")));
        let (limit, began) = (self.settings.startup_timeout(), Instant::now());
        // Some older servers exit, stay silent or answer nonsense unless `initialize` comes first. The note marks those
        // that are slow to tell.
        let mut lifecycles = [newest_first, ClientLifecycleMode::Initialize];
        let is_noted = note.exists();
        if is_noted {
            lifecycles.reverse();
        }
        let [first, second] = lifecycles;
        let has_time_to_probe = limit > PROBE_TIME && !is_noted;
        let first_limit = if has_time_to_probe { limit + PROBE_TIME } else { limit };
        let connection = match timeout(first_limit, self.open(first, process)).await {
            Err(_) if is_noted || has_time_to_probe => return Err(self.too_slow()),
            Ok(opened @ (Ok(_) | Err(Failure { challenge: Some(_), .. }))) => opened?,
            _ => timeout(limit, self.open(second, process)).await.map_err(|_| self.too_slow())??,
        };
        // Without the note, the next start is only slower.
        if connection.is_new() {
            let _ = fs::remove_file(&note);
        } else if began.elapsed() >= limit.min(PROBE_TIME) {
            let _ = fs::create_dir_all(&self.server_context.notes).and_then(|()| fs::write(&note, "initialize\n"));
        }
        connection.0.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(connection)
    }

    pub fn too_slow(&self) -> Failure {
        let seconds = self.settings.startup_timeout().as_secs_f64();
        format!("it did not start within {seconds} s (`startup_timeout_sec`)").into()
    }

    fn mending<T>(&self, transport: T) -> Mending<T> {
        Mending { transport, server: self.name.to_owned(), events: self.events.clone() }
    }

    async fn open(&self, lifecycle: ClientLifecycleMode, process: &mut Option<Process>) -> Result<Connection, Failure> {
        let listener = self.listener.clone();
        let url = match self.settings.transport()? {
            Transport::Http(url) => url,
            Transport::Stdio(command) => {
                *process = None;
                let (started, pipes) = stdio::start(command, self.settings, self.server_context, self.spawner).await?;
                *process = Some(started);
                return Ok(Connection(listener.serve_with_lifecycle(self.mending(pipes), lifecycle).await?));
            }
        };
        let (client, config) = (http::client(url).await?, http::config(url, self.settings, self.server_context)?);
        let authority = match self.credentials {
            Some(credentials) => credentials.authority(url).await?,
            None => None,
        };
        Ok(Connection(match authority {
            Some(authority) => {
                let transport = HttpTransport::with_client(AuthClient::new(client, authority), config);
                listener.serve_with_lifecycle(self.mending(transport), lifecycle).await?
            }
            None => {
                listener
                    .serve_with_lifecycle(self.mending(HttpTransport::with_client(client, config)), lifecycle)
                    .await?
            }
        }))
    }
}

impl Connection {
    pub fn capabilities(&self) -> ServerCapabilities {
        self.0.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default()
    }

    fn is_new(&self) -> bool {
        self.0.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
    }

    pub fn instructions(&self) -> String {
        self.0.peer_info().and_then(|info| info.instructions.clone()).unwrap_or_default().trim().to_owned()
    }

    pub async fn tools(&self) -> Result<Vec<rmcp::model::Tool>, Failure> {
        let listed = all_pages(|page| async {
            let page = self.0.list_tools(page).await?;
            Ok((page.tools, page.next_cursor))
        });
        match listed.await {
            // Some servers have tools and do not declare it, so all are asked.
            Err(Failure { challenge: None, .. }) if self.capabilities().tools.is_none() => Ok(Vec::new()),
            listed => listed,
        }
    }

    pub async fn closed(&self) {
        while !self.0.is_transport_closed() {
            sleep(CLOSED_POLL).await;
        }
    }

    /// In the newer lifecycle a server tells of changes only while it is asked to. Never returns.
    pub async fn listen(&self) {
        if !self.is_new() || self.capabilities().tools.and_then(|tools| tools.list_changed) != Some(true) {
            return std::future::pending().await;
        }
        let (changed, mut pause) = (&self.0.service().on_tools_changed, CLOSED_POLL);
        loop {
            let mut filter = SubscriptionFilter::default();
            filter.tools_list_changed = Some(true);
            if let Ok(mut subscription) = self.0.listen(filter).await {
                // Nobody was listening between the last listing and now.
                changed();
                while let Ok(Some(_)) = subscription.next().await {
                    changed();
                }
            }
            sleep(pause).await;
            pause = MAX_LISTEN_PAUSE.min(pause * 2);
        }
    }

    /// Closes a program's stdin, or ends an HTTP session.
    pub async fn close(self: Arc<Self>) {
        self.0.cancellation_token().cancel();
        if let Some(Self(mut service)) = Arc::into_inner(self) {
            let _ = service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
    }
}

/// Reads pages until there is no cursor, or one that came before.
pub(crate) async fn all_pages<T, Page>(read: impl Fn(Option<PaginatedRequestParams>) -> Page) -> Result<Vec<T>, Failure>
where
    Page: Future<Output = Result<(Vec<T>, Option<String>), Failure>>,
{
    let (mut all, mut seen, mut cursor) = (Vec::new(), HashSet::new(), None);
    while all.len() <= MAX_LISTED && seen.len() < MAX_PAGES {
        let mut page = PaginatedRequestParams::default();
        page.cursor = cursor;
        let (items, next) = read(Some(page)).await?;
        all.extend(items);
        cursor = next.filter(|next| seen.insert(next.clone()));
        if cursor.is_none() {
            return Ok(all);
        }
    }
    Err(format!("its list goes on past {MAX_LISTED} entries or {MAX_PAGES} pages").into())
}
