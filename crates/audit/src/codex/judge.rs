//! Whether an output was cut, by how much, and by which of Codex's limits.

use std::borrow::Cow;

use uncut_protocol::BYTES_PER_TOKEN;

use super::call::Call;
use super::markers;
use super::output::{Printed, tokens};
use crate::hole::{Hole, Loss, MAX_BYTES, lines};
use crate::{Counts, Limit};

/// For a command, a cell, and the tool output limit of a model that Codex knows.
pub const DEFAULT_TOKENS: u64 = 10_000;

pub struct Verdict {
    pub counts: Counts,
    /// The size before any cut.
    pub tokens: Option<u64>,
    pub loss: Option<Loss>,
}

/// The `tool_output_token_limit` behind a history limit.
pub fn setting(history_limit: u64) -> u64 {
    history_limit.saturating_mul(5) / 6
}

pub fn judge(call: &Call, printed: &Printed, history_limit: Option<u64>) -> Verdict {
    let looks_marked = printed.bodies().any(markers::looks_marked);
    let mut losses = if looks_marked { marked(call, printed, history_limit) } else { Vec::new() };
    let unmarked = history_limit.and_then(|limit| entering_history(printed, limit));
    let is_marked = !losses.is_empty();
    let counts = Counts {
        tool_outputs: 1,
        tool_errors: printed.failed.into(),
        outputs_cut: is_marked.into(),
        tokens_reported_cut: losses.iter().map(|loss| loss.hole.tokens_reported).sum(),
        chars_reported_cut: losses.iter().map(|loss| loss.hole.chars_reported).sum(),
        outputs_cut_unmarked: (!is_marked && unmarked.is_some()).into(),
        tokens_cut_unmarked: unmarked.filter(|_| !is_marked).map_or(0, |loss| loss.hole.tokens_reported),
        lookalike_outputs: (looks_marked && !is_marked && unmarked.is_none()).into(),
        ..Counts::default()
    };
    losses.extend(unmarked);
    let loss = combine(&losses, printed.bytes() as u64);
    let size = match loss {
        Some(Loss { hole, .. }) => {
            hole.measured.then(|| (hole.head + hole.missing + hole.tail).div_ceil(BYTES_PER_TOKEN))
        }
        None => Some(tokens(printed.bytes())),
    };
    Verdict { counts, tokens: size, loss }
}

fn marked(call: &Call, printed: &Printed, history_limit: Option<u64>) -> Vec<Loss> {
    let is_notice = |part: &&str| {
        part.ends_with(']') && (part.starts_with("[omitted ") || part.starts_with("[Code Mode session output limit"))
    };
    // Codex adds a notice as a part of its own, and only to a list that is already cut.
    let (notices, bodies): (Vec<&str>, Vec<&str>) = printed.bodies().partition(is_notice);
    // A notice can stand in the middle of a cut text.
    let is_split = !notices.is_empty() && bodies.first().is_some_and(|body| body.starts_with(markers::WARNING));
    let bodies: Vec<Cow<str>> =
        if is_split { vec![bodies.concat().into()] } else { bodies.into_iter().map(Into::into).collect() };
    let setting = history_limit.map(setting);
    let mut losses = Vec::new();
    for body in &bodies {
        if call.is_cell() {
            losses.extend(in_cell(call, body, tokens(printed.bytes()), setting));
        } else if let Some(hole) = markers::outer(body, printed.original_tokens) {
            let hole = Hole { total_lines: hole.total_lines.or(printed.original_lines), ..hole };
            losses.push(loss(hole, limit_of_call(call, &hole, setting)));
        } else if printed.original_tokens.is_none() && history_limit.is_none() {
            losses.extend(markers::legacy(body, printed.original_lines).map(|hole| loss(hole, Limit::Legacy)));
        }
    }
    let budget = if call.is_cell() {
        call.max_tokens.unwrap_or(DEFAULT_TOKENS)
    } else {
        history_limit.unwrap_or(DEFAULT_TOKENS)
    };
    if losses.is_empty() && !notices.is_empty() && printed.logged_tokens.iter().sum::<u64>() >= budget {
        let hole = Hole { head: printed.bytes() as u64, missing: 1, ..Hole::default() };
        let limit = if call.is_cell() { limit_of_cell(call) } else { Limit::ToolOutput };
        losses.push(Loss { limit_tokens: Some(budget), ..loss(hole, limit) });
    }
    losses
}

