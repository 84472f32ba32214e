//! The lines of an output that match a pattern.

use std::io::{self, BufRead, Read};
use std::ops::{ControlFlow, Range};

use regex::bytes::{Regex, RegexBuilder};
use serde_json::json;
use uncut_protocol::{READ_OUTPUT, ToolError};

use super::gated::Gated;
use super::notice::position;
use crate::Showing;
use crate::store::Stored;

/// A longer line is searched in pieces of this size, so a match across two pieces is missed.
const MAX_LINE_BYTES: u64 = 8 << 20;
/// A longer line is shown as an excerpt around each match.
const MAX_EXCERPT_BYTES: usize = 1000;
const MAX_PATTERN_BYTES: usize = 2000;

pub(super) fn search(
    stored: &Stored,
    span: Range<u64>,
    pattern: &str,
    to_line: Option<u64>,
    limit: u64,
) -> Result<Gated, ToolError> {
    let (id, regex) = (stored.id, compile(pattern)?);
    let (mut body, mut shown) = (String::new(), Vec::new());
    let budget = (limit as usize).saturating_sub(pattern.len() + 300);
    let stopped_at = each_match(stored, span, &regex, |hit| {
        if !body.is_empty() && body.len() + hit.text.len() > budget {
            return ControlFlow::Break(hit.range.start);
        }
        body.push_str(&hit.text);
        shown.push(hit.range);
        ControlFlow::Continue(())
    })?;
    let text = match stopped_at {
        Some(offset) => {
            let (key, value) = position(stored, offset)?;
            let mut next = json!({ "id": id.to_string(), "pattern": pattern, key: value });
            if let Some(line) = to_line {
                next["to_line"] = line.into();
            }
            let last = format!("[INCOMPLETE: {} matches shown. Next: {READ_OUTPUT} {next}]", shown.len());
            format!("[INCOMPLETE: these are only the first matches in {id}.]\n{body}{last}")
        }
        None => format!("[{id}: {} matches, in an output of {} lines]\n{body}", shown.len(), stored.line_count()?),
    };
    Ok(Gated { text, showing: Showing { shown: shown.into_iter().collect(), ..Showing::new(id, 0..0) } })
}

pub(crate) fn compile(pattern: &str) -> Result<Regex, ToolError> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(ToolError(format!("The pattern is longer than {MAX_PATTERN_BYTES} bytes. Use a shorter one.")));
    }
    RegexBuilder::new(pattern)
        .case_insensitive(!pattern.chars().any(char::is_uppercase))
        .build()
        .map_err(|error| ToolError(format!("{error}\nCorrect the pattern. A backslash makes a symbol literal.")))
}

pub(crate) struct Hit {
    pub range: Range<u64>,
    /// A whole line, numbered.
    pub text: String,
}

/// Calls `visit` for each matching line, or each match in a long line, until it breaks.
pub(crate) fn each_match<T>(
    stored: &Stored,
    span: Range<u64>,
    regex: &Regex,
    mut visit: impl FnMut(Hit) -> ControlFlow<T>,
) -> io::Result<Option<T>> {
    let (mut number, mut offset) = (stored.line_at(span.start)?, span.start);
    let (mut reader, mut line) = (stored.reader(span)?, Vec::new());
    loop {
        line.clear();
        if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        for hit in hits_in_line(&line, number, offset, regex) {
            if let ControlFlow::Break(value) = visit(hit) {
                return Ok(Some(value));
            }
        }
        number += u64::from(line.ends_with(b"\n"));
        offset += line.len() as u64;
    }
}

/// The hits in line `number`, which starts at `offset`.
pub(crate) fn hits_in_line(line: &[u8], number: u64, offset: u64, regex: &Regex) -> impl Iterator<Item = Hit> {
    let content = line.strip_suffix(b"\n").unwrap_or(line);
    let content = content.strip_suffix(b"\r").unwrap_or(content);
    let mut from = Some(0);
    std::iter::from_fn(move || {
        let searched = from.take()?;
        if content.len() <= MAX_EXCERPT_BYTES {
            // The model saw a log without its colours, and will search for it that way.
            let plain =
                if content.contains(&0x1b) { &anstream::adapter::strip_bytes(content).into_vec() } else { content };
            let text = regex.is_match(plain).then(|| format!("{number}: {}\n", String::from_utf8_lossy(plain)))?;
            return Some(Hit { range: offset..offset + line.len() as u64, text });
        }
        let found = regex.find_at(content, searched)?;
        let start = char_start(content, found.start().saturating_sub(MAX_EXCERPT_BYTES / 4).max(searched));
        let end = char_start(content, (start + MAX_EXCERPT_BYTES).min(content.len()));
        // A match that the excerpt's end cuts must be found again.
        from = (end < content.len()).then_some((end - MAX_EXCERPT_BYTES / 8).max(found.end().min(end)));
        let range = offset + start as u64..offset + end as u64;
        let excerpt = String::from_utf8_lossy(&content[start..end]);
        Some(Hit { text: format!("{number} (bytes {}-{}): {excerpt}\n", range.start, range.end), range })
    })
}

fn char_start(bytes: &[u8], at: usize) -> usize {
    (at.saturating_sub(3)..=at).rev().find(|&i| bytes.get(i).is_none_or(|byte| byte & 0xC0 != 0x80)).unwrap_or(at)
}
