//! What runs for a session beside its agent.

use std::sync::Arc;

use uncut_mcp::Servers;
use uncut_tools::Shell;

/// The commands and the MCP servers that run for a session.
#[derive(Clone)]
pub struct Processes {
    pub shell: Arc<Shell>,
    pub servers: Arc<Servers>,
    /// A sub-agent only borrows its servers.
    pub owns_servers: bool,
}

impl Processes {
    pub async fn shut_down(&self) {
        if self.owns_servers {
            tokio::join!(self.shell.shut_down(), self.servers.shut_down());
        } else {
            self.shell.shut_down().await;
        }
    }
}
