//! The `spawn_agent` tool.

use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_config::roles;
use uncut_protocol::{
    AgentCall, CallContext, CallKind, CallSummary, ModelTraits, OtherNames, Outcome, OutputId, Tool, ToolError,
    ToolSpec, parse_arguments, text_argument,
};

use super::support::{find_child, optional_text, respond, spec};
use crate::team::node::AgentNode;
use crate::team::place::Place;
use crate::team::roster::Member;
use crate::team::spawn::Start;

/// It is not read-only, since an agent must start after the turn's checkpoint.
pub struct SpawnAgent(pub Arc<AgentNode>);

#[derive(Deserialize)]
struct Spawn {
    task_name: String,
    message: String,
    fork_turns: Option<Fork>,
    agent_type: Option<String>,
    model: Option<String>,
    reasoning_effort: Option<String>,
    #[serde(default)]
    worktree: bool,
    worktree_of: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Fork {
    All,
    None,
}

#[async_trait]
impl Tool for SpawnAgent {
    fn spec(&self) -> ToolSpec {
        let description = "Starts a sub-agent that works alongside you, in the same files. Its report comes as a message. \
                           Use it when the user asks, or for large independent parts.";
        let properties = json!({
            "task_name": { "type": "string", "description": "Letters, digits and _." },
            "message": { "type": "string" },
            "fork_turns": {
                "type": "string",
                "enum": ["all", "none"],
                "description": "all (default) gives it this conversation.",
            },
            "agent_type": { "type": "string", "description": "A role, if any are listed." },
            "model": { "type": "string" },
            "reasoning_effort": { "type": "string" },
            "worktree": { "type": "boolean", "description": "Give it a git worktree of its own." },
            "worktree_of": { "type": "string", "description": "Start it in that sub-agent's worktree." },
        });
        spec("spawn_agent", description, properties, &["task_name", "message"])
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            arguments: &[("agent_type", &["role", "subagent_type"]), ("message", &["prompt"])],
            ..OtherNames::default()
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let call = AgentCall::Spawn {
            target: optional_text(arguments, "task_name"),
            message: optional_text(arguments, "message"),
        };
        let subject =
            format!("{}: {}", text_argument(arguments, &["task_name"]), text_argument(arguments, &["message"]));
        CallSummary::new(CallKind::Agent(call), "Delegate to", &subject)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && self.0.offers_tools()
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        respond(context, async { self.spawn(parse_arguments(arguments)?, context.output.id()).await }).await
    }
}

impl SpawnAgent {
    async fn spawn(&self, spawn: Spawn, call: OutputId) -> anyhow::Result<Value> {
        let (node, given) = (&self.0, |text: Option<String>| text.filter(|text| !text.is_empty()));
        ensure!(!spawn.message.trim().is_empty(), "the message is empty. Say what the agent is to do");
        let role = given(spawn.agent_type).filter(|role| role != "default" || roles::exists(&node.config, role));
        let role = role.or_else(|| roles::exists(&node.config, &spawn.task_name).then(|| spawn.task_name.clone()));
        let task = format!(
            "[You are now the sub-agent {}/{}. Do only the task below, from {}. Your final answer is all that it gets, so \
             make that complete.]\n{}",
            node.name, spawn.task_name, node.name, spawn.message
        );
        let (model, effort) = (given(spawn.model), given(spawn.reasoning_effort));
        let member = Member { spawned_by: Some(call), role, model, effort, tasks: vec![task], ..Member::default() };
        let place = match given(spawn.worktree_of) {
            Some(other) => Place::Beside(node.worktree_of(&find_child(node, &other)?)?),
            None if spawn.worktree => Place::OwnWorktree,
            None => Place::AsRoleSays,
        };
        let start = Start { forks: spawn.fork_turns != Some(Fork::None), place, goal: None };
        let name = node.spawn(&spawn.task_name, member, start).await?;
        Ok(json!({ "task_name": name }))
    }
}
