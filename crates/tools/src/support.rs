//! What the file tools have in common.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use uncut_protocol::{CallContext, ToolError, ToolSpec};
use uncut_sandbox::{Access, Files};

const MAX_NAMES_COMPARED: usize = 20_000;

pub(crate) fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let parameters =
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters, freeform: None }
}

/// The names that models use for the path of one file.
pub(crate) const PATH_NAMES: (&str, &[&str]) =
    ("path", &["absolute_path", "file", "file_path", "filename", "target_file"]);

/// Removes an argument that is to be rewritten as another.
pub(crate) fn take<T: DeserializeOwned>(
    arguments: &mut Map<String, Value>,
    name: &str,
) -> Result<Option<T>, ToolError> {
    let value = arguments.shift_remove(name).unwrap_or_default();
    serde_json::from_value(value).map_err(|error| {
        ToolError(format!("Invalid arguments: {name}: {error}. Correct them and call the tool again."))
    })
}

/// Runs `work` off the agent's thread, to its end.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ToolError(format!("The tool failed: {error}")))?
}

/// Like [`blocking`], for work that changes nothing and so can be left behind on an interrupt.
pub(crate) async fn interruptible<T: Send + 'static>(
    context: &CallContext,
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let finished = context.cancel.run_until_cancelled(blocking(work)).await;
    finished.unwrap_or_else(|| Err(ToolError("Interrupted.".to_owned())))
}

/// Says why `path` cannot be used, and for a missing file which names come close.
pub(crate) fn file_error(files: &Files, action: &str, path: &Path, error: &io::Error) -> ToolError {
    let cause = match error.kind() {
        ErrorKind::NotFound if files.is_layered(path) => {
            "there is no such file, unless a command wrote it. Only commands see what they put in a cache, so use one."
                .into()
        }
        ErrorKind::NotFound => match near_names(files, path).unwrap_or_default().as_slice() {
            [] => format!("there is no file at {}.", files.absolute(path).display()),
            names => format!("there is no such file. Did you mean {}?", names.join(" or ")),
        },
        _ => format!("{error}."),
    };
    ToolError(format!("Cannot {action} {}: {cause}", path.display()))
}

fn near_names(files: &Files, path: &Path) -> Option<Vec<String>> {
    // No file name is longer, and the comparison is quadratic.
    let wanted = path.file_name().filter(|name| name.len() <= 255)?.to_string_lossy().to_lowercase();
    let names = files.locate(path.parent()?, Access::Read).ok()?.list().ok()?;
    let mut near: Vec<_> = names
        .take(MAX_NAMES_COMPARED)
        .filter(|name| Some(name.as_os_str()) != path.file_name())
        .map(|name| (strsim::jaro_winkler(&wanted, &name.to_string_lossy().to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    Some(near.iter().take(3).map(|(_, name)| path.with_file_name(name).display().to_string()).collect())
}

pub(crate) fn is_utf16(content: &[u8]) -> bool {
    content.starts_with(b"\xFF\xFE") || content.starts_with(b"\xFE\xFF")
}

/// A file's content as the model reads it: its own bytes, or for UTF-16 its text as UTF-8.
pub(crate) fn as_read(content: &[u8]) -> Cow<'_, [u8]> {
    if is_utf16(content) { uncut_text::decode(content).into_owned().into_bytes().into() } else { content.into() }
}
