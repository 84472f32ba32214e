//! The `apply_patch` tool.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Freeform, HookCall, ModelTraits, OtherNames, Outcome, ScriptResult, Tool,
    ToolError, ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::Files;

use super::editor::Editor;
use super::patch::{self, Hunk, Line, Section};
use super::transaction::Transaction;
use super::{excerpt, hunks};
use crate::Approvals;
use crate::hook_input::{EDIT_ALIASES, merged, rename};
use crate::support::spec;

const DESCRIPTION: &str = "Add, change, move or delete files. The whole patch applies, or none of it.
*** Begin Patch
*** Add File: PATH
+each line of the new file
*** Update File: PATH
*** Move to: NEW_PATH (optional)
@@ a line above the change (optional, such as the function's first)
 kept line
-removed line
+inserted line
*** Delete File: PATH
*** End Patch
Start each hunk with @@, in file order, with about three kept lines on each side.";

/// Each costs a pass over the file.
const MAX_SECTIONS_PER_FILE: usize = 100;
/// Small, because a patch already holds its context, and models that write patches expect only a list of files.
const EXCERPT_SIZE: excerpt::Size = excerpt::Size { context_lines: 1, max_lines: 12 };

pub struct ApplyPatch {
    editor: Editor,
}

impl ApplyPatch {
    pub fn new(files: Arc<Files>, approvals: Approvals) -> Self {
        Self { editor: Editor { files, approvals, excerpt_size: EXCERPT_SIZE } }
    }
}

#[derive(Deserialize)]
struct Arguments {
    input: String,
    workdir: Option<PathBuf>,
}

#[async_trait]
impl Tool for ApplyPatch {
    fn spec(&self) -> ToolSpec {
        let freeform = Freeform { argument: "input".to_owned(), lark_grammar: Some(patch::GRAMMAR.to_owned()) };
        let properties = json!({"input": {"type": "string", "description": "The patch."}});
        ToolSpec { freeform: Some(freeform), ..spec("apply_patch", DESCRIPTION, properties, &["input"]) }
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            tool: &["patch"],
            arguments: &[("input", &["diff", "patch", "patch_text"]), ("workdir", &["cwd"])],
            unlisted: &[("workdir", "string")],
            unneeded: &[],
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let sections = patch::parse(text_argument(arguments, &["input"])).unwrap_or_default();
        let names: Vec<_> = sections.iter().flat_map(Section::paths).collect();
        let workdir = Path::new(text_argument(arguments, &["workdir"]));
        let paths = names.iter().map(|name| patched_path(workdir, name)).collect();
        CallSummary { paths, ..CallSummary::new(CallKind::Edit, "Edit", &names.join(", ")) }
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, &["input"], "command");
        HookCall::new("apply_patch", EDIT_ALIASES, input)
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        let mut arguments = merged(call, updated)?;
        rename(&mut arguments, &["command"], "input");
        Some(arguments)
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Output)
    }

    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools() && model.writes_patches
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let Arguments { input, workdir } = parse_arguments(arguments)?;
        self.editor
            .run(context, move |transaction| {
                let failed = |cause: String| ToolError(format!("apply_patch verification failed: {cause}"));
                let sections = patch::parse(&input).map_err(failed)?;
                if sections.is_empty() {
                    return Err(ToolError("patch rejected: it names no file.".to_owned()));
                }
                stage(transaction, sections, workdir.as_deref().unwrap_or(Path::new("")))
                    .map_err(|error| failed(error.0))
            })
            .await
    }
}

fn patched_path(workdir: &Path, path: &str) -> PathBuf {
    if path.starts_with("~/") { path.into() } else { workdir.join(path) }
}

fn stage(transaction: &mut Transaction, sections: Vec<Section>, workdir: &Path) -> Result<(), ToolError> {
    let in_workdir = |path: &str| patched_path(workdir, path);
    let mut sections = sections.into_iter().peekable();
    let mut passes = HashMap::new();
    while let Some(section) = sections.next() {
        match section {
            Section::Add { path, content } => {
                let path = in_workdir(path);
                if let Some(before) = transaction.write(&path, content.into_bytes())? {
                    transaction
                        .note(&path, &format!("it already existed, and its {} bytes were replaced.", before.len()));
                }
            }
            Section::Delete { path: name } => {
                let path = in_workdir(name);
                // Deleting a file and adding it again is how models rewrite one, so it keeps its mode and links.
                let is_rewrite = |next: &Section| matches!(next, Section::Add { path, .. } if *path == name);
                match sections.next_if(|next| is_rewrite(next) && transaction.is_file(&path)) {
                    Some(Section::Add { content, .. }) => _ = transaction.write(&path, content.into_bytes())?,
                    _ => transaction.delete(&path)?,
                }
            }
            Section::Update { path: name, mut move_to, hunks } => {
                let (path, mut parts) = (in_workdir(name), vec![hunks]);
                let continues = |next: &Section| matches!(next, Section::Update { path, .. } if *path == name);
                while let Some(Section::Update { move_to: target, hunks, .. }) =
                    sections.next_if(|next| move_to.is_none() && continues(next))
                {
                    parts.push(hunks);
                    move_to = target;
                }
                parts.retain(|hunks| !hunks.is_empty());
                if parts.len() > 1 && are_independent(&parts) {
                    let all = parts.concat();
                    if transaction.update(&path, |content| hunks::apply(content, &all)).is_ok() {
                        parts = Vec::new();
                    }
                }
                let count = passes.entry(name).or_insert(0);
                *count += parts.len();
                if *count > MAX_SECTIONS_PER_FILE {
                    let limit = format!("the limit of {MAX_SECTIONS_PER_FILE} sections that build on each other");
                    return Err(ToolError(format!("{name} has more than {limit}. Put its hunks in one section.")));
                }
                for hunks in parts {
                    transaction.update(&path, |content| hunks::apply(content, &hunks))?;
                }
                if let Some(target) = move_to {
                    transaction.rename(&path, &in_workdir(target))?;
                }
            }
        }
    }
    Ok(())
}

/// Whether no section can mean a line that an earlier one writes, so that one pass over the file will do for all.
fn are_independent(sections: &[Vec<Hunk>]) -> bool {
    let mut written = HashSet::new();
    for hunks in sections {
        let lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
        let quotes =
            |line: &Line| matches!(line, Line::Keep(text) | Line::Remove(text) if written.contains(text.trim()));
        let counts_on_them =
            |hunk: &Hunk| hunk.hint.is_some() || hunk.anchors.iter().any(|it| written.contains(it.trim()));
        if lines().any(quotes) || hunks.iter().any(counts_on_them) {
            return false;
        }
        written.extend(lines().filter_map(|line| if let Line::Insert(text) = line { Some(text.trim()) } else { None }));
    }
    true
}
