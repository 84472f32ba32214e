//! The `send_message` tool.

use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use serde_json::{Value, json};
use uncut_protocol::{CallContext, CallSummary, ModelTraits, Outcome, Tool, ToolError, ToolSpec, parse_arguments};

use super::support::{Addressed, find_agent, respond};
use crate::team::node::AgentNode;
use crate::team::roster::AgentMessage;

const MAX_UNREAD_MESSAGES: usize = 1000;

pub struct SendMessage(pub Arc<AgentNode>);

#[async_trait]
impl Tool for SendMessage {
    fn spec(&self) -> ToolSpec {
        Addressed::spec("send_message", "Gives an agent a message, without starting it.")
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        Addressed::describe(arguments)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && self.0.offers_tools()
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        respond(context, async { self.send(parse_arguments(arguments)?) }).await
    }
}

impl SendMessage {
    fn send(&self, Addressed { target, message }: Addressed) -> anyhow::Result<Value> {
        let (node, target) = (&self.0, find_agent(&self.0, &target)?);
        ensure!(
            node.team.roster().new_messages(&target).len() < MAX_UNREAD_MESSAGES,
            "the mailbox of {target} is full"
        );
        let heading = format!("[A message from the agent {}:]", node.name);
        let message = AgentMessage { from: node.name.clone(), heading, text: message, is_report: false };
        node.team.change(&node.links()?.shared.events, |roster| roster.post(&target, message));
        Ok(json!({ "sent_to": target }))
    }
}
