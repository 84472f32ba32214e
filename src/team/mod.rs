//! Sub-agents. Each is an ordinary session, run as a task of this process, and they talk through mailboxes.

mod child;
mod mail;
pub mod roles;
mod roster;
mod tools;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use uncut_agent::{Agent, Handle};
use uncut_protocol::{AgentStatus, Approver, Budget, Events, Extension, OutputId, Spending, Tool};

use self::child::OnBehalf;
use self::roster::{ROOT, Team};
use crate::config::Config;
use crate::model_choice::ModelChoice;
use crate::workbench::Processes;

/// One agent's place in its tree. Its tools and its mail go through this.
pub struct Seat {
    team: Arc<Team>,
    /// Such as `/root/review`.
    name: String,
    config: Config,
    choice: ModelChoice,
    means: OnceLock<Means>,
}

/// What an agent's children share with it, so that a child costs no process of its own.
#[derive(Clone)]
pub struct Inheritance {
    pub processes: Processes,
    pub attended: bool,
    /// The hooks, whose guards hold for the whole tree.
    pub guard: Option<Arc<dyn Extension>>,
}

/// What a seat gets once its agent exists.
struct Means {
    inheritance: Inheritance,
    session_id: String,
    budget: Budget,
    handle: Handle,
    /// The front end's, at any depth.
    approver: Arc<dyn Approver>,
    events: Events,
}

/// Where a child stands.
pub struct Lineage {
    pub seat: Arc<Seat>,
    pub inheritance: Inheritance,
    approver: Arc<dyn Approver>,
    budget: Budget,
    front_end: Events,
}

impl Seat {
    pub fn root(config: &Config, choice: &ModelChoice) -> Arc<Self> {
        Self::new(Arc::default(), ROOT.into(), config, choice)
    }

    fn new(team: Arc<Team>, name: String, config: &Config, choice: &ModelChoice) -> Arc<Self> {
        Arc::new(Self { team, name, config: config.clone(), choice: choice.clone(), means: OnceLock::new() })
    }

    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        tools::all(self)
    }

    /// Puts `agent` in this seat. `events` are the agent's own.
    pub fn take(
        self: &Arc<Self>,
        mut agent: Agent,
        inheritance: Inheritance,
        lineage: Option<&Lineage>,
        events: Events,
    ) -> anyhow::Result<Agent> {
        match lineage {
            Some(lineage) => {
                // The root's timer stops the whole tree.
                agent.session_mut().set_budget(Budget { time: None, ..lineage.budget })?;
                agent = agent
                    .with_approver(Arc::new(OnBehalf { name: self.name.clone(), approver: lineage.approver.clone() }));
                if let Some(guard) = &inheritance.guard {
                    agent = agent.with_extension(Arc::new(mail::CallsOnly(guard.clone())));
                }
            }
            None => self.team.load(agent.session().folder())?,
        }
        let _ = self.means.set(Means {
            inheritance,
            session_id: agent.session().id().to_owned(),
            budget: agent.session().state().budget(),
            handle: agent.handle(),
            approver: lineage.map_or_else(|| agent.approver(""), |lineage| lineage.approver.clone()),
            events: lineage.map_or(events, |lineage| lineage.front_end.clone()),
        });
        Ok(agent
            .with_shared_spending(self.team.shared_spending.clone())
            .with_extension(Arc::new(mail::Mail(self.clone()))))
    }

    /// All the sub-agents of the tree, parents first.
    pub fn agents(&self) -> Vec<AgentStatus> {
        self.team.agents()
    }

    /// What they have spent, with those that were undone.
    pub fn spent_below(&self) -> Spending {
        self.team.spent()
    }

    /// The names of those that go on at this agent's next turn.
    pub fn cut_off(&self) -> Vec<String> {
        let roster = self.team.roster();
        roster.children(&self.name).filter(|(_, member)| member.is_cut_off()).map(|(name, _)| name.clone()).collect()
    }

    /// Follows a rewind of the root's conversation to before the call whose output is `first`.
    pub fn rewind(&self, first: OutputId, events: &Events) {
        if !self.team.roster().members.is_empty() {
            self.team.change(events, |roster| roster.rewind(first));
        }
    }

    fn means(&self) -> anyhow::Result<&Means> {
        self.means.get().ok_or_else(|| anyhow::anyhow!("this agent has not started"))
    }
}

/// What the sub-agents of the session in `folder` have spent.
pub fn spent_below(folder: &Path) -> anyhow::Result<Spending> {
    let team = Team::default();
    team.load(folder)?;
    Ok(team.spent())
}
