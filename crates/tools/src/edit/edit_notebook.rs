//! The `edit_notebook` tool. No request lists it: a notebook's view names it.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, HookCall, ModelTraits, OtherNames, Outcome, ScriptResult, Tool, ToolError,
    ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::Files;

use super::editor::Editor;
use crate::Approvals;
use crate::hook_input::{as_patch, marked, merged_unless_command_changed, rename};
use crate::notebook::{Action, CellType, Change, EDIT_TOOL};
use crate::support::spec;

const PATH_NAMES: &[&str] = &["path", "file_path", "notebook_path"];

pub struct EditNotebook {
    editor: Editor,
}

impl EditNotebook {
    pub fn new(files: Arc<Files>, approvals: Approvals) -> Self {
        Self { editor: Editor { files, approvals, excerpt_size: Default::default() } }
    }
}

/// The aliases are Claude Code's names. An argument that was passed over could change the wrong cell.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    #[serde(alias = "file_path", alias = "notebook_path")]
    path: PathBuf,
    #[serde(default, alias = "cell_id")]
    cell: Value,
    #[serde(alias = "edit_mode")]
    action: Option<Action>,
    #[serde(alias = "new_source")]
    source: Option<String>,
    cell_type: Option<CellType>,
}

#[async_trait]
impl Tool for EditNotebook {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string"},
            "cell": {"type": ["integer", "string"], "description": "Its number, from 1, or its id."},
            "action": {"type": "string", "enum": ["replace", "insert", "delete"]},
            "source": {"type": "string"},
            "cell_type": {"type": "string", "enum": ["code", "markdown", "raw"]},
        });
        spec(EDIT_TOOL, "Replace or delete a cell of a notebook, or insert one after it.", properties, &["path"])
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            tool: &["notebook_edit"],
            arguments: &[
                ("path", PATH_NAMES),
                ("cell", &["cell_id"]),
                ("action", &["edit_mode"]),
                ("source", &["new_source"]),
            ],
            ..OtherNames::default()
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::of_file(CallKind::Edit, "Edit", text_argument(arguments, PATH_NAMES))
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, PATH_NAMES, "file_path");
        rename(&mut input, &["source"], "new_source");
        let lines = format!("@@\n{}", marked('+', text_argument(&input, &["new_source"])));
        input["command"] = as_patch("Update", text_argument(&input, &["file_path"]), &lines).into();
        HookCall::new(EDIT_TOOL, &["apply_patch", "Edit", "Write", "NotebookEdit"], input)
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        let mut input = merged_unless_command_changed(call, updated)?;
        input.as_object_mut()?.shift_remove("command");
        Some(input)
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Output)
    }

    fn suits(&self, _: &ModelTraits) -> bool {
        false
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { path, cell, action, source, cell_type } = parse_arguments(arguments)?;
        let action = action.unwrap_or_default();
        if source.is_none() && action != Action::Delete {
            return Err(ToolError("source is missing. Give the whole text of the cell.".to_owned()));
        }
        let change = Change { action, cell, source: source.unwrap_or_default(), cell_type };
        self.editor.run(context, move |transaction| transaction.update(&path, |content| change.apply(content))).await
    }
}
