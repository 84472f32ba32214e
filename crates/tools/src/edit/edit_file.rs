//! The `edit_file` tool.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, HookCall, ModelTraits, Outcome, ScriptResult, Tool, ToolError, ToolSpec,
    parse_arguments, text_argument,
};
use uncut_sandbox::Files;

use super::editor::Editor;
use super::replace;
use crate::Approvals;
use crate::hook_input::{EDIT_ALIASES, as_patch, marked, merged_unless_command_changed, rename};
use crate::support::spec;

pub struct EditFile {
    editor: Editor,
}

impl EditFile {
    pub fn new(files: Arc<Files>, approvals: Approvals) -> Self {
        Self { editor: Editor { files, approvals } }
    }
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "file_path")]
    path: PathBuf,
    #[serde(alias = "old_text", alias = "old_str", alias = "oldText")]
    old_string: String,
    #[serde(alias = "new_text", alias = "new_str", alias = "newText")]
    new_string: String,
    replace_all: Option<bool>,
}

#[async_trait]
impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string"},
            "old_string": {"type": "string"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
        });
        let description = "Replace text in a file. Copy old_string from the file exactly. \
                           It must occur only once, unless replace_all is true.";
        spec("edit_file", description, properties, &["path", "old_string", "new_string"])
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::of_file(CallKind::Edit, "Edit", text_argument(arguments, &["path", "file_path"]))
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, &["path"], "file_path");
        rename(&mut input, &["old_text", "old_str", "oldText"], "old_string");
        rename(&mut input, &["new_text", "new_str", "newText"], "new_string");
        let removed = marked('-', text_argument(&input, &["old_string"]));
        let inserted = marked('+', text_argument(&input, &["new_string"]));
        let patch = as_patch("Update", text_argument(&input, &["file_path"]), &format!("@@\n{removed}{inserted}"));
        input["command"] = patch.into();
        HookCall::new("edit_file", EDIT_ALIASES, input)
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        merged_unless_command_changed(call, updated)
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Output)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && !model.writes_patches
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { path, old_string, new_string, replace_all } = parse_arguments(arguments)?;
        if old_string.is_empty() {
            return Err(ToolError("old_string is empty. Give the text to replace, or use write_file.".to_owned()));
        }
        if old_string == new_string {
            return Err(ToolError("old_string and new_string are the same, so nothing would change.".to_owned()));
        }
        let all = replace_all.unwrap_or(false);
        self.editor
            .run(context, move |transaction| {
                transaction.update(&path, |content| replace::apply(content, &old_string, &new_string, all))
            })
            .await
    }
}
