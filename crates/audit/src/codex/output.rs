//! A tool's output, taken apart into Codex's header and what the tool printed.

use std::borrow::Cow;

use serde::Deserialize;
use uncut_protocol::BYTES_PER_TOKEN;

const MAX_HEADER_LINES: usize = 8;
const HEADER_STARTS: [&str; 5] = ["Chunk ID: ", "Exit code: ", "Wall time", "Script ", "Command: "];
const FAILURES: [&str; 10] = [
    "Script failed",
    "patch rejected",
    "apply_patch verification failed",
    "unsupported call",
    "unsupported custom tool call",
    "failed to parse function arguments",
    "failed in sandbox",
    "exec_command failed",
    "write_stdin failed",
    "tool call error",
];

#[derive(Default)]
pub struct Printed {
    parts: Vec<String>,
    header_bytes: usize,
    /// The size of each text part as it was logged.
    pub logged_tokens: Vec<u64>,
    /// What the header says of the size before any cut.
    pub original_tokens: Option<u64>,
    pub original_lines: Option<u64>,
    pub failed: bool,
    /// The process or cell that goes on.
    pub running: Option<String>,
}

/// How the `shell` tool answers.
#[derive(Deserialize)]
struct Wrapped {
    output: String,
    metadata: Ending,
}

#[derive(Deserialize)]
struct Ending {
    exit_code: i64,
}

impl Printed {
    pub fn new(parts: Vec<String>) -> Self {
        let mut printed =
            Self { logged_tokens: parts.iter().map(|part| tokens(part.len())).collect(), ..Self::default() };
        let first = parts.first().map_or("", String::as_str);
        if first.starts_with(r#"{"output":"#)
            && let Ok(Wrapped { output, metadata }) = serde_json::from_str(first)
        {
            return Self { parts: vec![output], failed: metadata.exit_code != 0, ..printed };
        }
        printed.failed = FAILURES.iter().any(|start| first.starts_with(start));
        if HEADER_STARTS.iter().any(|start| first.starts_with(start)) {
            let lines = || first.split_inclusive('\n').take(MAX_HEADER_LINES);
            let count = lines().position(|line| line.trim_end() == "Output:").map_or(0, |last| last + 1);
            for line in lines().take(count) {
                printed.read_header_line(line);
            }
        }
        Self { parts, ..printed }
    }

    fn read_header_line(&mut self, line: &str) {
        self.header_bytes += line.len();
        let Some((label, value)) = line.trim_end().rsplit_once(' ') else { return };
        match label {
            "Original token count:" => self.original_tokens = value.parse().ok(),
            "Total output lines:" => self.original_lines = value.parse().ok(),
            "Exit code:" | "Process exited with code" => self.failed |= value != "0",
            "Process running with session ID" => self.running = Some(format!("process {value}")),
            "Script running with cell ID" => self.running = Some(format!("cell {value}")),
            _ => {}
        }
    }

    /// The parts without the header.
    pub fn bodies(&self) -> impl Iterator<Item = &str> {
        self.sized_parts().map(|(body, _)| body).filter(|body| !body.is_empty())
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self.bodies().collect::<Vec<_>>()[..] {
            [only] => only.into(),
            ref several => several.join("\n").into(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.bodies().map(str::len).sum()
    }

    /// Each part without the header, and its logged size with it.
    pub fn sized_parts(&self) -> impl Iterator<Item = (&str, u64)> {
        let starts = std::iter::once(self.header_bytes).chain(std::iter::repeat(0));
        self.parts.iter().zip(starts).map(|(part, start)| &part[start..]).zip(self.logged_tokens.iter().copied())
    }
}

pub fn tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(BYTES_PER_TOKEN)
}
