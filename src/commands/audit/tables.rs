//! The audit's whole tables.

use std::collections::BTreeMap;

use anstyle::Style;
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use uncut_audit::{Branch, CacheBreak, Report, Session, Tally, Totals};
use uncut_text::{count, first_line, printable_line};

use crate::print::terminal::{BOLD, PLAIN};

pub type Line = (Style, String);

const NAME_COLUMNS: usize = 80;
const PROMPT_COLUMNS: usize = 32;
/// In a version 7 UUID, the part that holds the time.
const ID_COLUMNS: usize = 13;
const MAX_INDENT: usize = 8;

#[derive(Clone, Copy, ValueEnum)]
pub enum By {
    Limit,
    /// Each file and command that was cut
    Source,
    /// With sub-agents under their parents
    Session,
    Agent,
    Day,
    Model,
    Project,
    Role,
    /// Each cache break
    Break,
}

pub fn lines(report: &Report, by: By, zone: &TimeZone) -> Vec<Line> {
    let time = |at: Option<Timestamp>| at.map_or("-".into(), |at| zone.to_datetime(at).strftime("%F %R").to_string());
    let id = |session: &Session| label(&session.id.chars().take(ID_COLUMNS).collect::<String>(), ID_COLUMNS);
    match by {
        By::Limit => tallies("Limit", report.by_limit.iter().map(|(limit, tally)| (limit.describe(), tally))),
        By::Source => tallies("File or command", report.sources.iter().map(|source| (&*source.name, &source.tally))),
        By::Agent => groups("Agent", &report.by_agent.iter().map(|(agent, totals)| (agent.name(), *totals)).collect()),
        By::Day => groups("Day", &report.by_day),
        By::Model => groups("Model", &report.by_model),
        By::Project => groups("Project", &report.by_project),
        By::Role => groups("Role", &report.by_role),
        By::Session => {
            let row = |Branch { session, depth, cost }: Branch| {
                let branch =
                    if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth.min(MAX_INDENT) - 1)) };
                let task = session.name.as_ref().or(session.prompts.first()).map_or("", String::as_str);
                vec![
                    branch + &id(session),
                    time(session.started),
                    label(task, PROMPT_COLUMNS),
                    count(session.counts.outputs_partial()),
                    percent(session.counts.cache_hit_rate()),
                    session.cost.to_string(),
                    if cost == session.cost { String::new() } else { cost.to_string() },
                ]
            };
            let heads = ["Session", "began", "task", ">cuts", ">cached", ">cost", ">with sub-agents"];
            table(&heads, report.tree().into_iter().map(row).collect())
        }
        By::Break => {
            let row = |session: &Session, found: &CacheBreak| {
                let at = time(session.requests.get(found.request).and_then(|request| request.at));
                let request = count(found.request as u64 + 1);
                vec![id(session), at, found.describe().into(), request, count(found.tokens), found.lost.to_string()]
            };
            let rows =
                report.sessions.iter().flat_map(|session| session.cache_breaks.iter().map(|found| row(session, found)));
            table(&["Session", "time", "cause", ">request", ">tokens", ">lost"], rows.collect())
        }
    }
}

fn tallies<'a>(head: &str, tallies: impl Iterator<Item = (&'a str, &'a Tally)>) -> Vec<Line> {
    let rows = tallies.map(|(name, tally)| {
        vec![label(name, NAME_COLUMNS), count(tally.outputs), count(tally.tokens_cut), count(tally.tokens_unread)]
    });
    table(&[head, ">outputs", ">tokens", ">unread"], rows.collect())
}

fn groups(head: &str, groups: &BTreeMap<impl ToString, Totals>) -> Vec<Line> {
    let rows = groups.iter().map(|(name, totals)| {
        vec![
            label(&name.to_string(), NAME_COLUMNS),
            count(totals.sessions),
            count(totals.counts.outputs_partial()),
            count(totals.counts.input_tokens),
            percent(totals.counts.cache_hit_rate()),
            count(totals.counts.output_tokens),
            totals.cost.to_string(),
        ]
    });
    table(&[head, ">sessions", ">cuts", ">input", ">cached", ">output", ">cost"], rows.collect())
}

pub fn table(headings: &[&str], rows: Vec<Vec<String>>) -> Vec<Line> {
    let styles = [BOLD].into_iter().chain(std::iter::repeat(PLAIN));
    styles.zip(crate::print::table::lines(headings, rows)).collect()
}

/// Text from a log, on one line.
pub fn label(text: &str, columns: usize) -> String {
    first_line(&printable_line(text), columns)
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", share * 100.0))
}
