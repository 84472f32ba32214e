//! The audit on one screen, with the finding first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use uncut_audit::{Comparison, Report, Tally, Totals};
use uncut_text::count;

use super::tables::{Line, label, percent, table};
use crate::print::terminal::{BOLD, DIM, PLAIN};

const LIMITS_SHOWN: usize = 4;
const SOURCES_SHOWN: usize = 3;
const NAME_COLUMNS: usize = 44;

pub fn lines(report: &Report, zone: &TimeZone) -> Vec<Line> {
    let hint = (DIM, "More: --by limit|source|session|day|model|project|role|break, --html FILE, --json".into());
    let sections = match &report.comparison {
        Some(comparison) => vec![finding(&report.totals), compared(comparison, zone)],
        None => vec![finding(&report.totals), cuts(report), spending(report), advice(report)],
    };
    let mut lines =
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join(&(PLAIN, String::new()));
    lines.push(hint);
    lines
}

/// `1 turn`, `2 turns`.
pub fn some(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

fn finding(totals: &Totals) -> Vec<Line> {
    let (cut, sessions) = (totals.counts.outputs_partial(), some(totals.sessions, "session"));
    let outputs = some(totals.counts.tool_outputs, "tool output");
    if cut == 0 {
        return vec![(BOLD, format!("Nothing was cut: {outputs} in {sessions} reached the model whole."))];
    }
    let (affected, tokens) = (count(totals.sessions_with_cuts), some(totals.tokens_cut, "token"));
    let sequel = match cut.saturating_sub(totals.cuts_read_later) {
        0 => "The agent read the rest every time.".into(),
        left => format!(
            "The agent went on without the rest of {}, leaving {} and {} unread.",
            count(left),
            some(totals.tokens_unread, "token"),
            some(totals.unread_documents, "document"),
        ),
    };
    vec![
        (BOLD, format!("Output was cut in {affected} of {sessions}: {} of {outputs}, {tokens}.", count(cut))),
        (PLAIN, sequel),
    ]
}

fn cuts(report: &Report) -> Vec<Line> {
    if report.by_limit.is_empty() {
        return Vec::new();
    }
    let row = |name: &str, tally: &Tally| {
        vec![
            format!("  {}", label(name, NAME_COLUMNS)),
            count(tally.outputs),
            count(tally.tokens_cut),
            count(tally.tokens_unread),
        ]
    };
    let heading = |name: &str, shown: usize, all: usize| {
        if all > shown { format!("{name} (top {shown} of {})", count(all as u64)) } else { name.into() }
    };
    let mut limits: Vec<_> = report.by_limit.iter().collect();
    limits.sort_by_key(|(_, tally)| Reverse(tally.tokens_cut));
    let mut rows: Vec<_> =
        limits.iter().take(LIMITS_SHOWN).map(|(limit, tally)| row(limit.describe(), tally)).collect();
    let second_heading = rows.len() + 1;
    rows.push(vec![heading("Cut from", SOURCES_SHOWN, report.sources.len())]);
    rows.extend(report.sources.iter().take(SOURCES_SHOWN).map(|source| row(&source.name, &source.tally)));
    let mut lines = table(&[&heading("Cut by", LIMITS_SHOWN, limits.len()), ">outputs", ">tokens", ">unread"], rows);
    lines[second_heading].0 = BOLD;
    lines
}

fn spending(report: &Report) -> Vec<Line> {
    let Totals { counts, cost, cache_breaks, cache_lost, .. } = &report.totals;
    let mut causes = BTreeMap::<&str, u64>::new();
    for cache_break in report.sessions.iter().flat_map(|session| &session.cache_breaks) {
        *causes.entry(cache_break.describe()).or_default() += 1;
    }
    let breaks = causes.iter().max_by_key(|(_, times)| **times).map_or("no breaks".into(), |(cause, times)| {
        let share = if times == cache_breaks { String::new() } else { format!("{}: ", count(*times)) };
        format!("{} ({share}{cause}) lost {cache_lost}", some(*cache_breaks, "break"))
    });
    let cells = match counts.cells {
        0 => String::new(),
        cells => format!("; {} of {} had the pragma", count(counts.cells_with_pragma), some(cells, "cell")),
    };
    let (finished, failed, interrupted) =
        (count(counts.turns_finished), count(counts.turns_failed), count(counts.turns_interrupted));
    let (compactions, retries) = (some(counts.compactions, "compaction"), count(counts.retries));
    let lines = [
        format!(
            "Cost   {cost} for {}; cache hit rate {}",
            some(counts.model_requests, "request"),
            percent(counts.cache_hit_rate())
        ),
        format!("Cache  {breaks}"),
        format!(
            "Turns  {finished} finished, {failed} failed, {interrupted} interrupted; {compactions}; {retries} retried, {} recovered",
            count(counts.recoveries)
        ),
        format!("Tools  {} of calls failed{cells}", percent(counts.tool_error_rate())),
    ];
    lines.into_iter().map(|line| (PLAIN, line)).collect()
}

fn advice(report: &Report) -> Vec<Line> {
    let config = report.advice.config.iter().map(|line| format!("config.toml  {line}"));
    let rules = report.advice.agents_md.iter().map(|line| format!("AGENTS.md    {line}"));
    let lines: Vec<Line> = config.chain(rules).map(|line| (PLAIN, line)).collect();
    let heading = (!lines.is_empty()).then(|| (BOLD, "To prevent these cuts in Codex, add".into()));
    heading.into_iter().chain(lines).collect()
}

fn compared(comparison: &Comparison, zone: &TimeZone) -> Vec<Line> {
    fn share(part: u64, whole: u64) -> String {
        format!("{} ({})", count(part), percent((whole > 0).then(|| part as f64 / whole as f64)))
    }
    fn cost_per_session(totals: &Totals) -> String {
        let known_dollars = totals.cost.known_dollars / totals.sessions.max(1) as f64;
        uncut_protocol::Cost { known_dollars, ..totals.cost }.to_string()
    }
    let row = |name: &str, figure: fn(&Totals) -> String| {
        vec![name.into(), figure(&comparison.before), figure(&comparison.after)]
    };
    let rows = vec![
        row("Sessions", |totals| count(totals.sessions)),
        row("Sessions with cuts", |totals| share(totals.sessions_with_cuts, totals.sessions)),
        row("Outputs cut", |totals| share(totals.counts.outputs_partial(), totals.counts.tool_outputs)),
        row("Tokens never read", |totals| count(totals.tokens_unread)),
        row("Unread documents", |totals| count(totals.unread_documents)),
        row("Cells with the pragma", |totals| share(totals.counts.cells_with_pragma, totals.counts.cells)),
        row("Cache hit rate", |totals| percent(totals.counts.cache_hit_rate())),
        row("Cache breaks", |totals| share(totals.cache_breaks, totals.counts.model_requests)),
        row("Cost per session", cost_per_session),
        row("Turns failed", |totals| share(totals.counts.turns_failed, totals.counts.turns)),
        row("Tool errors", |totals| share(totals.counts.tool_errors, totals.counts.tool_outputs)),
        row("Compactions", |totals| count(totals.counts.compactions)),
    ];
    table(&[&zone.to_datetime(comparison.at).strftime("Around %F %R").to_string(), ">before", ">after"], rows)
}
