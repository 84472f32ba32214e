//! What a parent does with a child's worktree. It can merge only what it could have written itself.

use anyhow::{Context, anyhow, ensure};
use tokio::task::spawn_blocking;
use uncut_config::SandboxMode;
use uncut_protocol::{Action, ApprovalRequest, CallContext, Event, FileChange};
use uncut_sandbox::Access;
use uncut_tools::{ApprovalPolicy, Approvals};

use super::node::AgentNode;
use crate::undo::file_name;
use crate::worktree::{self, Merge, Work, Worktree};

impl AgentNode {
    pub(super) fn worktree_of(&self, child: &str) -> anyhow::Result<Worktree> {
        let path = self.team.roster().members.get(child).and_then(|member| member.worktree.clone());
        let worktree = path.and_then(|path| worktree::existing_around(&self.config, &path));
        worktree.with_context(|| format!("{child} has no worktree"))
    }

    pub(super) async fn work_in(&self, worktree: Worktree) -> anyhow::Result<Work> {
        let config = self.config.clone();
        spawn_blocking(move || Work::of(&config, &worktree)).await?
    }

    /// Returns what has changed, and a sentence on what stays behind.
    pub(super) async fn merge(
        &self,
        child: &str,
        context: &CallContext,
    ) -> anyhow::Result<(Vec<FileChange>, Option<String>)> {
        let _alone = self.files.turn_to_edit().await;
        let work = self.work_in(self.idle_worktree_of(child)?).await?;
        let merge = spawn_blocking(move || work.plan_merge()).await??;
        merge.check()?;
        for path in merge.paths() {
            let denied =
                |error| anyhow!("cannot merge {}: {error}. Nothing was changed", file_name(&path, &self.config.cwd));
            self.files.locate_link(&path, Access::Write).map_err(denied)?;
        }
        let (changes, left_behind, diff) = (merge.files(), merge.work().left_behind(), patch(&merge)?);
        let approvals =
            Approvals { policy: self.config.values.approval_policy, attended: self.links()?.shared.attended };
        if approvals.policy == ApprovalPolicy::Untrusted {
            let action = Action::Edit { paths: changes.iter().map(|it| it.path.clone()).collect(), diff: diff.clone() };
            let request = ApprovalRequest { action, reason: "the approval policy is `untrusted`".into(), prefix: None };
            approvals.ask(context, request).await.map_err(|why| anyhow!(why))?;
        }
        context.work.cover(merge.paths()).await;
        let root = self.team.root_folder();
        spawn_blocking(move || merge.run(&root)).await??;
        if !changes.is_empty() {
            context.events.emit(Event::FilesChanged { changes: changes.clone(), diff, applied: true });
        }
        Ok((changes, left_behind))
    }

    /// Returns a sentence if the branch stays.
    pub(super) async fn remove_worktree(&self, child: &str, force: bool) -> anyhow::Result<Option<String>> {
        ensure!(self.config.values.sandbox_mode != SandboxMode::ReadOnly, "a read-only agent cannot remove a worktree");
        let (config, worktree) = (self.config.clone(), self.idle_worktree_of(child)?);
        spawn_blocking(move || worktree::remove(&config, &worktree, force)).await?
    }

    fn idle_worktree_of(&self, child: &str) -> anyhow::Result<Worktree> {
        let (worktree, roster) = (self.worktree_of(child)?, self.team.roster());
        let mut running = roster.members.iter().filter(|(_, member)| member.handle.is_some());
        match running.find(|(_, member)| member.worktree.as_ref() == Some(&worktree.path)) {
            Some((name, _)) => Err(anyhow!("{name} is still working there. Call wait_agent first")),
            None => Ok(worktree),
        }
    }
}

fn patch(merge: &Merge) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    merge.work().difference()?.write_patch(&mut bytes)?;
    Ok(uncut_text::secrets::mask_text(&String::from_utf8_lossy(&bytes)))
}
