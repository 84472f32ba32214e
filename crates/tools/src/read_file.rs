//! The `read_file` tool.

use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Capture, Document, HookCall, OtherNames, Outcome, OutputKind, Tool, ToolError,
    ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::Files;
use uncut_shell::Window;

use crate::file_text::{CHUNK_BYTES, is_binary, measure_file, measure_text, open};
use crate::hook_input::{merged_unless_command_changed, rename};
use crate::notebook;
use crate::support::{PATH_NAMES, blocking, file_error, spec};
use crate::view_image::image_format;

pub struct ReadFile {
    files: Arc<Files>,
}

impl ReadFile {
    pub fn new(files: Arc<Files>) -> Self {
        Self { files }
    }
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "file_path")]
    path: PathBuf,
    #[serde(alias = "start_line", alias = "offset")]
    from_line: Option<u64>,
    #[serde(alias = "end_line")]
    to_line: Option<u64>,
    /// A number of lines, as in Claude Code.
    limit: Option<u64>,
    /// Read a notebook as JSON. Its view names this argument, so the spec need not.
    raw: Option<bool>,
}

impl Arguments {
    /// The first and the last line, counted from 1.
    fn lines(&self) -> Result<(u64, u64), ToolError> {
        let first = self.from_line.unwrap_or(1).max(1);
        // Some models fill in every parameter, with zero for the ones they do not mean.
        let by_limit = self.limit.filter(|&count| count > 0).map(|count| first.saturating_add(count - 1));
        match (self.to_line.filter(|&last| last > 0), by_limit) {
            (Some(last), _) if last < first => {
                Err(ToolError(format!("to_line is {last}, but the range starts at line {first}.")))
            }
            (Some(last), Some(other)) if last != other => {
                Err(ToolError(format!("to_line is {last}, but limit ends the range at line {other}. Give only one.")))
            }
            (last, other) => Ok((first, last.or(other).unwrap_or(u64::MAX))),
        }
    }
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string"},
            "from_line": {"type": "integer", "description": "First line, counted from 1."},
            "to_line": {"type": "integer", "description": "Last line, included."},
        });
        spec("read_file", "Read a text file, whole unless you give a range of lines.", properties, &["path"])
    }

    fn other_names(&self) -> OtherNames {
        OtherNames {
            tool: &["cat", "open_file", "read", "view", "view_file"],
            arguments: &[PATH_NAMES, ("from_line", &["offset", "start_line"]), ("to_line", &["end_line"])],
            unlisted: &[("limit", "integer"), ("raw", "boolean")],
            unneeded: &[],
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let mut summary =
            CallSummary::of_file(CallKind::Read, "Read", text_argument(arguments, &["path", "file_path"]));
        let line = |names: &[&str]| names.iter().find_map(|name| arguments[name].as_u64());
        let first = line(&["from_line", "start_line", "offset"]).map(|first| first.max(1));
        let by_limit = line(&["limit"]).and_then(|count| first.unwrap_or(1).checked_add(count.checked_sub(1)?));
        match (first, line(&["to_line", "end_line"]).filter(|&last| last > 0).or(by_limit)) {
            (first, Some(last)) => summary.subject += &format!(", lines {}-{last}", first.unwrap_or(1)),
            (Some(first @ 2..), None) => summary.subject += &format!(", from line {first}"),
            _ => {}
        }
        summary
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        let mut input = arguments.clone();
        rename(&mut input, &["path"], "file_path");
        HookCall::new("read_file", &["Read"], input)
    }

    fn apply_hook_input(&self, call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        merged_unless_command_changed(call, updated)
    }

    fn is_read_only(&self, _arguments: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let arguments: Arguments = parse_arguments(arguments)?;
        let (files, output, cancel) = (self.files.clone(), context.output.clone(), context.cancel.clone());
        let seen = crate::seen::SeenFiles::of(context);
        blocking(move || {
            let reread = seen.begin_read(&files, &arguments.path);
            let outcome = read(&files, &arguments, &*output, &cancel)?;
            if let Some(reread) = reread {
                seen.end_read(reread, &*output);
            }
            Ok(outcome)
        })
        .await
    }
}

