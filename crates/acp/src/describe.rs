//! How a call, its output and its edits look in an editor.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use agent_client_protocol::v1::schema::{Diff, ToolCall, ToolCallContent, ToolCallLocation, ToolKind};
use serde_json::Value;
use uncut_protocol::{CallKind, CallSummary, FileTexts};
use uncut_text::fenced;

/// Each update carries a call's whole content again, so a long output is shown by its end.
const MAX_OUTPUT_BYTES: u64 = 16 << 10;
const MAX_DIFF_BYTES: usize = 2 << 20;
const MAX_TITLE_CHARACTERS: usize = 200;

pub fn call(id: String, summary: &CallSummary, input: &str, cwd: &Path) -> ToolCall {
    let arguments = serde_json::from_str(input).unwrap_or_else(|_| Value::from(input));
    let locations = summary.paths.iter().map(|path| ToolCallLocation::new(cwd.join(path))).collect();
    ToolCall::new(id, title(summary)).kind(kind(&summary.kind)).locations(locations).raw_input(arguments)
}

/// An editor shows the call's input too, so the title does not repeat one that is long.
fn title(summary: &CallSummary) -> String {
    match summary.kind {
        CallKind::Command if !summary.subject.is_empty() => summary.subject.clone(),
        CallKind::Script | CallKind::Server | CallKind::Other => summary.verb.clone(),
        _ => uncut_text::first_line(&summary.title(), MAX_TITLE_CHARACTERS),
    }
}

fn kind(kind: &CallKind) -> ToolKind {
    match kind {
        CallKind::Command
        | CallKind::CommandInput(_)
        | CallKind::CommandWait(_)
        | CallKind::Script
        | CallKind::ScriptWait => ToolKind::Execute,
        CallKind::Read => ToolKind::Read,
        CallKind::Search => ToolKind::Search,
        CallKind::Edit => ToolKind::Edit,
        CallKind::Plan => ToolKind::Think,
        CallKind::Resource => ToolKind::Fetch,
        CallKind::Server | CallKind::Agent(_) | CallKind::Other => ToolKind::Other,
    }
}

pub fn diff(FileTexts { path, old, new }: &FileTexts) -> ToolCallContent {
    let texts = [old, new].map(|side| side.as_deref().map(|bytes| String::from_utf8_lossy(bytes)));
    match texts {
        [old, new] if [&old, &new].into_iter().flatten().all(|text| text.len() <= MAX_DIFF_BYTES) => {
            Diff::new(path, new.unwrap_or_default()).old_text(old.map(String::from)).into()
        }
        _ => fenced(&format!(
            "{} changes too. It is over {} MiB, so it is not shown.",
            path.display(),
            MAX_DIFF_BYTES >> 20
        ))
        .into(),
    }
}

/// `None` while the call has written nothing.
pub fn output(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let skipped = file.metadata().ok()?.len().saturating_sub(MAX_OUTPUT_BYTES);
    file.seek(SeekFrom::Start(skipped)).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).ok().filter(|length| *length > 0)?;
    let text = uncut_text::without_escapes(&String::from_utf8_lossy(&bytes)).into_owned();
    Some(match skipped {
        0 => text,
        _ => format!("[The first {skipped} bytes are not shown here. All of it is in {}]\n{text}", path.display()),
    })
}
