//! The `agent_worktree` tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Document, ModelTraits, Outcome, OutputKind, Tool, ToolError, ToolSpec,
    parse_arguments, text_argument,
};

use super::support::{as_sentence, find_child, spec};
use crate::team::node::AgentNode;
use crate::undo::describe_change;

pub struct AgentWorktree(pub Arc<AgentNode>);

#[derive(Deserialize)]
struct Arguments {
    target: String,
    action: Action,
    #[serde(default)]
    force: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Diff,
    Merge,
    Remove,
}

#[async_trait]
impl Tool for AgentWorktree {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "target": { "type": "string" },
            "action": { "type": "string", "enum": ["diff", "merge", "remove"] },
            "force": { "type": "boolean", "description": "Remove unmerged work." },
        });
        spec("agent_worktree", "Acts on your sub-agent's worktree.", properties, &["target", "action"])
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let (kind, verb) = match text_argument(arguments, &["action"]) {
            "diff" => (CallKind::Read, "Show the worktree of"),
            "merge" => (CallKind::Other, "Merge the worktree of"),
            _ => (CallKind::Agent(uncut_protocol::AgentCall::List), "Remove the worktree of"),
        };
        CallSummary::new(kind, verb, text_argument(arguments, &["target"]))
    }

    fn is_read_only(&self, arguments: &Value) -> bool {
        text_argument(arguments, &["action"]) == "diff"
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && self.0.offers_tools()
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        self.act(parse_arguments(arguments)?, context).await.map_err(as_sentence)
    }
}

impl AgentWorktree {
    async fn act(
        &self,
        Arguments { target, action, force }: Arguments,
        context: &CallContext,
    ) -> anyhow::Result<Outcome> {
        let (node, child, mut outcome) = (&self.0, find_child(&self.0, &target)?, Outcome::default());
        let (mut text, note) = match action {
            Action::Diff => {
                let work = node.work_in(node.worktree_of(&child)?).await?;
                let (note, mut patch) = (work.left_behind(), Vec::new());
                let patch =
                    spawn_blocking(move || anyhow::Ok(work.difference()?.write_patch(&mut patch).map(|()| patch)?))
                        .await??;
                outcome.kind =
                    OutputKind::Document(Document { name: format!("the changes of {child}"), ..Document::default() });
                (if patch.is_empty() { b"It has no unmerged changes.\n".to_vec() } else { patch }, note)
            }
            Action::Merge => {
                let (changes, note) = node.merge(&child, context).await?;
                let lines = changes.iter().map(|it| describe_change(&it.path, it.kind, &node.config.cwd) + "\n");
                let text = format!("Merged. Files changed: {}\n{}", changes.len(), lines.collect::<String>());
                outcome.changes = changes;
                (text.into(), note)
            }
            Action::Remove => (b"Removed.\n".to_vec(), node.remove_worktree(&child, force).await?),
        };
        text.extend(note.map(|note| format!("Note: {note}\n")).unwrap_or_default().bytes());
        context.output.append(&text)?;
        Ok(outcome)
    }
}
