//! Where a child works.

use anyhow::bail;
use tokio::task::spawn_blocking;
use uncut_config::{Config, SandboxMode, roles};
use uncut_protocol::Event;

use super::node::AgentNode;
use super::roster::Member;
use crate::worktree::{self, Made, Worktree};

pub enum Place {
    AsRoleSays,
    OwnWorktree,
    /// In another child's worktree.
    Beside(Worktree),
}

impl AgentNode {
    /// A role's wish for a worktree gives way if nothing can be written anyway.
    pub(super) async fn worktree_for(
        &self,
        child: &Config,
        member: &Member,
        place: Place,
    ) -> anyhow::Result<Option<Made>> {
        let is_read_only = self.config.values.sandbox_mode == SandboxMode::ReadOnly;
        let role_wants_one = child.role.as_ref().is_some_and(|role| role.wants_worktree);
        match place {
            Place::Beside(worktree) => Ok(Some(Made { worktree, is_new: false, warning: None })),
            Place::OwnWorktree if is_read_only => bail!("a read-only agent cannot make a worktree"),
            Place::AsRoleSays if is_read_only || !role_wants_one => Ok(None),
            _ => self.open_worktree(member.session_id.clone()).await.map(Some),
        }
    }

    pub(super) async fn open_worktree(&self, name: String) -> anyhow::Result<Made> {
        let config = self.config.clone();
        let mut made = spawn_blocking(move || worktree::open_or_create(&config, &name)).await??;
        if let Some(warning) = made.warning.take() {
            self.links()?.shared.events.emit(Event::Warning(warning));
        }
        Ok(made)
    }

    /// Brings the files that a child's role reads up to date in its worktree. Returns what it must be told.
    pub(super) async fn refresh_reads(&self, name: &str) -> anyhow::Result<Vec<String>> {
        let member = self.team.roster().members.get(name).cloned().unwrap_or_default();
        let worktree = member.worktree.and_then(|path| worktree::existing_around(&self.config, &path));
        let Some((worktree, role)) = worktree.zip(member.role) else { return Ok(Vec::new()) };
        let mut config = self.config.clone();
        spawn_blocking(move || {
            roles::assume(&mut config, &role)?;
            worktree::refresh(&config, &worktree, config.role.as_ref().map_or(&[], |role| &role.reads))
        })
        .await?
    }
}
