//! The `edit_file` tool.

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
use super::excerpt;
use super::replace::{self, Occurrences};
use super::transaction::Transaction;
use crate::Approvals;
use crate::hook_input::{EDIT_ALIASES, as_patch, marked, merged_unless_command_changed, rename};
use crate::support::{PATH_NAMES, spec, take};

const EXCERPT_SIZE: excerpt::Size = excerpt::Size { context_lines: 3, max_lines: 40 };

const NAMES: OtherNames = OtherNames {
    tool: &["edit", "multi_edit", "replace", "search_replace", "str_replace"],
    arguments: &[
        PATH_NAMES,
        ("old_string", &["old", "old_str", "old_text"]),
        ("new_string", &["new", "new_str", "new_text"]),
        ("replace_all", &["allow_multiple"]),
    ],
    unlisted: &[("edits", "array"), ("expected_replacements", "integer")],
    unneeded: &["instruction"],
};

const STRINGS: [&str; 2] = ["old_string", "new_string"];
const EDIT_FIELDS: [&str; 4] = ["old_string", "new_string", "replace_all", "expected_replacements"];

pub struct EditFile {
    editor: Editor,
}

impl EditFile {
    pub fn new(files: Arc<Files>, approvals: Approvals) -> Self {
        Self { editor: Editor { files, approvals, excerpt_size: EXCERPT_SIZE } }
    }
}

#[derive(Deserialize)]
struct Target {
    /// A hook answers with the name that it was shown.
    #[serde(alias = "file_path")]
    path: PathBuf,
    /// Several edits of the file, in place of one. Each sees the ones before it.
    edits: Option<Vec<Edit>>,
}

#[derive(Deserialize)]
struct Edit {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    expected_replacements: Option<usize>,
}

impl Edit {
    fn check(&self) -> Result<(), String> {
        if self.old_string.is_empty() {
            return Err("old_string is empty. Give the text to replace, or use write_file.".to_owned());
        }
        if self.old_string == self.new_string {
            return Err("old_string and new_string are the same, so nothing would change.".to_owned());
        }
        Ok(())
    }

    fn apply(&self, content: &[u8]) -> Result<(Vec<u8>, Vec<String>), String> {
        let allowed = match (self.expected_replacements, self.replace_all) {
            (Some(count @ 2..), _) => Occurrences::Exactly(count),
            (None | Some(0), Some(true)) => Occurrences::Any,
            _ => Occurrences::One,
        };
        replace::apply(content, &self.old_string, &self.new_string, allowed)
    }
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

    fn other_names(&self) -> OtherNames {
        NAMES
    }

    fn translate(&self, _called_as: &str, arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
        let Some(list) = take::<Vec<Map<String, Value>>>(arguments, "edits")?.filter(|list| !list.is_empty()) else {
            return Ok(());
        };
        if arguments.iter().any(|(name, value)| EDIT_FIELDS.contains(&name.as_str()) && *value != "" && *value != false)
        {
            return Err(ToolError(
                "Nothing was run: with `edits`, each edit's arguments belong in that list.".to_owned(),
            ));
        }
        let mut edits = Vec::new();
        for fields in list {
            let mut edit = Map::new();
            for (name, value) in fields {
                match EDIT_FIELDS.iter().find(|own| NAMES.is_name_of(own, &name)) {
                    Some(own) => edit.insert((*own).to_owned(), value),
                    // Beside the list, it is dealt with like any argument that the tool does not take.
                    None => arguments.insert(format!("edits.{name}"), value),
                };
            }
            edits.push(Value::from(edit));
        }
        arguments.insert("edits".to_owned(), edits.into());
        Ok(())
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::of_file(CallKind::Edit, "Edit", text_argument(arguments, &["path"]))
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, &["path"], "file_path");
        // A hook that knows only single edits must still see all of the text.
        if let Some(edits) = arguments["edits"].as_array() {
            for name in STRINGS {
                input[name] =
                    edits.iter().map(|edit| text_argument(edit, &[name])).collect::<Vec<_>>().join("\n").into();
            }
        }
        let removed = marked('-', text_argument(&input, &["old_string"]));
        let inserted = marked('+', text_argument(&input, &["new_string"]));
        let patch = as_patch("Update", text_argument(&input, &["file_path"]), &format!("@@\n{removed}{inserted}"));
        input["command"] = patch.into();
        HookCall::new("edit_file", EDIT_ALIASES, input)
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        let input = merged_unless_command_changed(call, updated)?;
        let would_be_ignored = input["edits"].is_array() && STRINGS.iter().any(|name| input[name] != call.input[name]);
        (!would_be_ignored).then_some(input)
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Output)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && !model.writes_patches
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Target { path, edits } = parse_arguments(arguments.clone())?;
        let edits = match edits {
            Some(edits) => edits,
            None => vec![parse_arguments(arguments)?],
        };
        let stage = move |transaction: &mut Transaction| {
            for (number, edit) in (1..).zip(&edits) {
                let place =
                    if edits.len() > 1 { format!("in edit {number}, after those before it, ") } else { String::new() };
                edit.check().map_err(|why| ToolError(format!("{place}{why}")))?;
                transaction.update(&path, |content| edit.apply(content).map_err(|why| format!("{place}{why}")))?;
            }
            Ok(())
        };
        self.editor.run(context, stage).await
    }
}
