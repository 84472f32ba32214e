//! The `read_file` tool.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Capture, Document, HookCall, OtherNames, Outcome, OutputKind, Tool, ToolError,
    ToolSpec, parse_arguments, text_argument,
};
use uncut_sandbox::{Access, Files};

use crate::hook_input::{merged_unless_command_changed, rename};
use crate::support::{PATH_NAMES, blocking, file_error, is_utf16, spec};
use crate::view_image::image_format;

const CHUNK_BYTES: usize = 256 * 1024;
/// A UTF-16 file is decoded whole, in memory.
const MAX_UTF16_BYTES: u64 = 32 << 20;
/// As in git, a file is binary if a NUL byte comes this early.
const SNIFF_BYTES: usize = 8000;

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
    #[serde(alias = "start_line")]
    from_line: Option<u64>,
    #[serde(alias = "end_line")]
    to_line: Option<u64>,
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
        let line = |names: [&str; 2]| names.iter().find_map(|name| arguments[name].as_u64());
        match (line(["from_line", "start_line"]), line(["to_line", "end_line"])) {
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
        let name = arguments.path.display().to_string();
        let document = Document { name, files: vec![self.files.absolute(&arguments.path)], numbered: false };
        let (files, output, cancel) = (self.files.clone(), context.output.clone(), context.cancel.clone());
        let seen = crate::seen::SeenFiles::of(context);
        blocking(move || {
            let reread = seen.begin_read(&files, &arguments.path);
            copy_lines(&files, &arguments, &*output, &cancel)?;
            if let Some(reread) = reread {
                seen.end_read(reread, &*output);
            }
            Ok(())
        })
        .await?;
        Ok(Outcome { kind: OutputKind::Document(document), ..Outcome::default() })
    }
}

fn copy_lines(
    files: &Files,
    arguments: &Arguments,
    output: &dyn Capture,
    cancel: &CancellationToken,
) -> Result<(), ToolError> {
    let name = arguments.path.display();
    let (first, last) = (arguments.from_line.unwrap_or(1).max(1), arguments.to_line.unwrap_or(u64::MAX));
    if last < first {
        return Err(ToolError(format!("to_line is {last}, but the range starts at line {first}.")));
    }
    let unreadable = |error: io::Error| file_error(files, "read", &arguments.path, &error);
    let mut reader = BufReader::with_capacity(CHUNK_BYTES, open(files, &arguments.path).map_err(unreadable)?);
    if let Some(advice) = not_text(reader.fill_buf().map_err(unreadable)?) {
        return Err(ToolError(format!("{name} is {advice}")));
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

/// The file's own bytes, or for UTF-16 its text as UTF-8.
fn open(files: &Files, path: &Path) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(files.locate(path, Access::Read)?.open(Access::Read)?);
    if !is_utf16(file.fill_buf()?) {
        return Ok(Box::new(file));
    }
    let mut bytes = Vec::new();
    file.take(MAX_UTF16_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_UTF16_BYTES {
        return Err(io::Error::other(format!(
            "it is UTF-16 text of over {} MiB. Read it with a command such as `iconv -f UTF-16 -t UTF-8`",
            MAX_UTF16_BYTES >> 20
        )));
    }
    Ok(Box::new(Cursor::new(uncut_text::decode(&bytes).into_owned())))
}

fn not_text(start: &[u8]) -> Option<&'static str> {
    if !start[..start.len().min(SNIFF_BYTES)].contains(&0) {
        None
    } else if image_format(start).is_some() {
        Some("an image. Use view_image to see it.")
    } else {
        Some("a binary file. Inspect it with a command such as `file`, `strings` or `od`.")
    }
}
