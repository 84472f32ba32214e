//! An output that reached the model incomplete.

use jiff::Timestamp;
use serde::Serialize;
use uncut_protocol::BYTES_PER_TOKEN;
use uncut_session::Ranges;

/// One for each such output, however many limits it met.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Cut {
    pub call_id: String,
    pub at: Option<Timestamp>,
    pub tool: String,
    /// The command, or the start of the script or arguments.
    pub command: Option<String>,
    /// The file that was being printed, if it was just one.
    pub file: Option<String>,
    /// The model set out to read this (a file, a diff, an MCP result), as opposed to a build's log.
    pub document: bool,
    /// The limit that removed the most.
    pub limit: Limit,
    pub limit_tokens: Option<u64>,
    /// Whether the logged text shows the cut.
    pub marked: bool,
    /// The size of the whole output. Estimated where the log gives only tokens or lines.
    pub bytes: u64,
    /// The byte ranges that the model got at first.
    pub seen: Ranges,
    /// Further byte ranges that it read afterwards.
    pub seen_later: Ranges,
    pub rest: Rest,
}

impl Cut {
    /// What was missing at first.
    pub fn tokens_cut(&self) -> u64 {
        self.bytes.saturating_sub(self.seen.bytes()).div_ceil(BYTES_PER_TOKEN)
    }

    /// What the model never saw.
    pub fn tokens_unread(&self) -> u64 {
        self.bytes.saturating_sub(self.seen.with(&self.seen_later).bytes()).div_ceil(BYTES_PER_TOKEN)
    }

    /// A document with a part that the model never saw.
    pub fn is_unread_document(&self) -> bool {
        self.document && self.rest != Rest::Read
    }

    /// The file, or else the command, or else the tool.
    pub fn source(&self) -> &str {
        self.file.as_deref().or(self.command.as_deref()).unwrap_or(&self.tool)
    }
}

/// What became of the missing part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    Read,
    PartlyRead,
    Unread,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// Codex's `tool_output_token_limit`, or the model's default for it.
    ToolOutput,
    /// The same in bytes, for a model that Codex does not know.
    UnknownModel,
    /// The `max_output_tokens` that the model put in a call.
    Call,
    /// The 10,000 tokens of a command with no `max_output_tokens`, where the setting allows more.
    CallDefault,
    /// The 10,000 tokens of a cell with no pragma.
    CellDefault,
    /// The `max_output_tokens` of a cell's pragma.
    Pragma,
    /// The `max_output_tokens` of a call that a cell made.
    NestedCall,
    /// 1.2 times the tool output limit, as an output enters the history. It leaves no marker in the log.
    History,
    /// Codex keeps at most 1 MiB of a command's output.
    Capture,
    /// The fixed 256 lines or 10 KiB of older releases of Codex.
    Legacy,
    /// Claude Code's `Read` stopped at its limit of tokens, or in older releases of lines.
    ReadCap,
    /// Claude Code's `Read` showed nothing, since the file or the range is too large.
    ReadRefused,
    /// Claude Code saved a long output to a file, and showed its first 2 KB.
    Preview,
    /// Claude Code keeps 5,000 characters from each end of a failed command's output.
    FailedCommand,
    /// Older releases of Claude Code dropped the end of a long output.
    OutputLength,
    /// A search stopped at its default number of results. The size of the rest is not known.
    SearchResults,
    /// pi keeps 2,000 lines or 50 KB.
    PiOutput,
    /// uncut's gate. The rest is stored, and the model is told how to read it.
    Gate,
}

impl Limit {
    pub fn describe(self) -> &'static str {
        match self {
            Self::ToolOutput => "tool_output_token_limit",
            Self::UnknownModel => "the byte limit for unknown models",
            Self::Call => "the call's own max_output_tokens",
            Self::CallDefault => "a call with no max_output_tokens",
            Self::CellDefault => "a cell with no @exec pragma",
            Self::Pragma => "the cell's own @exec pragma",
            Self::NestedCall => "max_output_tokens inside a cell",
            Self::History => "the history limit (no marker in the log)",
            Self::Capture => "the 1 MiB capture limit",
            Self::Legacy => "the fixed limit of older Codex releases",
            Self::ReadCap => "Claude Code's limit on a read",
            Self::ReadRefused => "a read that Claude Code refused",
            Self::Preview => "Claude Code's 2 KB preview",
            Self::FailedCommand => "Claude Code's limit on a failed command",
            Self::OutputLength => "the limit of older Claude Code releases",
            Self::SearchResults => "a search's limit on results",
            Self::PiOutput => "pi's 2,000 lines or 50 KB",
            Self::Gate => "uncut's limit (the rest is kept)",
        }
    }
}
