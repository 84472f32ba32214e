//! Sub-agents. Each is an ordinary session with a driver of its own, and they talk through mailboxes.

mod attempts;
mod child;
mod mail;
mod node;
mod place;
mod root_hooks;
mod roster;
mod spawn;
mod tools;
mod worktrees;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use uncut_agent::{Agent, CostLimit};
use uncut_config::Config;
use uncut_protocol::{AgentCost, ApprovalRequest, Approver, Budget, Decision, Events, Extension, Spending};
use uncut_session::Session;

use self::mail::Mail;
use self::node::{AgentLinks, ParentContext};
pub use self::node::{AgentNode, StartSubAgent, SubAgent};
use self::root_hooks::RootHooks;
use self::roster::Team;
pub use self::tools::all as tools;
use crate::processes::Processes;

/// Makes `agent` the root of the tree that its session has stored.
pub fn join_as_root(
    node: &Arc<AgentNode>,
    agent: Agent,
    processes: Processes,
    hooks: Option<Arc<dyn Extension>>,
    attended: bool,
    events: Events,
    cost_limits: Vec<CostLimit>,
) -> anyhow::Result<Agent> {
    node.team.load(agent.session().folder())?;
    // Sub-agents may spend before the root has asked anything.
    node.team.shared_spending.record(agent.session().id(), agent.session().state().spent());
    let (team, budget, approver) = (node.team.clone(), agent.session().state().budget(), agent.approver(""));
    Ok(join(node, agent, ParentContext { processes, attended, team, budget, cost_limits, hooks, approver, events }))
}

/// Puts `agent` under its parent's budget, approvals and hooks.
pub fn join_as_child(
    node: &Arc<AgentNode>,
    mut agent: Agent,
    role: Option<String>,
    parent: ParentContext,
    processes: Processes,
    cost_limits: Vec<CostLimit>,
) -> anyhow::Result<Agent> {
    // The root's timer stops the whole tree.
    agent.session_mut().set_budget(Budget { time: None, ..parent.budget })?;
    agent = agent.with_approver(Arc::new(NamingApprover { name: node.name.clone(), root: parent.approver.clone() }));
    if let Some(hooks) = &parent.hooks {
        agent = agent.with_extension(Arc::new(RootHooks { hooks: hooks.clone(), name: node.name.clone(), role }));
    }
    let budget = agent.session().state().budget();
    Ok(join(node, agent, ParentContext { processes, budget, cost_limits, ..parent }))
}

fn join(node: &Arc<AgentNode>, agent: Agent, shared: ParentContext) -> Agent {
    node.links.get_or_init(|| AgentLinks {
        session_id: agent.session().id().to_owned(),
        handle: agent.handle(),
        shared,
    });
    agent.with_shared_spending(node.team.shared_spending.clone()).with_extension(Arc::new(Mail(node.clone())))
}

/// What the sub-agents of the session in `folder` have spent.
pub fn spent_below(folder: &Path) -> anyhow::Result<Spending> {
    let team = Team::default();
    team.load(folder)?;
    Ok(team.spent())
}

/// What each agent of a session's tree has spent.
pub fn costs(config: &Config, root: &Session) -> anyhow::Result<Vec<AgentCost>> {
    let team = Team::default();
    team.load(root.folder())?;
    team.shared_spending.record(root.id(), root.state().spent());
    Ok(team.costs(config))
}

/// Asks the root's user, and says which sub-agent wants to know.
struct NamingApprover {
    name: String,
    root: Arc<dyn Approver>,
}

#[async_trait]
impl Approver for NamingApprover {
    async fn ask(&self, request: ApprovalRequest) -> Decision {
        self.root.ask(ApprovalRequest { reason: format!("{}: {}", self.name, request.reason), ..request }).await
    }
}
