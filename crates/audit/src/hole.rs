//! The part that is missing from a cut output.

use uncut_protocol::BYTES_PER_TOKEN;

use crate::Limit;

/// No limit is known to be greater, and sums of sizes stay far from overflow.
pub const MAX_BYTES: u64 = 1 << 48;

/// A text with its middle removed. Sizes are in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hole {
    pub head: u64,
    pub missing: u64,
    pub tail: u64,
    pub head_lines: u64,
    pub tail_lines: u64,
    pub total_lines: Option<u64>,
    pub tokens_reported: u64,
    pub chars_reported: u64,
    /// The part of `missing` that was never captured.
    pub uncaptured: u64,
    /// False if `missing` is an estimate.
    pub measured: bool,
}

impl Hole {
    pub fn between(head: &[u8], tail: &[u8]) -> Self {
        let (head_lines, tail_lines) = (newlines(head), lines(tail));
        Self { head: head.len() as u64, tail: tail.len() as u64, head_lines, tail_lines, ..Self::default() }
    }

    /// For a text of which only `head` was kept. Its other lines are taken to be as long.
    pub fn after(head: &str, total_lines: u64) -> Self {
        let (bytes, kept) = (head.len() as u64, lines(head.as_bytes()));
        let missing = total_lines.saturating_sub(kept).saturating_mul(bytes) / kept.max(1);
        Self { head: bytes, head_lines: kept, missing, total_lines: Some(total_lines), ..Self::default() }
    }

    pub fn kept_tokens(&self) -> u64 {
        (self.head + self.tail).div_ceil(BYTES_PER_TOKEN)
    }

    /// Whether a budget of this many tokens keeps as much as was kept.
    pub fn fits(&self, budget: u64) -> bool {
        self.kept_tokens().abs_diff(budget) <= 2
    }
}

/// All that an output lost, as one hole.
#[derive(Clone, Copy)]
pub struct Loss {
    pub hole: Hole,
    pub limit: Limit,
    pub limit_tokens: Option<u64>,
    pub marked: bool,
}

impl Loss {
    pub fn marked(hole: Hole, limit: Limit) -> Self {
        Self {
            hole: Hole { missing: hole.missing.clamp(1, MAX_BYTES), ..hole },
            limit,
            limit_tokens: None,
            marked: true,
        }
    }
}

pub fn newlines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

pub fn lines(text: &[u8]) -> u64 {
    newlines(text) + u64::from(text.last().is_some_and(|&last| last != b'\n'))
}
