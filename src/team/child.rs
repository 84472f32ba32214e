//! Starting a child, running its turn and posting its report.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use uncut_protocol::{
    AgentState, ApprovalRequest, Approver, BYTES_PER_TOKEN, Decision, Event, Events, Input, Item, TurnEnd, Unread,
};
use uncut_session::{Session, child_folder};

use super::roster::{Letter, Member, Roster, Team, parent_of};
use super::{Lineage, Seat, roles};
use crate::config::{Config, SandboxMode};
use crate::exit::Exit;
use crate::launch::{self, Launched, Occasion};
use crate::model_choice::ModelChoice;
use crate::{exec, terminal, worktree};

const MAX_MEMBERS: usize = 1000;
const MAX_TASK_NAME_BYTES: usize = 40;

impl Seat {
    /// Starts a new child, and returns its name.
    pub(super) async fn spawn(
        &self,
        task: &str,
        mut member: Member,
        forks: bool,
        isolated: bool,
    ) -> anyhow::Result<String> {
        let (means, name) = (self.means()?, format!("{}/{task}", self.name));
        let is_plain = task.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        ensure!(
            is_plain && (1..=MAX_TASK_NAME_BYTES).contains(&task.len()),
            "task_name must be 1 to {MAX_TASK_NAME_BYTES} letters, digits, `_` or `-`"
        );
        let max_depth = self.config.values.agents.max_depth;
        ensure!(
            name.matches('/').count() <= max_depth + 1,
            "agents nest at most {max_depth} deep. Do this task yourself"
        );
        self.check_room(&name, true)?;

        let own_folder = self.team.folder_of(&means.session_id);
        let label = self.free_label(&own_folder, task);
        let folder = child_folder(&own_folder, &label);
        member.session_id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (mut config, choice) = self.settings_for(&member).await?;
        config.warnings.drain(..).for_each(|warning| means.events.emit(Event::Warning(warning)));
        if isolated {
            ensure!(
                self.config.values.sandbox_mode != SandboxMode::ReadOnly,
                "a read-only agent cannot make a worktree"
            );
            member.worktree = Some(worktree::create(&config, &member.session_id).await?);
            member.worktree.iter().try_for_each(|tree| worktree::enter(&mut config, tree))?;
        }
        // Another call may have taken the name or the room meanwhile.
        self.check_room(&name, true)?;
        // A kill can leave the folder of a child that was never listed, and so never ran.
        let _ = std::fs::remove_dir_all(&folder);
        let session = || Ok(Session::spawn(&own_folder, &label, forks, &config.cwd, launch::limits(&config))?);
        self.start(&name, member, &config, &choice, session).inspect_err(|_| drop(std::fs::remove_dir_all(&folder)))?;
        Ok(name)
    }

    /// What a child's session id adds to its parent's. An undone child keeps its session, so the next of that name
    /// gets a number, after a dot that no task's name can hold.
    fn free_label(&self, own_folder: &Path, task: &str) -> String {
        let roster = self.team.roster();
        let is_free = |label: &String| {
            let folder = child_folder(own_folder, label);
            !roster
                .undone
                .iter()
                .any(|old| folder.file_name().is_some_and(|id| id.eq_ignore_ascii_case(&old.session_id)))
        };
        [task.to_owned()]
            .into_iter()
            .chain((2..).map(|number| format!("{task}.{number}")))
            .find(is_free)
            .unwrap_or_default()
    }

