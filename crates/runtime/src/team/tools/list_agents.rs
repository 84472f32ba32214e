//! The `list_agents` tool.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use uncut_protocol::{
    AgentCall, AgentState, CallContext, CallKind, CallSummary, ModelTraits, Outcome, Tool, ToolError, ToolSpec,
    text_argument,
};

use super::support::{respond, spec, status};
use crate::team::node::AgentNode;
use crate::team::roster::ROOT;

pub struct ListAgents(pub Arc<AgentNode>);

#[async_trait]
impl Tool for ListAgents {
    fn spec(&self) -> ToolSpec {
        let properties = json!({ "path_prefix": { "type": "string" } });
        spec("list_agents", "Lists the agents and their states.", properties, &[])
    }

    fn describe(&self, _: &Value) -> CallSummary {
        CallSummary::new(CallKind::Agent(AgentCall::List), "List the sub-agents", "")
    }

    fn is_read_only(&self, _: &Value) -> bool {
        true
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && self.0.offers_tools()
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        respond(context, async { Ok(self.list(text_argument(&arguments, &["path_prefix"]))) }).await
    }
}

impl ListAgents {
    fn list(&self, prefix: &str) -> Value {
        let (roster, below) = (self.0.team.roster(), format!("{}/{prefix}", self.0.name));
        let members =
            roster.members.iter().map(|(name, member)| (name.as_str(), &member.state, member.worktree.as_deref()));
        let all = [(ROOT, &AgentState::Running, None)].into_iter().chain(members);
        let describe = |(name, state, worktree): (&str, &AgentState, Option<&Path>)| {
            let mut agent = json!({ "agent_name": name, "agent_status": status(state) });
            if let Some(path) = worktree.filter(|path| path.exists()) {
                agent["worktree"] = path.to_string_lossy().into();
            }
            agent
        };
        let agents: Vec<_> =
            all.filter(|(name, ..)| name.starts_with(prefix) || name.starts_with(&below)).map(describe).collect();
        json!({ "agents": agents })
    }
}
