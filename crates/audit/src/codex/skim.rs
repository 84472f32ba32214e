//! Most bytes of a Codex log are in lines that only repeat others, and those are never parsed.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::record::Record;
use super::texts;

const ENVELOPE_BYTES: usize = 160;
const ITEM_ENVELOPE_BYTES: usize = 400;
const NOT_NEEDED: [&[u8]; 8] = [
    br#"event_msg","payload":{"type":"item_completed""#,
    br#"event_msg","payload":{"type":"exec_command_end""#,
    br#"event_msg","payload":{"type":"mcp_tool_call_end""#,
    br#"event_msg","payload":{"type":"thread_settings_applied""#,
    br#"event_msg","payload":{"type":"agent_"#,
    br#"response_item","payload":{"type":"reasoning""#,
    br#"response_item","payload":{"type":"additional_tools""#,
    br#"world_state""#,
];

/// Not needed once a log has shown that it has a record for each request.
const RUNNING_TOTAL: &[u8] = br#"event_msg","payload":{"type":"token_count""#;

/// Quotes inside a string are escaped, so no text can look like these.
static RECORD_START: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#"{"timestamp":""#));
static OUTPUT: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#"_call_output""#));
static TYPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#","type":""#));

/// `None` if the line is damaged.
pub fn parse(line: &[u8], mut each: impl FnMut(Record)) -> Option<()> {
    let mut lifted = is_output(line).then(|| texts::lift(line)).flatten();
    let quick = lifted.as_mut().and_then(|(emptied, texts)| Record::parse(emptied)?.with_output(texts));
    if let Some(record) = quick.or_else(|| Record::parse(line)) {
        each(record);
        return Some(());
    }
    // A writer that was killed leaves half a line, and the next one appends a whole record to it.
    let start = memmem::rfind(line, RECORD_START.needle()).filter(|&start| start > 0)?;
    each(Record::parse(&line[start..])?);
    None
}

pub fn looks_whole(line: &[u8]) -> bool {
    line.ends_with(b"}}") && RECORD_START.find(&line[1..]).is_none()
}

pub fn is_command_of_cell(line: &[u8]) -> bool {
    memmem::find(&line[..line.len().min(ITEM_ENVELOPE_BYTES)], br#""item":{"type":"CommandExecution""#).is_some()
}

fn is_output(line: &[u8]) -> bool {
    OUTPUT.find(&line[..line.len().min(ENVELOPE_BYTES)]).is_some()
}

/// Knows only the layout that Codex writes. A line laid out in any other way is parsed.
pub fn is_not_needed(line: &[u8], has_usage_records: bool) -> bool {
    let kind = TYPE.find(&line[..line.len().min(ENVELOPE_BYTES)]).map(|at| &line[at + TYPE.needle().len()..]);
    kind.is_some_and(|kind| {
        NOT_NEEDED.iter().any(|start| kind.starts_with(start)) || has_usage_records && kind.starts_with(RUNNING_TOTAL)
    })
}