fn read(
    files: &Files,
    arguments: &Arguments,
    output: &dyn Capture,
    cancel: &CancellationToken,
) -> Result<Outcome, ToolError> {
    let (name, path) = (arguments.path.display().to_string(), files.absolute(&arguments.path));
    let (first, last) = arguments.lines()?;
    let window = Window::Lines(first - 1..last);
    let mut document = Document { name: name.clone(), files: vec![path.clone()], ..Document::default() };
    let notebook = if arguments.raw == Some(true) { None } else { notebook::read(files, &arguments.path) };
    let mut structured = None;
    if let Some(notebook) = notebook {
        copy_lines(&mut notebook.view.as_bytes(), files, arguments, output, cancel)?;
        document.reads.push(measure_text(&name, &path, notebook.view.as_bytes(), &window));
        // A script may parse the file, or write it back.
        structured = (window == Window::ALL).then(|| notebook.json.into());
    } else {
        let (mut file, _) =
            open(files, &arguments.path).map_err(|error| file_error(files, "read", &arguments.path, &error))?;
        copy_lines(&mut file, files, arguments, output, cancel)?;
        document.reads.extend(measure_file(files, &name, &arguments.path, &window, cancel));
        document.first_line = Some(first);
    }
    Ok(Outcome { kind: OutputKind::Document(document), structured, ..Outcome::default() })
}

fn copy_lines(
    text: &mut dyn Read,
    files: &Files,
    arguments: &Arguments,
    output: &dyn Capture,
    cancel: &CancellationToken,
) -> Result<(), ToolError> {
    let (name, (first, last)) = (arguments.path.display(), arguments.lines()?);
    let unreadable = |error: io::Error| file_error(files, "read", &arguments.path, &error);
    let mut reader = BufReader::with_capacity(CHUNK_BYTES, text);
    if let Some(advice) = not_text(reader.fill_buf().map_err(unreadable)?) {
        return Err(ToolError(format!("{name} is {advice}")));
    }

    // A range may leave out the line that shows what follows to be a private key.
    if first > 1 {
        uncut_text::secrets::remember(reader.buffer());
    }

    let mut line = 1;
    let mut inside_line = false;
    while line <= last {
        if cancel.is_cancelled() {
            return Err(ToolError(format!("Interrupted at line {line} of {name}.")));
        }
        let chunk = reader.fill_buf().map_err(unreadable)?;
        let Some(&last_byte) = chunk.last() else { break };
        inside_line = last_byte != b'\n';
        let (length, chunk_line) = (chunk.len(), line.max(first));
        let mut wanted = if line >= first { 0..length } else { length..length };
        for newline in memchr::memchr_iter(b'\n', chunk) {
            line += 1;
            if line == first {
                wanted.start = newline + 1;
            } else if line > last {
                wanted.end = newline + 1;
                break;
            }
        }
        if !wanted.is_empty() {
            output.append(&chunk[wanted]).map_err(|error| {
                ToolError(format!("Reading {name} stopped early: {error}. Go on with from_line {chunk_line}."))
            })?;
        }
        reader.consume(length);
    }
    let lines = line - 1 + u64::from(inside_line);
    if first > lines.max(1) {
        return Err(ToolError(format!("from_line is {first}, but {name} has only {lines} line(s).")));
    }
    Ok(())
}

fn not_text(start: &[u8]) -> Option<&'static str> {
    if !is_binary(start) {
        None
    } else if image_format(start).is_some() {
        Some("an image. Use view_image to see it.")
    } else {
        Some("a binary file. Inspect it with a command such as `file`, `strings` or `od`.")
    }
}