    /// Starts a turn of a child that is not running.
    pub(super) async fn wake(&self, name: &str) -> anyhow::Result<()> {
        let member = || self.team.roster().members.get(name).cloned().context("there is no such agent");
        let (mut config, choice) = self.settings_for(&member()?).await?;
        let member = member()?;
        if member.handle.is_some() {
            return Ok(());
        }
        self.check_room(name, false)?;
        member.worktree.iter().try_for_each(|tree| worktree::enter(&mut config, tree))?;
        let folder = self.team.folder_of(&member.session_id);
        self.start(name, member, &config, &choice, || Ok(Session::open(&folder, launch::limits(&config))?))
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

    /// This agent's own settings, narrowed by the child's role.
    async fn settings_for(&self, member: &Member) -> anyhow::Result<(Config, ModelChoice)> {
        let mut config = self.config.clone();
        // The root's checkpoints cover the shared folder, and its warnings have been shown.
        (config.role, config.values.checkpoints, config.warnings) = (None, Some(false), Vec::new());
        config.values.model = config.values.agents.default_subagent_model.clone();
        member.role.iter().try_for_each(|role| roles::assume(&mut config, role))?;
        config.values.model_reasoning_effort = member.effort.clone().or(config.values.model_reasoning_effort.take());
        let model = member.model.clone().or(config.values.model.take()).filter(|model| *model != self.choice.model);
        let Some(model) = model else { return Ok((config, self.choice.clone())) };
        (config.values.model, config.yes) = (Some(model), false);
        let mut choice = ModelChoice::decide(&config).await?;
        choice.prepare(&config).await?;
        Ok((config, choice))
    }

    fn start(
        &self,
        name: &str,
        member: Member,
        config: &Config,
        choice: &ModelChoice,
        session: impl FnOnce() -> anyhow::Result<Session>,
    ) -> anyhow::Result<()> {
        let (means, team) = (self.means()?, self.team.clone());
        let lineage = Lineage {
            seat: Seat::new(team.clone(), name.to_owned(), config, choice),
            inheritance: means.inheritance.clone(),
            approver: means.approver.clone(),
            budget: means.budget,
            front_end: means.events.clone(),
        };
        let child =
            Arc::new(Child { team, name: name.to_owned(), front_end: means.events.clone(), unread: Mutex::default() });
        let listener = child.clone();
        let occasion = Occasion { attended: means.inheritance.attended, lineage: Some(lineage), ..Occasion::default() };
        let launched =
            launch::launch(config, choice, session, occasion, Events::new(move |event| listener.hear(event)))?;
        let handle = Some(launched.agent.handle());
        let member = Member { state: AgentState::Running, suspended: false, handle, ..member };
        self.team.change(&means.events, |roster| {
            roster.mailboxes.entry(name.to_owned()).or_default().handed_over = 0;
            roster.members.insert(name.to_owned(), member);
        });
        means.events.emit(Event::Notice(format!("{name} started.")));
        tokio::spawn(child.run(launched));
        Ok(())
    }
}

struct Child {
    team: Arc<Team>,
    name: String,
    front_end: Events,
    unread: Mutex<Vec<Unread>>,
}

impl Child {
    async fn run(self: Arc<Self>, mut launched: Launched) {
        let mut end = None;
        // A task can come just as the turn ends.
        while let Some(text) = self.next_request(launched.agent.session(), end.as_ref()) {
            end = Some(launched.agent.run_turn(Input { text, ..Input::default() }).await);
        }
        let end = end.unwrap_or_else(|| TurnEnd::Answered(last_words(launched.agent.session())));
        let mut unread = std::mem::take(&mut *self.unread.lock().unwrap_or_else(PoisonError::into_inner));
        if unread.is_empty() {
            unread = launched.agent.session_mut().unread().unwrap_or_default();
        }
        launched.shut_down().await;
        drop(launched);

        let state = match (exec::failure(&end), &end) {
            (_, TurnEnd::Interrupted) => AgentState::Interrupted,
            (None, _) => AgentState::Completed(end.answer().unwrap_or_default().to_owned()),
            (Some(failure), _) => AgentState::Failed(format!("{failure}\n\n{}", end.answer().unwrap_or_default())),
        };
        let (name, cost) = (
            &self.name,
            self.team.roster().members.get(&self.name).and_then(|m| self.team.shared_spending.of(&m.session_id)),
        );
        let news = format!("{name} {}, cost {}.", state.word(), cost.unwrap_or_default().cost);
        let why = exec::failure(&end).filter(|_| end != TurnEnd::Interrupted);
        self.front_end.emit(Event::Notice(why.iter().fold(news, |news, why| format!("{news}\n{why}"))));
        for unread in &unread {
            self.front_end.emit(Event::Warning(format!("{name} left unread: {}", describe(unread))));
        }
        let may_pass = matches!(Exit::from(&end), Exit::OverBudget | Exit::TryAgain | Exit::KeyOrQuota);
        self.team.change(&self.front_end, |roster| {
            conclude(roster, name, state, &unread);
            // The same is likely to stop its parent. If it does not, the parent decides who goes on.
            roster.members.get_mut(name).into_iter().for_each(|member| member.suspended |= may_pass);
        });
    }

