//! The audit in short, with the finding first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use uncut_audit::{Comparison, Report, Session, Tally, Totals};
use uncut_text::count;

use super::tables::{Line, label, percent, table};
use crate::print::terminal::{BOLD, DIM, PLAIN};

const LIMITS_SHOWN: usize = 4;
const SOURCES_SHOWN: usize = 3;
const CASES_SHOWN: usize = 3;
const CASE_COLUMNS: usize = 66;
const NAME_COLUMNS: usize = 44;

pub fn lines(report: &Report, zone: &TimeZone) -> Vec<Line> {
    let hint = (DIM, "More: --by limit|source|session|agent|day|model|project|role|break, --html, --json".into());
    let sections = match &report.comparison {
        Some(comparison) => vec![finding(&report.totals), compared(comparison, zone)],
        None => vec![
            finding(&report.totals),
            agents(report),
            cuts(report),
            hidden_failures(report),
            partial_reads(report),
            spending(report),
            expenses(&report.totals),
            advice(report),
        ],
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
    if cut == 0 && totals.own_cuts() > 0 {
        return vec![(BOLD, format!("No limit cut any of {outputs} in {sessions}, but the models made cuts."))];
    } else if cut == 0 {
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

/// Each agent has a column.
fn agents(report: &Report) -> Vec<Line> {
    if report.by_agent.len() < 2 {
        return Vec::new();
    }
    let sides: Vec<_> = report.by_agent.iter().map(|(agent, totals)| (agent.name(), totals)).collect();
    side_by_side("", &sides)
}

fn hidden_failures(report: &Report) -> Vec<Line> {
    let counts = &report.totals.counts;
    let heading = format!(
        "Failed tests or builds that exited 0 behind tail or head: {}; {} not seen to pass later",
        count(counts.hidden_failures),
        count(counts.hidden_failures_left)
    );
    let worst = report.worst_hidden_failures().into_iter().filter(|(_, it)| !it.passed_later);
    let cases = worst
        .take(CASES_SHOWN)
        .flat_map(|(session, it)| case(session, &it.command, ("printed", &it.line), it.answer.as_deref()));
    (counts.hidden_failures > 0).then_some((BOLD, heading)).into_iter().chain(cases).collect()
}

fn partial_reads(report: &Report) -> Vec<Line> {
    let counts = &report.totals.counts;
    let heading = format!(
        "Files read only in part: {}; the user had named {}",
        count(counts.files_read_in_part),
        count(counts.named_files_read_in_part)
    );
    let worst = report.worst_partial_reads().into_iter().take(CASES_SHOWN);
    let cases = worst.flat_map(|(session, it)| {
        let in_project = session.project.as_ref().and_then(|project| it.file.strip_prefix(project)?.strip_prefix('/'));
        case(session, in_project.unwrap_or(&it.file), ("read", &it.share()), it.answer.as_deref())
    });
    (counts.files_read_in_part > 0).then_some((BOLD, heading)).into_iter().chain(cases).collect()
}

fn case(session: &Session, subject: &str, (verb, seen): (&str, &str), answer: Option<&str>) -> [Line; 3] {
    let source = format!("{} {}", session.agent.name(), label(&session.id.chars().take(8).collect::<String>(), 8));
    [
        (PLAIN, format!("  {}  ({source})", label(subject, CASE_COLUMNS))),
        (DIM, format!("    {verb:<8} {}", label(seen, CASE_COLUMNS))),
        (DIM, format!("    answer   {}", label(answer.unwrap_or("(none)"), CASE_COLUMNS))),
    ]
}

fn expenses(totals: &Totals) -> Vec<Line> {
    let spent = totals.expenses().into_iter().filter(|(_, it)| it.requests > 0);
    let rows: Vec<_> = spent
        .map(|(name, it)| vec![format!("  {name}"), count(it.requests), count(it.tokens), it.cost.to_string()])
        .collect();
    if rows.is_empty() { Vec::new() } else { table(&["Spent on", ">requests", ">tokens", ">cost"], rows) }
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
    let mut lines = Vec::new();
    for group in report.advice.lines().chunk_by(|a, b| a.0 == b.0) {
        lines.push((BOLD, format!("What would help in {}", group[0].0.name())));
        lines.extend(group.iter().map(|(_, file, line)| (PLAIN, format!("{file:<13} {line}"))));
    }
    lines
}

fn compared(comparison: &Comparison, zone: &TimeZone) -> Vec<Line> {
    let title = zone.to_datetime(comparison.at).strftime("Around %F %R").to_string();
    side_by_side(&title, &[("before", &comparison.before), ("after", &comparison.after)])
}

fn side_by_side(title: &str, sides: &[(&str, &Totals)]) -> Vec<Line> {
    fn share(part: u64, whole: u64) -> String {
        format!("{} ({})", count(part), percent((whole > 0).then(|| part as f64 / whole as f64)))
    }
    fn cost_per_session(totals: &Totals) -> String {
        let known_dollars = totals.cost.known_dollars / totals.sessions.max(1) as f64;
        uncut_protocol::Cost { known_dollars, ..totals.cost }.to_string()
    }
    let row = |name: &str, figure: fn(&Totals) -> String| {
        [name.to_owned()].into_iter().chain(sides.iter().map(|(_, totals)| figure(totals))).collect::<Vec<_>>()
    };
    let rows = vec![
        row("Sessions", |totals| count(totals.sessions)),
        row("Sessions with cuts", |totals| share(totals.sessions_with_cuts, totals.sessions)),
        row("Outputs cut", |totals| share(totals.counts.outputs_partial(), totals.counts.tool_outputs)),
        row("Tokens never read", |totals| count(totals.tokens_unread)),
        row("Unread documents", |totals| count(totals.unread_documents)),
        row("Files read in part", |totals| count(totals.counts.files_read_in_part)),
        row("Hidden failures", |totals| count(totals.counts.hidden_failures)),
        row("Cells with the pragma", |totals| share(totals.counts.cells_with_pragma, totals.counts.cells)),
        row("Cache hit rate", |totals| percent(totals.counts.cache_hit_rate())),
        row("Cache breaks", |totals| share(totals.cache_breaks, totals.counts.model_requests)),
        row("Cost per session", cost_per_session),
        row("Turns failed", |totals| share(totals.counts.turns_failed, totals.counts.turns)),
        row("Tool errors", |totals| share(totals.counts.tool_errors, totals.counts.tool_outputs)),
        row("Compactions", |totals| count(totals.counts.compactions)),
    ];
    let headings: Vec<_> =
        [title.to_owned()].into_iter().chain(sides.iter().map(|(name, _)| format!(">{name}"))).collect();
    table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows)
}
