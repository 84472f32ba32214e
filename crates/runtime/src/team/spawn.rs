//! Starting a sub-agent, and giving it more work.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tokio::task::spawn_blocking;
use uncut_config::{Config, roles};
use uncut_protocol::front_end::Order;
use uncut_protocol::{AgentState, Event, Goal};
use uncut_session::{Session, child_folder};

use super::child::Child;
use super::node::{AgentNode, SubAgent};
use super::place::Place;
use super::roster::Member;
use crate::model_choice::ModelChoice;
use crate::options::Opening;
use crate::updates::NoticeOperator;
use crate::worktree::{self, Made};

const MAX_MEMBERS: usize = 1000;
const MAX_TASK_NAME_BYTES: usize = 40;

/// How a new child begins.
pub struct Start {
    /// It gets this agent's conversation.
    pub forks: bool,
    pub place: Place,
    pub goal: Option<Goal>,
}

/// Removes what a start has made, unless `folder` is taken out first.
struct FailedStart<'a> {
    config: &'a Config,
    folder: Option<PathBuf>,
    worktree: Option<&'a Made>,
}

impl Drop for FailedStart<'_> {
    fn drop(&mut self) {
        let Some(folder) = &self.folder else { return };
        let _ = std::fs::remove_dir_all(folder);
        if let Some(made) = self.worktree.filter(|made| made.is_new) {
            let _ = worktree::discard(self.config, &made.worktree);
        }
    }
}

impl AgentNode {
    /// Starts a new child, and returns its name.
    pub(super) async fn spawn(&self, task: &str, mut member: Member, start: Start) -> anyhow::Result<String> {
        let (links, name) = (self.links()?, format!("{}/{task}", self.name));
        self.check_name(task, &name, member.is_attempt)?;
        let _starting = self.team.starting.lock().await;
        self.check_room(&name, true)?;

        let own_folder = self.team.folder_of(&links.session_id);
        let label = self.free_label(&own_folder, task);
        let folder = child_folder(&own_folder, &label);
        member.session_id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (mut config, choice) = self.settings_for(&member).await?;
        for warning in config.warnings.drain(..) {
            links.shared.events.emit(Event::Warning(warning));
        }
        let worktree = self.worktree_for(&config, &member, start.place).await?;
        member.worktree = worktree.as_ref().map(|made| made.worktree.path.clone());

        let open = async {
            let mut files = None;
            match &worktree {
                Some(made) => worktree::enter(&mut config, &made.worktree)?,
                None => files = links.shared.processes.recorder.present().await,
            }
            let (cwd, limits) = (config.cwd.clone(), config.limits());
            let session = spawn_blocking(move || {
                // A kill can leave the folder of a child that was never listed, and so never ran.
                let _ = std::fs::remove_dir_all(child_folder(&own_folder, &label));
                let mut session = Session::spawn(&own_folder, &label, start.forks, &cwd, files, limits)?;
                session.set_goal(start.goal).map(|()| session)
            });
            self.start(&name, member, config, choice, Opening::Held(session.await??.into())).await
        };
        // An interrupt drops this future, and that is a failed start too.
        let mut undo = FailedStart { config: &self.config, folder: Some(folder), worktree: worktree.as_ref() };
        open.await?;
        undo.folder = None;
        Ok(name)
    }

    /// Steers a child that is running, and starts one that is not.
    pub(super) async fn give_task(&self, name: &str, task: String) -> anyhow::Result<()> {
        let task = [vec![task], self.refresh_reads(name).await?].concat().join("\n");
        let running = self.team.change(&self.links()?.shared.events, |roster| {
            let member = roster.members.get_mut(name)?;
            member.tasks.push(task.clone());
            member.handle.clone()
        });
        if let Some(child) = running {
            if child.send(Order::Submit(task.as_str().into())) {
                return Ok(());
            }
            // It has just finished, and is closing.
            self.team.until(|roster| !roster.is_running(name)).await;
        }
        self.wake(name).await
    }

    /// Starts a turn of a child that is not running.
    pub(super) async fn wake(&self, name: &str) -> anyhow::Result<()> {
        let _starting = self.team.starting.lock().await;
        let member = self.team.roster().members.get(name).cloned().context("there is no such agent")?;
        if member.handle.is_some() {
            return Ok(());
        }
        self.check_room(name, false)?;
        let (mut config, choice) = self.settings_for(&member).await?;
        // One that has been removed is made again, from the files as they are now.
        if let Some(worktree) = member.worktree.as_ref().and_then(|path| worktree::around(&config, path)) {
            worktree::enter(&mut config, &self.open_worktree(worktree.name).await?.worktree)?;
        }
        let opening = Opening::Resume(self.team.folder_of(&member.session_id));
        self.start(name, member, config, choice, opening).await
    }

