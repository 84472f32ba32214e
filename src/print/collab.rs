//! The `collab_tool_call` items of the `--json` stream.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use uncut_protocol::{AgentCall, AgentState, AgentStatus, CallKind};

#[derive(Default)]
pub struct Collab {
    pub sender: String,
    pub agents: Vec<AgentStatus>,
    /// By call id: each item, and the name of the agent that it is about, if one.
    pub running: HashMap<String, (Value, Option<String>)>,
}

impl Collab {
    /// The item for a call, and the agent that the call names. `None` for other tools.
    pub fn item(&self, kind: &CallKind) -> Option<(Value, Option<String>)> {
        let CallKind::Agent(call) = kind else { return None };
        let (tool, target, prompt) = match call.clone() {
            AgentCall::Spawn { target, message } => ("spawn_agent", target, message),
            AgentCall::Message { target, message } => ("send_input", target, message),
            AgentCall::Stop { target } => ("close_agent", target, None),
            AgentCall::Wait => ("wait", None, None),
            AgentCall::List => return None,
        };
        let item = json!({
            "type": "collab_tool_call", "tool": tool, "sender_thread_id": self.sender, "receiver_thread_ids": [],
            "prompt": prompt, "agents_states": {}, "status": "in_progress",
        });
        Some((item, target))
    }

    pub fn complete(&mut self, call_id: &str, failed: bool) -> Option<Value> {
        let (mut item, target) = self.running.remove(call_id)?;
        let is_meant = |agent: &&AgentStatus| {
            target.as_ref().is_none_or(|target| agent.name == *target || agent.name == format!("/root/{target}"))
        };
        let states: Map<_, _> =
            self.agents.iter().filter(is_meant).map(|agent| (agent.session_id.clone(), state(agent))).collect();
        item["receiver_thread_ids"] = states.keys().cloned().collect();
        item["agents_states"] = states.into();
        item["status"] = if failed { "failed" } else { "completed" }.into();
        Some(item)
    }
}

fn state(agent: &AgentStatus) -> Value {
    let (status, message) = match &agent.state {
        AgentState::Completed(message) => ("completed", Some(message)),
        AgentState::Failed(message) => ("errored", Some(message)),
        AgentState::Interrupted => ("interrupted", None),
        _ => ("running", None),
    };
    json!({ "status": status, "message": message })
}
