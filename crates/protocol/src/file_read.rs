//! Which parts of a file an output holds.

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One reading of a file, whole or in part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileRead {
    /// The file as the model wrote it.
    pub name: String,
    /// Absolute. It is text, so that a name that is not UTF-8 cannot make a log entry unwritable.
    pub path: String,
    /// The XXH3-64 hash of the file's text at that time.
    pub version: u64,
    pub total_bytes: u64,
    /// `None` if the file is too large to count them.
    pub total_lines: Option<u64>,
    /// Empty if nothing was printed, or if it cannot be told what was.
    pub spans: Vec<FileSpan>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileSpan {
    pub bytes: Range<u64>,
    /// Counted from 1. `None` if the span starts or ends inside a line.
    pub lines: Option<RangeInclusive<u64>>,
}

impl FileRead {
    pub fn is_whole(&self) -> bool {
        self.spans.iter().map(|span| span.bytes.end.saturating_sub(span.bytes.start)).sum::<u64>() >= self.total_bytes
    }
}

/// How a session looks at the files that it must see read to their end. It touches the workspace in no other way.
pub trait FileSource: Send + Sync {
    /// The text that `read_file` shows. `None` if the file is gone, hidden, binary or too large to hold.
    fn text(&self, path: &str) -> Option<Vec<u8>>;

    /// The file that `path` leads to from the working folder, if there is one.
    fn real_path(&self, path: &str) -> Option<PathBuf>;
}
