//! The tools for sub-agents, with the names and arguments of Codex's.

mod agent_worktree;
mod followup_task;
mod interrupt_agent;
mod list_agents;
mod send_message;
mod spawn_agent;
mod support;
mod wait_agent;

use std::sync::Arc;

use uncut_protocol::Tool;

use super::node::AgentNode;

pub fn all(node: &Arc<AgentNode>) -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(agent_worktree::AgentWorktree(node.clone())),
        Arc::new(followup_task::FollowupTask(node.clone())),
        Arc::new(interrupt_agent::InterruptAgent(node.clone())),
        Arc::new(list_agents::ListAgents(node.clone())),
        Arc::new(send_message::SendMessage(node.clone())),
        Arc::new(spawn_agent::SpawnAgent(node.clone())),
        Arc::new(wait_agent::WaitAgent::new(node.clone())),
    ]
}
