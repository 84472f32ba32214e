//! The lines that a search prints, within the range that the model asked for.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use uncut_protocol::Capture;

const BUFFER_BYTES: usize = 64 << 10;
const MAX_NAMED_FAILURES: usize = 5;

#[derive(Deserialize)]
pub(super) struct Wanted {
    /// How many lines to pass over.
    offset: Option<u64>,
    limit: Option<u64>,
}

pub(super) struct Results {
    output: Arc<dyn Capture>,
    buffer: Vec<u8>,
    /// Counted from 0.
    wanted: Range<u64>,
    total: u64,
    failures: Vec<String>,
}

impl Results {
    pub fn new(output: Arc<dyn Capture>, Wanted { offset, limit }: Wanted) -> Self {
        let start = offset.unwrap_or(0);
        let end = limit.filter(|limit| *limit > 0).map_or(u64::MAX, |limit| start.saturating_add(limit));
        Self { output, buffer: Vec::new(), wanted: start..end, total: 0, failures: Vec::new() }
    }

    /// Adds one line: `path`, then each of `parts`.
    pub fn push(&mut self, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        if self.wanted.contains(&self.total) {
            self.buffer.extend_from_slice(path.as_os_str().as_encoded_bytes());
            for part in parts {
                self.buffer.extend_from_slice(part);
            }
            self.buffer.push(b'\n');
        }
        self.total += 1;
        if self.buffer.len() >= BUFFER_BYTES {
            self.output.append(&std::mem::take(&mut self.buffer))?;
        }
        Ok(())
    }

    pub fn note_failure(&mut self, failure: impl Display) {
        self.failures.push(failure.to_string());
    }

    /// Ends the output with what was left out of it, or with `if_empty` if nothing was found.
    pub fn finish(mut self, if_empty: &str) -> io::Result<()> {
        let (total, Range { start, end }) = (self.total, self.wanted);
        let mut notes = Vec::new();
        if total == 0 {
            notes.push(if_empty.to_owned());
        } else if start >= total {
            notes.push(format!("The offset is {start}, but there are only {total} results."));
        } else if start > 0 || end < total {
            notes.push(format!("Results {}-{} of {total} are shown, as asked.", start + 1, end.min(total)));
        }
        if !self.failures.is_empty() {
            let (count, named) = (self.failures.len(), self.failures.len().min(MAX_NAMED_FAILURES));
            let more = if named < count { format!("; and {} more", count - named) } else { String::new() };
            notes.push(format!("Not read to the end: {}{more}.", self.failures[..named].join("; ")));
        }
        for note in notes {
            self.buffer.extend_from_slice(format!("[{note}]\n").as_bytes());
        }
        self.output.append(&self.buffer)
    }
}