/// A cell has no header to check against, and can print a saved copy of a real cut. So what was kept must be what one
/// of its own limits keeps.
fn in_cell(call: &Call, body: &str, all_tokens: u64, setting: Option<u64>) -> Vec<Loss> {
    let budget = call.max_tokens.unwrap_or(DEFAULT_TOKENS);
    let is_announced = body.starts_with(markers::WARNING);
    // Beside an image each part is cut alone, to what is left of the budget, and has no warning.
    let own = markers::outer(body, None)
        .filter(|hole| hole.fits(budget) || !is_announced && (hole.kept_tokens()..=all_tokens).contains(&budget));
    let inner = if own.is_some() && is_announced { &body[1..] } else { body };
    let asked = call.nested_limits();
    let nested = markers::nested(inner).into_iter().filter_map(|hole| {
        if asked.iter().any(|limit| limit.is_none_or(|limit| hole.fits(limit))) {
            return Some(loss(hole, Limit::NestedCall));
        }
        hole.fits(setting.unwrap_or(DEFAULT_TOKENS)).then(|| loss(hole, Limit::ToolOutput))
    });
    own.map(|hole| loss(hole, limit_of_cell(call))).into_iter().chain(nested).collect()
}

fn limit_of_cell(call: &Call) -> Limit {
    if call.max_tokens.is_some() { Limit::Pragma } else { Limit::CellDefault }
}

fn limit_of_call(call: &Call, hole: &Hole, setting: Option<u64>) -> Limit {
    let is_below_setting = |budget| hole.fits(budget) && budget < setting.unwrap_or(DEFAULT_TOKENS);
    match call.max_tokens {
        _ if hole.uncaptured > hole.missing / 2 => Limit::Capture,
        Some(asked) if is_below_setting(asked) => Limit::Call,
        None if is_below_setting(DEFAULT_TOKENS) && !call.is_mcp() => Limit::CallDefault,
        _ if hole.chars_reported > 0 && setting == Some(DEFAULT_TOKENS / BYTES_PER_TOKEN) => Limit::UnknownModel,
        _ => Limit::ToolOutput,
    }
}

fn loss(hole: Hole, limit: Limit) -> Loss {
    // A split character leaves the text a few bytes short of its budget.
    let round = hole.kept_tokens().next_multiple_of(10);
    let budget = if hole.fits(round) { round } else { hole.kept_tokens() };
    let limit_tokens = (!matches!(limit, Limit::Legacy | Limit::Capture)).then_some(budget);
    Loss { hole: Hole { missing: hole.missing.min(MAX_BYTES), ..hole }, limit, limit_tokens, marked: true }
}

/// Codex keeps whole parts while they fit, cuts the middle from the first that does not, and drops the rest.
fn entering_history(printed: &Printed, limit: u64) -> Option<Loss> {
    let (mut room, mut before, mut lines_before) = (limit, 0, 0);
    printed.logged_tokens.iter().sum::<u64>().checked_sub(limit).filter(|&excess| excess > 0)?;
    for (body, size) in printed.sized_parts().map(|(body, size)| (body.as_bytes(), size)) {
        if size <= room {
            (room, before, lines_before) = (room - size, before + body.len() as u64, lines_before + lines(body));
            continue;
        }
        let half = (room * BYTES_PER_TOKEN / 2) as usize;
        let header = ((size - tokens(body.len()).min(size)) * BYTES_PER_TOKEN) as usize;
        let (head, tail) = (half.saturating_sub(header).min(body.len() / 2), half.min(body.len() / 2));
        let cut = Hole::between(&body[..head], &body[body.len() - tail..]);
        let hole = Hole {
            head: before + cut.head,
            head_lines: lines_before + cut.head_lines,
            missing: (printed.bytes() as u64 - before - cut.head - cut.tail).max(1),
            total_lines: Some(printed.bodies().map(|body| lines(body.as_bytes())).sum()),
            tokens_reported: if room > 0 { size - room } else { 0 },
            measured: true,
            ..cut
        };
        return Some(Loss { hole, limit: Limit::History, limit_tokens: Some(limit), marked: false });
    }
    None
}

fn combine(losses: &[Loss], logged_bytes: u64) -> Option<Loss> {
    let largest = *losses.iter().max_by_key(|loss| loss.hole.missing)?;
    if losses.len() == 1 {
        return Some(largest);
    }
    // The last cut to be made decides what the model saw. Those of nested calls all stand side by side.
    let last =
        losses.last().filter(|last| !last.marked).or(losses.first().filter(|first| first.limit != Limit::NestedCall));
    let side_by_side = Hole { head: logged_bytes / 2, tail: logged_bytes / 2, ..Hole::default() };
    let hole = Hole {
        missing: losses.iter().fold(0, |sum, loss| MAX_BYTES.min(sum + loss.hole.missing)),
        total_lines: largest.hole.total_lines,
        measured: losses.iter().all(|loss| loss.hole.measured),
        ..last.map_or(side_by_side, |last| last.hole)
    };
    Some(Loss { hole, marked: true, ..largest })
}
