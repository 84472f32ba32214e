//! The `search` tool.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, HookCall, ModelTraits, OtherNames, Outcome, OutputKind, Tool, ToolError,
    ToolSpec, is_same_name, parse_arguments, text_argument,
};
use uncut_sandbox::{Access, Files};

use super::matches::{FileSearcher, Query};
use super::results::Results;
use super::walk::{Found, Selection, translate_switches};
use crate::hook_input::merged;
use crate::support::{interruptible, spec, take};

const NAMES: OtherNames = OtherNames {
    tool: &["grep", "grep_files", "grep_search", "rg", "ripgrep", "search_file_content", "search_files"],
    arguments: &[
        ("pattern", &["query", "regex"]),
        ("path", &["cwd", "dir", "dir_path", "directory", "file", "file_path", "folder", "workdir"]),
        ("glob", &["file_pattern", "include", "include_pattern"]),
        ("ignore_case", &["-i", "case_insensitive"]),
        ("context", &["-C", "context_lines"]),
        ("after", &["-A", "after_context"]),
        ("before", &["-B", "before_context"]),
        ("limit", &["head_limit", "max_results", "total_max_matches"]),
        ("line_numbers", &["-n"]),
        ("literal", &["fixed_strings"]),
    ],
    unlisted: &[
        ("after", "integer"),
        ("before", "integer"),
        ("case_sensitive", "boolean"),
        ("exclude", "array"),
        ("limit", "integer"),
        ("line_numbers", "boolean"),
        ("literal", "boolean"),
        ("multiline", "boolean"),
        ("names_only", "boolean"),
        ("no_ignore", "boolean"),
        ("offset", "integer"),
        ("output_mode", "string"),
        ("respect_git_ignore", "boolean"),
        ("type", "string"),
    ],
    unneeded: &[],
};

pub struct Search {
    files: Arc<Files>,
}

impl Search {
    pub fn new(files: Arc<Files>) -> Self {
        Self { files }
    }
}

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string"},
            "path": {"type": "string"},
            "glob": {"type": "string"},
            "ignore_case": {"type": "boolean"},
            "context": {"type": "integer"},
        });
        let description = "Find the lines that match a regular expression, in all files but ignored ones.";
        spec("search", description, properties, &["pattern"])
    }

    fn other_names(&self) -> OtherNames {
        NAMES
    }

    fn translate(&self, called_as: &str, arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
        if take(arguments, "names_only")?.unwrap_or(is_same_name(called_as, "grep_files")) {
            arguments.entry("output_mode").or_insert("files_with_matches".into());
        }
        translate_switches(arguments)
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let pattern = text_argument(arguments, &["pattern"]);
        match text_argument(arguments, &["path", "glob"]) {
            "" => CallSummary::new(CallKind::Search, "Search for", pattern),
            place => CallSummary::new(CallKind::Search, "Search for", &format!("{pattern} in {place}")),
        }
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        HookCall::new("search", &["Grep"], arguments.clone())
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        merged(call, updated)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && !model.searches_with_rg
    }

    fn is_read_only(&self, _arguments: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let query: Query = parse_arguments(arguments.clone())?;
        let selection: Selection = parse_arguments(arguments.clone())?;
        let mut results = Results::new(context.output.clone(), parse_arguments(arguments)?);
        let (files, cancel) = (self.files.clone(), context.cancel.clone());
        interruptible(context, move || {
            let (mut searcher, mut count) = (FileSearcher::new(&query, cancel.clone())?, 0);
            selection.walk(&files, &cancel, &mut results, |Found { entry, name }, results| {
                if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                    return Ok(());
                }
                count += 1;
                match files.locate(entry.path(), Access::Read).and_then(|location| location.open(Access::Read)) {
                    Ok(file) => searcher.search(file, &name, results)?,
                    Err(error) => results.note_failure(format!("{}: {error}", name.display())),
                }
                Ok(())
            })?;
            let advice = selection.ignore_advice();
            Ok(results
                .finish(&format!("No line matches in {count} file(s). Binary files are not searched.{advice}"))?)
        })
        .await?;
        Ok(Outcome { kind: OutputKind::Search, ..Outcome::default() })
    }
}
