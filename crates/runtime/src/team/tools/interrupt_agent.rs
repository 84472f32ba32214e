//! The `interrupt_agent` tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use uncut_protocol::{
    AgentCall, CallContext, CallKind, CallSummary, ModelTraits, Outcome, Tool, ToolError, ToolSpec, text_argument,
};

use super::support::{find_child, optional_text, respond, spec, status};
use crate::team::node::AgentNode;

pub struct InterruptAgent(pub Arc<AgentNode>);

#[async_trait]
impl Tool for InterruptAgent {
    fn spec(&self) -> ToolSpec {
        spec("interrupt_agent", "Stops your sub-agent's turn.", json!({ "target": { "type": "string" } }), &["target"])
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let call = AgentCall::Stop { target: optional_text(arguments, "target") };
        CallSummary::new(CallKind::Agent(call), "Stop", text_argument(arguments, &["target"]))
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && self.0.offers_tools()
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        respond(context, self.interrupt(text_argument(&arguments, &["target"]))).await
    }
}

impl InterruptAgent {
    async fn interrupt(&self, target: &str) -> anyhow::Result<Value> {
        let (team, target) = (&self.0.team, find_child(&self.0, target)?);
        let member = team.roster().members.get(&target).cloned().unwrap_or_default();
        if let Some(child) = &member.handle {
            child.close();
        }
        team.until(|roster| !roster.is_running(&target)).await;
        Ok(json!({ "previous_status": status(&member.state) }))
    }
}
