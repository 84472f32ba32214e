//! What the model has read of each file, and the copies of the files that it must read to their end.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};
use uncut_protocol::{FileRead, OutputId};

use crate::Ranges;

const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FileAccount {
    /// Of the text that was read last.
    pub version: u64,
    /// The bytes of that text that the model has seen.
    pub seen: Ranges,
    /// It has seen all of this or an earlier version.
    pub was_read_whole: bool,
    /// The output that holds the file, with its version. That output's account says what is still unread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<(OutputId, u64)>,
}

impl FileAccount {
    pub(super) fn add(&mut self, read: &FileRead) {
        if self.version != read.version {
            (self.version, self.seen) = (read.version, Ranges::default());
        }
        self.seen = self.seen.with(&read.spans.iter().map(|span| span.bytes.clone()).collect());
        self.was_read_whole |= self.seen.bytes() >= read.total_bytes;
    }
}

/// A file that must be read to its end was stored as an output, so that its unread parts can be paged like any other's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileCopy {
    pub name: String,
    pub path: String,
    pub version: u64,
    pub size: u64,
}

/// What is unread of `new`, given that `owed` was unread of `old`. Lines that changed are unread if they touch unread
/// ones, unless the model may have written them.
pub(crate) fn owed_after_change(old: &[u8], owed: &Ranges, new: &[u8], is_models_change: bool) -> Ranges {
    let ((old_lines, old_starts), (new_lines, new_starts)) = (lines_and_starts(old), lines_and_starts(new));
    let deadline = Some(Instant::now() + MAX_DIFF_TIME);
    let mut left = Vec::new();
    for change in similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline) {
        let (tag, from, to) = change.as_tag_tuple();
        let at = |starts: &[u64], line: usize| starts.get(line).or(starts.last()).copied().unwrap_or(0);
        let from = at(&old_starts, from.start)..at(&old_starts, from.end);
        let to = at(&new_starts, to.start)..at(&new_starts, to.end);
        if tag == DiffTag::Equal {
            let kept = owed.within(&from.clone().into());
            left.extend(kept.iter().map(|part| part.start - from.start + to.start..part.end - from.start + to.start));
        } else if !is_models_change {
            let touched = if from.is_empty() { from.start.saturating_sub(1)..from.end + 1 } else { from };
            if !owed.within(&touched.into()).is_empty() {
                left.push(to);
            }
        }
    }
    left.into_iter().collect()
}

/// The offsets end with the text's length.
fn lines_and_starts(text: &[u8]) -> (Vec<&[u8]>, Vec<u64>) {
    let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let (mut starts, mut end) = (vec![0], 0);
    for line in &lines {
        end += line.len() as u64;
        starts.push(end);
    }
    (lines, starts)
}
