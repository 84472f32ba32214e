//! The `read_output` tool: any part of any stored output.

use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{CallKind, CallSummary, OutputId, READ_OUTPUT, ToolError, ToolSpec, text_argument};

use super::gated::Gated;
use super::page::page_again;
use super::search::search;
use crate::Store;

pub fn read_output_spec() -> ToolSpec {
    ToolSpec {
        name: READ_OUTPUT.into(),
        description: "Reads or searches the stored, complete output of an earlier call. \
                      A result that was too long names its id and the call to make."
            .into(),
        parameters: json!({
            "type": "object",
            "properties": {
                "id": { "type": "string", "description": "Such as o7." },
                "from_line": { "type": "integer" },
                "to_line": { "type": "integer" },
                "from_byte": { "type": "integer", "description": "To go on inside a very long line." },
                "pattern": { "type": "string", "description": "A regular expression. Shows only matching lines." },
            },
            "required": ["id"],
        }),
        freeform: None,
    }
}

pub fn describe_read_output(arguments: &Value) -> CallSummary {
    let id = text_argument(arguments, &["id"]);
    match text_argument(arguments, &["pattern"]) {
        "" => CallSummary::new(CallKind::Read, "Read on in", id),
        pattern => CallSummary::new(CallKind::Search, "Search", &format!("{id} for {pattern}")),
    }
}

#[derive(Deserialize)]
pub(crate) struct Reread {
    id: String,
    from_line: Option<u64>,
    to_line: Option<u64>,
    from_byte: Option<u64>,
    pattern: Option<String>,
}

impl Reread {
    pub fn run(
        self,
        store: &Store,
        last: OutputId,
        limit: u64,
        first_line: impl Fn(OutputId) -> Option<u64>,
    ) -> Result<Gated, ToolError> {
        let known = self.id.trim().parse().ok().filter(|id| (OutputId(1)..=last).contains(id));
        let id = known.ok_or_else(|| {
            ToolError(format!("There is no output {:?}. Use the id that a result named, from o1 to {last}.", self.id))
        })?;
        let stored = store.open(id)?;
        // Some models fill in every parameter, with zero or "" for the ones they do not mean.
        let to_line = self.to_line.filter(|&line| line > 0);
        let start = match self.from_byte.filter(|&byte| byte > 0) {
            Some(byte) => stored.floor_char_boundary(byte.min(stored.len))?,
            None => stored.start_of_line(self.from_line.unwrap_or(1))?,
        };
        let end = to_line.map_or(Ok(stored.len), |line| stored.start_of_line(line.saturating_add(1)))?;
        if start >= end {
            let (lines, bytes) = (stored.line_count()?, stored.len);
            return Err(ToolError(format!("That range is empty: {id} has {lines} lines and {bytes} bytes.")));
        }
        match self.pattern.filter(|pattern| !pattern.is_empty()) {
            Some(pattern) => search(&stored, start..end, &pattern, to_line, limit),
            None => Ok(page_again(&stored, start..end, to_line, first_line(id), limit)?),
        }
    }
}
