//! The `followup_task` tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use uncut_protocol::{CallContext, CallSummary, ModelTraits, Outcome, Tool, ToolError, ToolSpec, parse_arguments};

use super::support::{Addressed, find_child, respond};
use crate::team::node::AgentNode;

pub struct FollowupTask(pub Arc<AgentNode>);

#[async_trait]
impl Tool for FollowupTask {
    fn spec(&self) -> ToolSpec {
        Addressed::spec("followup_task", "Gives your sub-agent more work, and starts it if idle.")
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        Addressed::describe(arguments)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && self.0.offers_tools()
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        respond(context, async { self.follow_up(parse_arguments(arguments)?).await }).await
    }
}

impl FollowupTask {
    async fn follow_up(&self, Addressed { target, message }: Addressed) -> anyhow::Result<Value> {
        let (node, target) = (&self.0, find_child(&self.0, &target)?);
        let task = format!("[A further task from {}:]\n{message}", node.name);
        node.give_task(&target, task).await?;
        Ok(json!({ "sent_to": target }))
    }
}