    /// `None` if there is no more to do.
    fn next_request(&self, session: &Session, last: Option<&TurnEnd>) -> Option<String> {
        let tasks = self.team.roster().members.get(&self.name)?.tasks.join("\n\n");
        let goes_on = match last {
            None => !tasks.is_empty() || session.state().is_unfinished(),
            Some(end) => !tasks.is_empty() && end.answer().is_some(),
        };
        goes_on.then_some(tasks)
    }

    fn hear(&self, event: Event) {
        let name = &self.name;
        match event {
            Event::Spent(_) | Event::FilesChanged { applied: true, .. } => self.front_end.emit(event),
            // The front end only counts it, since the notice can say whose it is.
            Event::CacheMiss { miss, repeated } => {
                self.front_end.emit(Event::CacheMiss { miss, repeated: true });
                if !repeated {
                    self.front_end.emit(Event::Notice(format!("{name}: {miss}")));
                }
            }
            Event::Warning(text) => self.front_end.emit(Event::Warning(format!("{name}: {text}"))),
            Event::Heard(text) => self.team.change(&self.front_end, |roster| {
                roster
                    .members
                    .get_mut(name)
                    .into_iter()
                    .for_each(|member| member.tasks.retain(|task| !text.contains(task)));
            }),
            Event::CallStarted { name: tool, .. } if tool == "wait_agent" => self.show("waiting".into()),
            Event::CallStarted { name: tool, .. } => self.show(tool),
            Event::CommandStarted { command, .. } => self.show(format!("$ {}", terminal::first_line(&command, 80))),
            Event::Retrying { cause, .. } => self.show(format!("retrying: {}", terminal::first_line(&cause, 80))),
            Event::TurnEnded { unread, .. } => *self.unread.lock().unwrap_or_else(PoisonError::into_inner) = unread,
            _ => {}
        }
    }

    fn show(&self, activity: String) {
        if let Some(member) = self.team.roster().members.get_mut(&self.name) {
            member.activity = activity;
        }
        self.team.show(&self.front_end);
    }
}

/// Marks a child as stopped, and reports to its parent unless it is to go on later.
pub(super) fn conclude(roster: &mut Roster, name: &str, mut state: AgentState, unread: &[Unread]) {
    let Some(member) = roster.members.get_mut(name) else { return };
    member.suspended &= state == AgentState::Interrupted;
    let mut heading = format!("[The agent {name} {}.", state.word());
    if state == AgentState::Interrupted {
        heading += " It keeps its work, and followup_task lets it go on.";
    }
    if let Some(tree) = &member.worktree {
        heading += &format!(" Its work is in the git worktree {}.", tree.display());
    }
    if !unread.is_empty() {
        let unread: Vec<_> = unread.iter().map(describe).collect();
        heading += &format!(" It left unread: {}. Its report cannot rest on those parts.", unread.join("; "));
    }
    let text = match &mut state {
        // The roster is written at each change, so it keeps only the start.
        AgentState::Completed(text) | AgentState::Failed(text) => {
            std::mem::replace(text, terminal::first_line(text, 200))
        }
        _ => String::new(),
    };
    (member.state, member.handle, member.activity) = (state, None, String::new());
    if !member.suspended {
        heading += if text.is_empty() { "]" } else { " Its report:]" };
        roster.post(parent_of(name), Letter { from: name.to_owned(), heading, text, is_report: true });
    }
}

fn describe(Unread { name, unread_bytes, total_bytes, .. }: &Unread) -> String {
    format!("{name}, {} of {} tokens", unread_bytes.div_ceil(BYTES_PER_TOKEN), total_bytes.div_ceil(BYTES_PER_TOKEN))
}

/// The answer of a child that was killed just after it gave it.
fn last_words(session: &Session) -> String {
    let items = session.request().map(|request| request.items).unwrap_or_default();
    let words =
        |item: &Item| if let Item::Reply(reply) = item { reply.texts().last().map(str::to_owned) } else { None };
    items.iter().rev().find_map(|item| words(item)).unwrap_or_default()
}

pub(super) struct OnBehalf {
    pub name: String,
    pub approver: Arc<dyn Approver>,
}

#[async_trait]
impl Approver for OnBehalf {
    async fn ask(&self, request: ApprovalRequest) -> Decision {
        self.approver.ask(ApprovalRequest { reason: format!("{}: {}", self.name, request.reason), ..request }).await
    }
}
