//! The parts of the notices that tell the model how to reach what it was not shown.

use std::io;
use std::ops::Range;

use serde_json::json;
use uncut_protocol::{OutputId, READ_OUTPUT};

use crate::store::Stored;

/// The call that reads on from `offset`.
pub(crate) fn next_call(stored: &Stored, offset: u64, to_line: Option<u64>) -> io::Result<String> {
    let (key, value) = position(stored, offset)?;
    let mut arguments = json!({ "id": stored.id.to_string(), key: value });
    if let Some(line) = to_line {
        arguments["to_line"] = line.into();
    }
    Ok(format!("{READ_OUTPUT} {arguments}"))
}

/// `offset` as an argument of `read_output`: a line if one starts there.
pub(super) fn position(stored: &Stored, offset: u64) -> io::Result<(&'static str, u64)> {
    Ok(if stored.starts_line(offset)? { ("from_line", stored.line_at(offset)?) } else { ("from_byte", offset) })
}

pub(super) fn plain_call(id: OutputId) -> String {
    format!(r#"{READ_OUTPUT} {{"id":"{id}"}}"#)
}

/// Stands in for the part `span` of an output. It reads nothing, so it names a byte and not a line.
pub(super) fn interrupted(id: OutputId, span: &Range<u64>) -> String {
    let call = match span.start {
        0 => plain_call(id),
        start => format!(r#"{READ_OUTPUT} {{"id":"{id}","from_byte":{start}}}"#),
    };
    format!(
        "[INCOMPLETE: the turn was interrupted while this output was being read, so none of its {} bytes are shown. \
         All of it is stored. Next: {call}]",
        span.end - span.start
    )
}

/// Adds `line` as a line of its own.
pub(super) fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
}
