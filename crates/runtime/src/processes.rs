//! What runs for a session beside its agent.

use std::sync::Arc;

use uncut_mcp::Servers;
use uncut_network::Gateway;
use uncut_protocol::{Event, Events};
use uncut_tools::Shell;

use crate::undo::Recorder;

/// The commands and the MCP servers that run for a session, and what records their changes.
#[derive(Clone)]
pub struct Processes {
    pub shell: Arc<Shell>,
    /// Whether `shell` and `gateway` are those for planning.
    pub forbids_changes: bool,
    /// Those of the other mode, once the session has been in both. Their commands go on running.
    pub set_aside: Option<(Arc<Shell>, Arc<Gateway>)>,
    /// Runs a goal's check, if a role has narrowed `shell`.
    pub check_shell: Option<Arc<Shell>>,
    pub servers: Arc<Servers>,
    /// A sub-agent only borrows its servers.
    pub owns_servers: bool,
    /// A sub-agent shares its parent's.
    pub gateway: Arc<Gateway>,
    pub events: Events,
    pub recorder: Recorder,
    /// A sub-agent in its parent's folder only borrows it.
    pub owns_recorder: bool,
}

impl Processes {
    pub async fn shut_down(&self) {
        for shell in self.check_shell.iter().chain(self.set_aside.iter().map(|(shell, _)| shell)) {
            shell.shut_down().await;
        }
        if self.owns_servers {
            tokio::join!(self.shell.shut_down(), self.servers.shut_down());
        } else {
            self.shell.shut_down().await;
        }
        for warning in self.shell.take_warnings() {
            self.events.emit(Event::Warning(warning));
        }
        if self.owns_recorder {
            self.recorder.stop().await;
        }
    }
}
