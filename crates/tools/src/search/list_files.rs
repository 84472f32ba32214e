//! The `list_files` tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, HookCall, ModelTraits, OtherNames, Outcome, OutputKind, Tool, ToolError,
    ToolSpec, is_same_name, parse_arguments, text_argument,
};
use uncut_sandbox::Files;

use super::results::Results;
use super::walk::{Found, Selection, translate_switches};
use crate::hook_input::{merged, rename};
use crate::support::{interruptible, spec, take};

const NAMES: OtherNames = OtherNames {
    tool: &["find", "find_files", "glob", "list", "list_dir", "list_directory", "ls"],
    arguments: &[
        ("path", &["cwd", "dir", "dir_path", "directory", "folder", "target_directory", "workdir"]),
        ("glob", &["glob_pattern", "include", "pattern"]),
        ("depth", &["max_depth"]),
        ("exclude", &["ignore"]),
        ("limit", &["head_limit", "max_results"]),
    ],
    unlisted: &[
        ("case_sensitive", "boolean"),
        ("exclude", "array"),
        ("ignore_case", "boolean"),
        ("limit", "integer"),
        ("no_ignore", "boolean"),
        ("offset", "integer"),
        ("recursive", "boolean"),
        ("respect_git_ignore", "boolean"),
    ],
    unneeded: &[],
};

/// Under these names, other agents list one folder and not those below it.
const SHALLOW_NAMES: [&str; 3] = ["list_dir", "list_directory", "ls"];

pub struct ListFiles {
    files: Arc<Files>,
}

impl ListFiles {
    pub fn new(files: Arc<Files>) -> Self {
        Self { files }
    }
}

#[derive(Deserialize)]
struct Arguments {
    ignore_case: Option<bool>,
}

#[async_trait]
impl Tool for ListFiles {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"path": {"type": "string"}, "glob": {"type": "string"}, "depth": {"type": "integer"}});
        spec("list_files", "List the files below a folder, except ignored ones.", properties, &[])
    }

    fn other_names(&self) -> OtherNames {
        NAMES
    }

    fn translate(&self, called_as: &str, arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
        let is_shallow = SHALLOW_NAMES.iter().any(|name| is_same_name(name, called_as));
        if !take(arguments, "recursive")?.unwrap_or(!is_shallow) {
            arguments.entry("depth").or_insert(1.into());
        }
        // Codex's `list_dir` counts from 1.
        if is_same_name(called_as, "list_dir")
            && let Some(offset) = take::<u64>(arguments, "offset")?
        {
            arguments.insert("offset".into(), offset.saturating_sub(1).into());
        }
        translate_switches(arguments)
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let subject = match (text_argument(arguments, &["glob"]), text_argument(arguments, &["path"])) {
            ("", "") => "the files".to_owned(),
            (only, "") | ("", only) => only.to_owned(),
            (glob, path) => format!("{glob} in {path}"),
        };
        CallSummary::new(CallKind::Search, "List", &subject)
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, &["glob"], "pattern");
        HookCall::new("list_files", &["Glob", "LS"], input)
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        let mut arguments = merged(call, updated)?;
        rename(&mut arguments, &["pattern"], "glob");
        Some(arguments)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && !model.searches_with_rg
    }

    fn is_read_only(&self, _arguments: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { ignore_case } = parse_arguments(arguments.clone())?;
        let mut selection: Selection = parse_arguments(arguments.clone())?;
        selection.globs_ignore_case = ignore_case == Some(true);
        selection.depth.take_if(|depth| *depth == 0);
        let mut results = Results::new(context.output.clone(), parse_arguments(arguments)?);
        let (files, cancel) = (self.files.clone(), context.cancel.clone());
        interruptible(context, move || {
            selection.walk(&files, &cancel, &mut results, |Found { entry, name }, results| {
                if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
                    results.push(&name, &[])?;
                } else if Some(entry.depth()) == selection.depth {
                    results.push(&name, &[b"/"])?;
                }
                Ok(())
            })?;
            Ok(results.finish(&format!("No files were found.{}", selection.ignore_advice()))?)
        })
        .await?;
        Ok(Outcome { kind: OutputKind::Search, ..Outcome::default() })
    }
}
