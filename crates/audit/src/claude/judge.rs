//! Whether Claude Code cut a result. Any output can hold text like its marks, so a mark counts only in its own place.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use uncut_protocol::BYTES_PER_TOKEN;

use super::record::{Detail, FileDetail};
use crate::Limit;
use crate::hole::{Hole, Loss, lines};
use crate::pattern::pattern;
use crate::tool_output::END;

/// Older releases stopped there without a word.
const OLD_READ_LINES: u64 = 2000;
const FAILED_HALF_CHARS: usize = 5000;
const FAILED_SLACK_CHARS: usize = 100;
/// Half of the lowest limit on an older release's output.
const MIN_OLD_CUT_BYTES: usize = 10_000;
const PREVIEW_START: &str = "<persisted-output>\n";

static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:<system-reminder>\s*)?\[Truncated: PARTIAL view.*?showing lines ([0-9]{1,12})-([0-9]{1,12}) of ([0-9]{1,12}) total",
    )
});
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:<tool_use_error>)?File content \(([0-9.]{1,12}) ?(tokens|KB|MB|GB)\) exceeds maximum")
});
static PREVIEW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^<persisted-output>\nOutput too large \(([0-9.]{1,12})(KB|MB|GB)\)\. Full output saved to: ([^\n]+)\n\nPreview \([^\n]*\n",
    )
});
static MIDDLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\n\n\.\.\. \[([0-9]{1,12}) characters truncated\] \.\.\.\n\n"));
static OLD_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n\n\.\.\. \[([0-9]{1,12}) lines truncated\] \.\.\.\s*$"));
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ *([0-9]{1,12})[\t→]"));

pub struct Read {
    /// Those that the model asked for, from zero.
    pub lines: Range<u64>,
    pub total_lines: Option<u64>,
    pub loss: Option<Loss>,
}

/// `banner` is a notice that came after the result.
pub fn read(arguments: &Value, text: &str, failed: bool, detail: Option<FileDetail>, banner: Option<&str>) -> Read {
    let start = arguments["offset"].as_u64().unwrap_or(1).saturating_sub(1);
    let end = arguments["limit"].as_u64().map_or(END, |limit| start.saturating_add(limit));
    if failed {
        let refusal = REFUSAL.captures(text).map(|found| Hole {
            missing: size(&found[1], &found[2]),
            measured: true,
            ..Hole::default()
        });
        return Read {
            lines: start..end,
            total_lines: None,
            loss: refusal.map(|hole| Loss::marked(hole, Limit::ReadRefused)),
        };
    }
    let announced = BANNER.captures(banner.unwrap_or(text)).and_then(|found| {
        let [first, last, total_lines] = [1, 2, 3].map(|group| found[group].parse::<u64>().unwrap_or(0));
        Some(FileDetail {
            start_line: first,
            num_lines: (last + 1).checked_sub(first)?,
            total_lines,
            truncated_by_token_cap: true,
        })
    });
    let Some(file) = announced.or(detail).filter(|file| file.total_lines > 0) else {
        // Only the numbers of the lines show whether the file ended.
        let last = text.lines().rev().find_map(|line| NUMBERED.captures(line)?[1].parse::<u64>().ok());
        return Read {
            lines: start..if last.is_some_and(|last| last >= end) { end } else { END },
            total_lines: None,
            loss: None,
        };
    };
    let (total, shown_end) = (file.total_lines - 1, file.start_line.saturating_sub(1).saturating_add(file.num_lines));
    let is_silent = end == END && file.num_lines == OLD_READ_LINES;
    let is_cut = (file.truncated_by_token_cap || is_silent) && shown_end < end.min(total);
    let loss = is_cut.then(|| {
        let asked_lines = end.min(total).saturating_sub(start);
        let hole = Hole { head_lines: file.num_lines, ..Hole::after(text, asked_lines) };
        Loss { marked: file.truncated_by_token_cap, ..Loss::marked(hole, Limit::ReadCap) }
    });
    Read { lines: start..if end >= total { END } else { end }, total_lines: Some(total), loss }
}

/// For any other tool. Also gives the file that has the whole output.
pub fn other<'a>(
    tool: &str,
    arguments: &Value,
    text: &'a str,
    failed: bool,
    detail: &Detail,
) -> Option<(Loss, Option<&'a str>)> {
    let printed_the_mark = detail.stdout.as_ref().is_some_and(|stdout| stdout.starts_with(PREVIEW_START));
    if let Some(found) = PREVIEW.captures(text).filter(|_| !printed_the_mark) {
        let preview = text[found[0].len()..].trim_end_matches("\n...\n</persisted-output>");
        let (whole, kept) = (
            detail.persisted_output_size.unwrap_or_else(|| size(&found[1], &found[2])),
            Hole::between(preview.as_bytes(), b""),
        );
        let hole = Hole { missing: whole.saturating_sub(kept.head), measured: true, ..kept };
        return Some((Loss::marked(hole, Limit::Preview), found.get(3).map(|path| path.as_str())));
    }
    let loss = match tool {
        "Bash" if failed && let Some(hole) = middle(text) => Loss::marked(hole, Limit::FailedCommand),
        "Bash" | "Grep"
            if text.len() > MIN_OLD_CUT_BYTES
                && let Some(found) = OLD_END.captures(end_of(text)) =>
        {
            let head = &text[..text.len() - found[0].len()];
            Loss::marked(Hole::after(head, lines(head.as_bytes()) + found[1].parse().unwrap_or(0)), Limit::OutputLength)
        }
        "Grep" | "Glob" if arguments["head_limit"].is_null() && has_more_results(text) => {
            Loss::marked(Hole::between(text.as_bytes(), b""), Limit::SearchResults)
        }
        _ => return None,
    };
    Some((loss, None))
}

fn middle(text: &str) -> Option<Hole> {
    let is_half = |half: &str| half.encode_utf16().count().abs_diff(FAILED_HALF_CHARS) <= FAILED_SLACK_CHARS;
    MIDDLE.captures_iter(text).take(16).find_map(|found| {
        let place = found.get(0)?;
        let (head, tail) = (&text[..place.start()], &text[place.end()..]);
        (is_half(head) && is_half(tail))
            .then_some(Hole { missing: found[1].parse().ok()?, ..Hole::between(head.as_bytes(), tail.as_bytes()) })
    })
}

fn has_more_results(text: &str) -> bool {
    let last = text.trim_end().lines().next_back().unwrap_or_default();
    last.starts_with("[Showing results with pagination = limit: ") || last.starts_with("(Results are truncated.")
}

fn end_of(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(100))..]
}

fn size(number: &str, unit: &str) -> u64 {
    let unit = match unit {
        "KB" => 1 << 10,
        "MB" => 1 << 20,
        "GB" => 1 << 30,
        _ => BYTES_PER_TOKEN,
    };
    (number.parse::<f64>().unwrap_or(0.0) * unit as f64) as u64
}
