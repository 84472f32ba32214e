//! The `wait_agent` tool.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use uncut_protocol::{
    AgentCall, CallContext, CallKind, CallSummary, ModelTraits, OtherNames, Outcome, OutputId, Tool, ToolError,
    ToolSpec,
};

use super::support::{respond, spec};
use crate::team::node::AgentNode;
use crate::team::roster::ROOT;

const LONGEST_WAIT: Duration = Duration::from_hours(1);

pub struct WaitAgent {
    node: Arc<AgentNode>,
    /// The commands whose end has woken a wait already.
    announced: Mutex<BTreeSet<OutputId>>,
}

#[async_trait]
impl Tool for WaitAgent {
    fn spec(&self) -> ToolSpec {
        let description = "Sleeps until an agent reports or writes, or a background command ends. Needs no timeout.";
        spec("wait_agent", description, json!({ "timeout_ms": { "type": "number" } }), &[])
    }

    fn other_names(&self) -> OtherNames {
        OtherNames { unneeded: &["targets"], ..OtherNames::default() }
    }

    fn describe(&self, _: &Value) -> CallSummary {
        CallSummary::new(CallKind::Agent(AgentCall::Wait), "Wait for sub-agents", "")
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && self.node.offers_tools()
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        respond(context, self.wait(arguments["timeout_ms"].as_f64())).await
    }
}

impl WaitAgent {
    pub fn new(node: Arc<AgentNode>) -> Self {
        Self { node, announced: Mutex::default() }
    }

    async fn wait(&self, milliseconds: Option<f64>) -> anyhow::Result<Value> {
        let (AgentNode { team, name, .. }, links) = (&*self.node, self.node.links()?);
        let limit = milliseconds.map_or(LONGEST_WAIT, |ms| Duration::from_millis(ms as u64).min(LONGEST_WAIT));
        let announced = self.announced.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let command_ends = links.shared.processes.shell.next_end(&announced);
        let waits_for_command = command_ends.is_some();
        // A child with nothing of its own to wait for may be waiting for a message, if it names a time.
        let may_get_message = name != ROOT && milliseconds.is_some();
        let mail = team.until(|roster| {
            !roster.new_messages(name).is_empty()
                || !(waits_for_command || may_get_message || roster.has_running_children(name))
        });
        let message = tokio::select! {
            biased;
            () = mail => match team.roster().new_messages(name) {
                [] => "Nothing is running.".to_owned(),
                messages => {
                    let senders: Vec<_> = messages.iter().map(|message| message.from.as_str()).collect();
                    format!("News follows from {}.", senders.join(", "))
                }
            },
            Some(id) = async { Some(command_ends?.await) } => {
                self.announced.lock().unwrap_or_else(PoisonError::into_inner).insert(id);
                format!("The command with session ID {} has ended.", id.0)
            }
            () = links.handle.input_arrives() => "The user has written.".to_owned(),
            () = tokio::time::sleep(limit) => return Ok(json!({ "message": "No news yet.", "timed_out": true })),
        };
        Ok(json!({ "message": message, "timed_out": false }))
    }
}
