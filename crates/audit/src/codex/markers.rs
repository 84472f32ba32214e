//! The marks that Codex leaves where it cuts. It does not escape them, so any output can hold text just like one.
//! A mark counts only where the sizes around it are those that a cut leaves.

use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;
use uncut_protocol::BYTES_PER_TOKEN;

use super::output::tokens;
use crate::hole::Hole;
use crate::pattern::pattern;

/// The two halves are equal, but for an odd budget and a character that would have been split.
const SLACK_BYTES: u64 = 4;
/// With no stated size to check, a shorter text could be balanced by chance.
const MIN_UNANNOUNCED_BYTES: u64 = 200;
const MAX_NESTED_CUTS: usize = 256;
/// Codex's own line about the 1 MiB limit is counted in one size and not in the other.
const CAPTURE_SLACK_BYTES: u64 = 64;
const LEGACY_BYTES: u64 = 10 << 10;
const LEGACY_HEAD_LINES: u64 = 128;
pub const WARNING: &str = "Warning: truncated output (original token count: ";

static LIKENESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"…[0-9]+ (?:tokens|chars) truncated…|Warning: truncated output \(|Total output lines: [0-9]",
        r"|\[\.\.\. (?:omitted [0-9]|output truncated|removed [0-9])|\[omitted [0-9]+ (?:text|audio)| bytes omitted \.\.\.",
        r"|\[Output truncated: |output truncated for persistence|Truncated tool output:|\[Code Mode session output",
    ))
});
static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"…([0-9]{1,12}) (tokens|chars) truncated…"));
/// Inside a JSON string a newline is two characters.
static PREFACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:Warning: truncated output \(original token count: ([0-9]{1,12})\)(?:\n|\\n))?",
        r"(?:Total output lines: ([0-9]{1,12})|\.\.\. ([0-9]{1,12}) bytes omitted \.\.\.)(?:\n\n|\\n\\n)",
    ))
});
static LEGACY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\n\[\.\.\. (?:omitted [0-9]+ of ([0-9]{1,12}) lines|output truncated to fit [0-9]+ bytes",
        r"|removed ([0-9]{1,12}) bytes to fit [0-9]+ byte limit) \.\.\.\]\n\n?",
    ))
});

/// The lines that Codex puts before a text that it has cut.
#[derive(Default)]
struct Preface {
    bytes: usize,
    tokens: Option<u64>,
    lines: Option<u64>,
    uncaptured: Option<u64>,
}

impl Preface {
    fn of(text: &str) -> Self {
        let Some(found) = PREFACE.captures(text) else { return Self::default() };
        let number = |group| found.get(group)?.as_str().parse().ok();
        Self { bytes: found[0].len(), tokens: number(1), lines: number(2), uncaptured: number(3) }
    }

    /// Completes `hole` from its marker, unless the sizes do not add up.
    fn measure(&self, hole: Hole, marker: &regex::Captures) -> Option<Hole> {
        let (removed, in_tokens) = (marker[1].parse::<u64>().ok()?, &marker[2] == "tokens");
        let (kept, uncaptured) = (hole.head + hole.tail, self.uncaptured.unwrap_or(0));
        let reported = uncaptured + if in_tokens { removed * BYTES_PER_TOKEN } else { removed };
        let missing = self.tokens.map_or(reported, |tokens| (tokens * BYTES_PER_TOKEN).saturating_sub(kept));
        let slack = if uncaptured > 0 { CAPTURE_SLACK_BYTES } else { 3 * SLACK_BYTES };
        // A character is one to four bytes.
        let most = if in_tokens { reported } else { reported + 3 * removed };
        (reported.saturating_sub(slack)..=most + slack).contains(&missing).then_some(Hole {
            missing: missing.max(1),
            total_lines: self.lines,
            tokens_reported: if in_tokens { removed } else { 0 },
            chars_reported: if in_tokens { 0 } else { removed },
            uncaptured,
            measured: true,
            ..hole
        })
    }
}

pub fn looks_marked(text: &str) -> bool {
    LIKENESS.is_match(text)
}

