//! Whether pi cut a result. Its notice comes last, and counts only if the lines before it are those that it states.

use std::sync::LazyLock;

use regex::Regex;

use crate::Limit;
use crate::hole::{Hole, Loss, lines};
use crate::pattern::pattern;

static SHOWING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\[Showing lines ([0-9]{1,12})-([0-9]{1,12}) of ([0-9]{1,12})[^\]]*?(?:Full output: ([^\]]+))?\]$")
});
static LONG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\[(?:Line [0-9]+ is |Showing last .*line is )([0-9.]{1,12})(KB|MB)[^\]]*?(?:Full output: ([^\]]+))?\]$")
});
static MORE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\[|\.\.\. \()([0-9]{1,12}) more lines (?:in file|not shown)"));
static SEARCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[(?:[0-9]+ (?:matches|results|entries)|[0-9.]+KB) limit reached"));

/// What pi says after a result's text.
#[derive(Default)]
pub struct Notice<'a> {
    pub loss: Option<Loss>,
    pub saved_at: Option<&'a str>,
    /// Of the file that was read. pi counts the empty line after a final line break, and this does not.
    pub total_lines: Option<u64>,
    /// The file's lines after the model's own `limit`.
    pub more_lines: u64,
}

/// `total_bytes` is the size before the cut, if the log has it.
pub fn notice<'a>(tool: &str, text: &'a str, has_own_limit: bool, total_bytes: Option<u64>) -> Notice<'a> {
    let text =
        text.rsplit_once("\n\nCommand ").filter(|(_, status)| !status.contains('\n')).map_or(text, |(text, _)| text);
    let (body, last) = text.rsplit_once("\n\n").unwrap_or(("", text));
    let sized = |hole: Hole| {
        total_bytes.map_or(hole, |total| Hole {
            missing: total.saturating_sub(hole.head + hole.tail),
            measured: true,
            ..hole
        })
    };
    if let Some(found) = SHOWING.captures(last) {
        let [first, end, total] = [1, 2, 3].map(|group| found[group].parse::<u64>().unwrap_or(0));
        let shown = (end + 1).saturating_sub(first);
        if shown.abs_diff(lines(body.as_bytes())) > 1 {
            return Notice::default();
        }
        let is_read = tool == "read";
        let hole = if is_read {
            Hole::after(body, total.saturating_sub(first))
        } else {
            let start = Hole::after(body, total);
            Hole { tail: start.head, tail_lines: start.head_lines, head: 0, head_lines: 0, ..start }
        };
        let (saved_at, total_lines) =
            (found.get(4).map(|path| path.as_str()), is_read.then(|| total.saturating_sub(1)));
        return Notice { loss: Some(Loss::marked(sized(hole), Limit::PiOutput)), saved_at, total_lines, more_lines: 0 };
    }
    if let Some(found) = LONG_LINE.captures(last) {
        let bytes = found[1].parse::<f64>().unwrap_or(0.0) * if &found[2] == "KB" { 1024.0 } else { 1024.0 * 1024.0 };
        let hole = Hole {
            tail: body.len() as u64,
            missing: (bytes as u64).saturating_sub(body.len() as u64),
            ..Hole::default()
        };
        let saved_at = found.get(3).map(|path| path.as_str());
        return Notice { loss: Some(Loss::marked(sized(hole), Limit::PiOutput)), saved_at, ..Notice::default() };
    }
    let is_search_cut = matches!(tool, "grep" | "find" | "ls") && !has_own_limit && SEARCH.is_match(last);
    let more_lines = MORE.captures(last).filter(|_| has_own_limit).and_then(|found| found[1].parse::<u64>().ok());
    Notice {
        loss: is_search_cut.then(|| Loss::marked(Hole::between(body.as_bytes(), b""), Limit::SearchResults)),
        more_lines: more_lines.unwrap_or(0).saturating_sub(1),
        ..Notice::default()
    }
}
