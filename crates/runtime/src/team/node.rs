//! One agent's place in its tree.

use std::sync::{Arc, OnceLock};

use anyhow::Context;
use uncut_agent::{CostLimit, Handle};
use uncut_config::{Config, roles};
use uncut_protocol::{AgentStatus, Approver, Budget, Events, Extension, OutputId, Spending};
use uncut_sandbox::Files;

use super::roster::{ROOT, Team};
use crate::handle::SessionHandle;
use crate::model_choice::ModelChoice;
use crate::options::Opening;
use crate::processes::Processes;

/// Starts a driver for a sub-agent's session. The driver supplies it, since the driver is built on this module.
pub type StartSubAgent = fn(Config, ModelChoice, Opening, SubAgent) -> SessionHandle;

/// An agent's tools for sub-agents, and its mail, go through this.
pub struct AgentNode {
    pub(super) team: Arc<Team>,
    /// Such as `/root/review`.
    pub(super) name: String,
    pub(super) config: Config,
    pub(super) choice: ModelChoice,
    /// What the agent may write, and so merge.
    pub(super) files: Arc<Files>,
    pub(super) start_sub_agent: StartSubAgent,
    /// Empty at first, because the agent is made after its tools.
    pub(super) links: OnceLock<AgentLinks>,
}

pub(super) struct AgentLinks {
    pub session_id: String,
    pub handle: Handle,
    pub shared: ParentContext,
}

/// What an agent's children share with it.
#[derive(Clone)]
pub struct ParentContext {
    /// A child borrows the sandbox's process and the MCP servers, so that it costs no process of its own.
    pub processes: Processes,
    pub attended: bool,
    pub(super) team: Arc<Team>,
    pub(super) budget: Budget,
    pub cost_limits: Vec<CostLimit>,
    /// These three are the root's, at any depth.
    pub(super) hooks: Option<Arc<dyn Extension>>,
    pub(super) approver: Arc<dyn Approver>,
    pub(super) events: Events,
}

/// What makes a session a sub-agent's.
#[derive(Clone)]
pub struct SubAgent {
    pub(super) name: String,
    pub parent: ParentContext,
}

impl AgentNode {
    /// Without `sub_agent`, the root of a new tree.
    pub fn new(
        sub_agent: Option<&SubAgent>,
        config: &Config,
        choice: &ModelChoice,
        files: Arc<Files>,
        start_sub_agent: StartSubAgent,
    ) -> Arc<Self> {
        let (team, name) = match sub_agent {
            Some(SubAgent { name, parent }) => (parent.team.clone(), name.clone()),
            None => (Arc::default(), ROOT.to_owned()),
        };
        let (config, choice) = (config.clone(), choice.clone());
        Arc::new(Self { team, name, config, choice, files, start_sub_agent, links: OnceLock::new() })
    }

    /// Whether the model is told of the tools for sub-agents. They would take a fifth of a small model's prompt.
    pub(super) fn offers_tools(&self) -> bool {
        let by_default =
            || !self.choice.is_small() || self.name != ROOT || !roles::descriptions(&self.config).is_empty();
        self.config.values.agents.enabled.unwrap_or_else(by_default)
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

    pub(super) fn links(&self) -> anyhow::Result<&AgentLinks> {
        self.links.get().context("this agent has not started")
    }
}
