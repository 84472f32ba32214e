//! The `write_file` tool.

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
use crate::hook_input::{EDIT_ALIASES, as_patch, marked, merged_unless_command_changed, rename};
use crate::support::{PATH_NAMES, spec};

pub struct WriteFile {
    editor: Editor,
}

impl WriteFile {
    pub fn new(files: Arc<Files>, approvals: Approvals) -> Self {
        Self { editor: Editor { files, approvals, excerpt_size: Default::default() } }
    }
}

#[derive(Deserialize)]
struct Arguments {
    /// A hook answers with the name that it was shown.
    #[serde(alias = "file_path")]
    path: PathBuf,
    content: String,
}

#[async_trait]
impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"path": {"type": "string"}, "content": {"type": "string"}});
        let description = "Create a file, with any folders it needs, or replace all of an existing one.";
        spec("write_file", description, properties, &["path", "content"])
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            tool: &["create_file", "write", "write_to_file"],
            arguments: &[PATH_NAMES, ("content", &["contents", "file_text", "text"])],
            ..OtherNames::default()
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::of_file(CallKind::Edit, "Edit", text_argument(arguments, &["path"]))
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, &["path"], "file_path");
        let lines = marked('+', text_argument(&input, &["content"]));
        input["command"] = as_patch("Add", text_argument(&input, &["file_path"]), &lines).into();
        HookCall::new("write_file", EDIT_ALIASES, input)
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
        let Arguments { path, content } = parse_arguments(arguments)?;
        self.editor
            .run(context, move |transaction| transaction.write(&path, content.clone().into_bytes()).map(drop))
            .await
    }
}
