//! What the tools for sub-agents have in common.

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{
    AgentCall, AgentState, CallContext, CallKind, CallSummary, Outcome, ToolError, ToolSpec, text_argument,
};

use crate::team::node::AgentNode;
use crate::team::roster::{ROOT, parent_of};

pub fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    ToolSpec { name: name.into(), description: description.into(), parameters, freeform: None }
}

/// Runs `work` until it ends or the call is interrupted. Its value is the result, for the model and for scripts.
pub async fn respond(
    context: &CallContext,
    work: impl Future<Output = anyhow::Result<Value>>,
) -> Result<Outcome, ToolError> {
    let result = context.cancel.run_until_cancelled(work).await.context("interrupted").flatten();
    let result = result.map_err(as_sentence)?;
    context.output.append(result.to_string().as_bytes())?;
    Ok(Outcome { structured: Some(result), ..Outcome::default() })
}

pub fn as_sentence(error: anyhow::Error) -> ToolError {
    ToolError(format!("{error:#}").trim_end_matches('.').to_owned() + ".")
}

/// The arguments of a tool that gives an agent a message.
#[derive(Deserialize)]
pub struct Addressed {
    pub target: String,
    pub message: String,
}

impl Addressed {
    pub fn spec(name: &str, description: &str) -> ToolSpec {
        let properties = json!({ "target": { "type": "string" }, "message": { "type": "string" } });
        spec(name, description, properties, &["target", "message"])
    }

    pub fn describe(arguments: &Value) -> CallSummary {
        let call = AgentCall::Message {
            target: optional_text(arguments, "target"),
            message: optional_text(arguments, "message"),
        };
        let subject = format!("{}: {}", text_argument(arguments, &["target"]), text_argument(arguments, &["message"]));
        CallSummary::new(CallKind::Agent(call), "Tell", &subject)
    }
}

pub fn optional_text(arguments: &Value, name: &str) -> Option<String> {
    arguments[name].as_str().map(str::to_owned)
}

/// A full name, or the last part of a child's or a sibling's.
pub fn find_agent(node: &AgentNode, target: &str) -> anyhow::Result<String> {
    let (roster, own) = (node.team.roster(), &node.name);
    let candidates =
        [target.to_owned(), format!("{own}/{target}"), format!("{}/{target}", parent_of(own)), format!("/{target}")];
    let found = candidates.into_iter().find(|name| name == ROOT || roster.members.contains_key(name));
    found.with_context(|| format!("there is no agent {target:?}. list_agents gives the names"))
}

/// Another agent's child may have rights that this one lacks.
pub fn find_child(node: &AgentNode, target: &str) -> anyhow::Result<String> {
    let target = find_agent(node, target)?;
    ensure!(parent_of(&target) == node.name, "{target} is not your own sub-agent. Use send_message");
    Ok(target)
}

pub fn status(state: &AgentState) -> Value {
    match state {
        AgentState::Completed(start) => json!({ "completed": start }),
        AgentState::Failed(start) => json!({ "errored": start }),
        AgentState::Interrupted => json!("interrupted"),
        _ => json!("running"),
    }
}