    fn check_name(&self, task: &str, name: &str, is_attempt: bool) -> anyhow::Result<()> {
        let is_plain = task.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        ensure!(
            is_plain && (1..=MAX_TASK_NAME_BYTES).contains(&task.len()),
            "task_name must be 1 to {MAX_TASK_NAME_BYTES} letters, digits, `_` or `-`"
        );
        let (depth, max_depth) = (name.matches('/').count() - 1, self.config.values.agents.max_depth);
        ensure!(is_attempt || depth <= max_depth, "agents nest at most {max_depth} deep. Do this task yourself");
        Ok(())
    }

    fn check_room(&self, name: &str, is_new: bool) -> anyhow::Result<()> {
        let (roster, limit) = (self.team.roster(), self.config.values.agents.max_concurrent_threads_per_session);
        if is_new && roster.members.keys().any(|other| other.eq_ignore_ascii_case(name)) {
            bail!("{name} exists already. Give it more work with followup_task, or choose another task_name");
        }
        ensure!(!is_new || roster.members.len() < MAX_MEMBERS, "this session has had its {MAX_MEMBERS} agents");
        let running = roster.members.values().filter(|member| member.handle.is_some()).count();
        ensure!(running < limit, "{running} agents are running, which is the limit. Call wait_agent first");
        Ok(())
    }

    /// What a child's session id adds to its parent's. An undone child keeps its session, so the next of that name
    /// gets a number, after a dot that no task's name can hold.
    fn free_label(&self, own_folder: &Path, task: &str) -> String {
        let roster = self.team.roster();
        let is_taken = |label: &str| {
            let folder = child_folder(own_folder, label);
            let id = folder.file_name().unwrap_or_default();
            roster.undone.iter().any(|undone| id.eq_ignore_ascii_case(&undone.session_id))
        };
        let (mut label, mut number) = (task.to_owned(), 1);
        while is_taken(&label) {
            number += 1;
            label = format!("{task}.{number}");
        }
        label
    }

    /// This agent's own settings, narrowed by the child's role.
    async fn settings_for(&self, member: &Member) -> anyhow::Result<(Config, ModelChoice)> {
        let mut config = self.config.clone();
        // The root's have been shown.
        config.warnings.clear();
        // An attempt's requests must extend its parent's.
        if member.is_attempt {
            config.values.agents.enabled = Some(self.offers_tools());
            return Ok((config, self.choice.clone()));
        }
        config.role = None;
        config.values.model = config.values.agents.default_subagent_model.clone();
        if let Some(role) = &member.role {
            roles::assume(&mut config, role)?;
        }
        let values = &mut config.values;
        values.model_reasoning_effort = member.effort.clone().or(values.model_reasoning_effort.take());
        values.model = member.model.clone().or(values.model.take()).filter(|model| *model != self.choice.model);
        if values.model.is_none() {
            return Ok((config, self.choice.clone()));
        }
        // The user's consent to downloads was not for a model that an agent names.
        let operator = NoticeOperator::new(self.links()?.shared.events.clone(), false);
        let choice = ModelChoice::ready(&config, None, &operator).await?;
        Ok((config, choice))
    }

    /// Opens the child's session, lists it as running, and gives it its tasks.
    async fn start(
        &self,
        name: &str,
        member: Member,
        config: Config,
        choice: ModelChoice,
        opening: Opening,
    ) -> anyhow::Result<()> {
        let shared = &self.links()?.shared;
        let is_in_worktree = config.work_root != self.config.work_root;
        let sub_agent = SubAgent { name: name.to_owned(), parent: shared.clone() };
        let session = (self.start_sub_agent)(config, choice, opening, sub_agent);
        let updates = session.subscribe();
        let opened = session.open().await?;

        let folder = self.team.folder_of(&member.session_id);
        let has_work = self.team.change(&shared.events, |roster| {
            roster.mailboxes.entry(name.to_owned()).or_default().handed_over = 0;
            // A listed child may have been given another task meanwhile.
            let member = roster.members.entry(name.to_owned()).or_insert(member);
            (member.state, member.suspended, member.handle) = (AgentState::Running, false, Some(session.clone()));
            let has_work = !member.tasks.is_empty() || opened.is_unfinished;
            if has_work {
                session.send(Order::Submit(member.tasks.join("\n\n").as_str().into()));
            }
            has_work
        });
        session.close_when_idle();
        shared.events.emit(Event::Notice(format!("{name} started.")));
        let child =
            Child { team: self.team.clone(), name: name.to_owned(), is_in_worktree, front_end: shared.events.clone() };
        tokio::spawn(child.follow(updates, (!has_work).then_some(folder)));
        Ok(())
    }
}