/// The cut of `text` as a whole. `original_tokens` is what the header says.
pub fn outer(text: &str, original_tokens: Option<u64>) -> Option<Hole> {
    let preface = Preface::of(text);
    let agrees = original_tokens.is_some() && preface.tokens == original_tokens;
    if !agrees && original_tokens.is_some_and(|original| preface.tokens.is_some() || original == tokens(text.len())) {
        return None;
    }
    let body = &text[preface.bytes..];
    let marked = MARKER.captures_iter(body).find_map(|marker| {
        let place = marker.get(0)?;
        let (head, tail) = (&body.as_bytes()[..place.start()], &body.as_bytes()[place.end()..]);
        let is_announced = preface.bytes > 0 || original_tokens.is_some();
        let is_balanced = head.len().abs_diff(tail.len()) as u64 <= SLACK_BYTES;
        let is_cut = is_balanced && (is_announced || (head.len() + tail.len()) as u64 >= MIN_UNANNOUNCED_BYTES);
        preface.measure(is_cut.then(|| Hole::between(head, tail))?, &marker)
    });
    marked.or_else(|| {
        let (uncaptured, (head, tail)) =
            (preface.uncaptured.filter(|_| agrees)?, body.as_bytes().split_at(body.len() / 2));
        Some(Hole { missing: uncaptured, uncaptured, measured: true, ..Hole::between(head, tail) })
    })
}

/// The cuts of results that a cell printed, as they are or as JSON. Where each ends is not marked.
pub fn nested(text: &str) -> Vec<Hole> {
    let cut_at = |start: usize| {
        let preface = Preface::of(&text[start..]);
        let body = &text[start + preface.bytes..];
        let is_json = text[..start + preface.bytes].ends_with("\\n");
        // An escape is at most six bytes, and the head at most half of the text.
        let reach = usize::try_from(preface.tokens? * BYTES_PER_TOKEN * 3).ok()?.saturating_add(64);
        MARKER.captures_iter(&body[..body.floor_char_boundary(reach)]).take(MAX_NESTED_CUTS).find_map(|marker| {
            let head = &body[..marker.get(0)?.start()];
            let decoded =
                if is_json { Some(serde_json::from_str::<String>(&format!("\"{head}\"")).ok()?) } else { None };
            let head = decoded.as_deref().unwrap_or(head).as_bytes();
            preface.measure(Hole::between(head, head), &marker)
        })
    };
    memmem::find_iter(text.as_bytes(), WARNING).take(MAX_NESTED_CUTS).filter_map(cut_at).collect()
}

/// The cut that releases up to 0.57 made after 128 lines or 5 KiB. They do not log the size in bytes.
pub fn legacy(text: &str, header_lines: Option<u64>) -> Option<Hole> {
    let preface = Preface::of(text);
    let body = &text[preface.bytes..];
    LEGACY.captures_iter(body).take(MAX_NESTED_CUTS).find_map(|marker| {
        let place = marker.get(0)?;
        let hole = Hole::between(&body.as_bytes()[..place.start()], &body.as_bytes()[place.end()..]);
        let number = |group| marker.get(group)?.as_str().parse::<u64>().ok();
        let stated = preface.lines.or(header_lines);
        let is_half = hole.head_lines.abs_diff(LEGACY_HEAD_LINES) <= 1 || hole.head.abs_diff(LEGACY_BYTES / 2) <= 128;
        let is_announced = stated.is_some() && number(1).is_none_or(|total| Some(total) == stated);
        if !(is_announced || is_half && place.as_str().ends_with("\n\n")) {
            return None;
        }
        let (kept, kept_lines, total_lines) =
            (hole.head + hole.tail, hole.head_lines + hole.tail_lines, number(1).or(stated));
        let by_lines = total_lines.unwrap_or(0).saturating_sub(kept_lines).saturating_mul(kept) / kept_lines.max(1);
        let estimate = if kept_lines > 1 { by_lines } else { LEGACY_BYTES.saturating_sub(kept) };
        Some(Hole { missing: number(2).unwrap_or(estimate).max(1), total_lines, ..hole })
    })
}
