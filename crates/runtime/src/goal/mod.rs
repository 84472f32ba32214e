//! What a session's goal needs of the workspace: its check, a look at the files, and attempts side by side.

mod files;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use tokio::task::spawn_blocking;
use uncut_agent::GoalRunner;
use uncut_config::Config;
use uncut_protocol::{CallContext, Goal, Process, ToolError, TurnEnd};
use uncut_tools::Shell;

use self::files::Files;
use crate::team::AgentNode;

pub struct Runner {
    /// Its sandbox is the session's, without a role's `writes`: a check must be able to build.
    shell: Arc<Shell>,
    node: Arc<AgentNode>,
    files: Arc<Mutex<Files>>,
}

impl Runner {
    pub fn new(config: &Config, shell: Arc<Shell>, node: Arc<AgentNode>) -> Self {
        let folders = [vec![config.work_root.clone()], config.other_writable_folders()].concat();
        Self { shell, node, files: Arc::new(Mutex::new(Files::under(folders))) }
    }
}

#[async_trait]
impl GoalRunner for Runner {
    async fn check(&self, goal: &Goal, context: &CallContext) -> Result<Process, ToolError> {
        self.shell.run_check(goal, context).await
    }

    async fn note_files(&self, edited: BTreeSet<PathBuf>) {
        self.has_changed_files(edited).await;
    }

    async fn has_changed_files(&self, edited: BTreeSet<PathBuf>) -> bool {
        let files = self.files.clone();
        spawn_blocking(move || files.lock().unwrap_or_else(PoisonError::into_inner).look(edited)).await.unwrap_or(true)
    }

    async fn run_attempts(&self, goal: &Goal, request: &str, context: &CallContext) -> TurnEnd {
        self.node
            .run_attempts(goal, request, &self.shell, context)
            .await
            .unwrap_or_else(|error| TurnEnd::Failed(format!("{error:#}")))
    }
}
