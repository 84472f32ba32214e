//! The servers of a run.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::{timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Events, Tool, ToolError, ToolSource};
use uncut_sandbox::{Policy, Spawner};

use crate::definition::{Definition, prefix};
use crate::lock::lock;
use crate::server::{Server, Shared};
use crate::tool::ServerTool;
use crate::{ServerContext, ServerSettings, State, Status};

/// How long after a server was started a search or a script still waits for it.
const START_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_TIMEOUT: Duration = Duration::from_secs(3);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping it kills the servers. [`Servers::shut_down`] lets them leave by themselves first.
pub struct Servers {
    shared: Arc<Shared>,
    all: Mutex<BTreeMap<String, Arc<Server>>>,
    supervisors: Mutex<JoinSet<()>>,
    /// The tools that the user has approved for the rest of the run.
    always_allowed: Arc<Mutex<HashSet<String>>>,
}

impl Servers {
    /// `events` hears of servers that fail.
    pub fn new(server_context: ServerContext, events: Events) -> Arc<Self> {
        let spawner = Spawner::new(Arc::new(Policy::unconfined()));
        let shared = Arc::new(Shared { server_context, spawner, events, stop: CancellationToken::new() });
        Arc::new(Self { shared, all: Mutex::default(), supervisors: Mutex::default(), always_allowed: Arc::default() })
    }

    /// Starts a server in the background, at any time. Needs a tokio runtime.
    pub fn add(&self, name: &str, settings: ServerSettings) -> Result<(), String> {
        let mut all = lock(&self.all);
        let overlaps =
            |other: &&String| prefix(name).starts_with(&prefix(other)) || prefix(other).starts_with(&prefix(name));
        if let Some(other) = all.keys().find(overlaps) {
            return Err(format!(
                "the MCP servers `{other}` and `{name}` would give their tools the same names. Rename one."
            ));
        }
        let server = Arc::new(Server::new(name.to_owned(), settings, self.shared.clone()));
        all.insert(name.to_owned(), server.clone());
        lock(&self.supervisors).spawn(server.supervise());
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.all).is_empty()
    }

    /// Sorted by server.
    pub fn status(&self) -> Vec<Status> {
        self.all().iter().map(|server| server.status()).collect()
    }

    /// Waits until each server has started or failed, which its `startup_timeout_sec` bounds.
    pub async fn wait_for_start(&self) {
        join_all(self.all().iter().map(|server| server.wait_for_start())).await;
    }

    /// Names the servers for the prompt. Empty if there are none.
    pub fn description(&self) -> String {
        let names: Vec<_> = lock(&self.all).keys().cloned().collect();
        if names.is_empty() {
            return String::new();
        }
        format!(
            "<mcp_servers>\n{}\nTheir tools, named mcp__SERVER__TOOL, are not listed. Find them with tool_search.\n\
             </mcp_servers>",
            names.join(", ")
        )
    }

    pub async fn shut_down(&self) {
        self.shared.stop.cancel();
        let mut supervisors = std::mem::take(&mut *lock(&self.supervisors));
        while supervisors.join_next().await.is_some() {}
        self.shared.spawner.shut_down().await;
    }

    pub(crate) fn all(&self) -> Vec<Arc<Server>> {
        lock(&self.all).values().cloned().collect()
    }

    /// All of them, after a bounded wait for those that are starting or changing.
    pub(crate) async fn settled(&self) -> Vec<Arc<Server>> {
        let all = self.all();
        let settle = |server: Arc<Server>| async move {
            let _ = timeout_at(server.started + START_TIMEOUT, server.wait_for_start()).await;
            server.wait_for_changes(CHANGE_TIMEOUT).await;
        };
        join_all(all.iter().cloned().map(settle)).await;
        all
    }

    /// As [`Self::settled`], and those that have failed get another try, with a short wait for it.
    pub(crate) async fn settled_after_retry(&self) -> Vec<Arc<Server>> {
        let all = self.all();
        let failed = all.iter().filter(|server| matches!(server.view().state, State::Failed(_)));
        let retries = join_all(failed.map(|server| timeout(RETRY_TIMEOUT, server.connection())).collect::<Vec<_>>());
        tokio::join!(self.settled(), retries).0
    }

    pub(crate) fn named(&self, name: &str) -> Result<Arc<Server>, ToolError> {
        let all = lock(&self.all);
        all.values().find(|server| prefix(&server.name) == prefix(name)).cloned().ok_or_else(|| {
            let names: Vec<_> = all.keys().map(String::as_str).collect();
            ToolError(format!("There is no MCP server {name:?}. The servers are: {}.", names.join(", ")))
        })
    }

    /// The server that a tool or a prompt of this name would belong to.
    pub(crate) fn owner_of(&self, name: &str) -> Option<Arc<Server>> {
        lock(&self.all).values().find(|server| name.starts_with(&prefix(&server.name))).cloned()
    }

    fn tool(&self, server: &Arc<Server>, definition: &Arc<Definition>) -> Arc<dyn Tool> {
        let always_allowed = self.always_allowed.clone();
        Arc::new(ServerTool { server: server.clone(), definition: definition.clone(), always_allowed })
    }
}

#[async_trait]
impl ToolSource for Servers {
    async fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut tools = BTreeMap::new();
        for server in self.settled().await {
            let definitions = server.view().tools.unwrap_or_default();
            tools.extend(definitions.iter().map(|(name, definition)| (name.clone(), self.tool(&server, definition))));
        }
        tools.into_values().collect()
    }

    async fn find(&self, name: &str) -> Result<Option<Arc<dyn Tool>>, ToolError> {
        let Some(server) = self.owner_of(name) else {
            return Ok(None);
        };
        let known = || Some(self.tool(&server, server.view().tools?.get(name)?));
        server.wait_for_changes(CHANGE_TIMEOUT).await;
        if known().is_none() {
            server.connection().await?;
        }
        if known().is_none() {
            // Not every server tells of a change.
            server.note_change();
            server.wait_for_changes(CHANGE_TIMEOUT).await;
        }
        let missing =
            || format!("MCP server `{}` has no tool {name:?}. Use tool_search to find its tools.", server.name);
        known().map(Some).ok_or_else(|| ToolError(missing()))
    }
}
