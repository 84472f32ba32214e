//! What was cut, and by what.

use std::cmp::Reverse;

use maud::{Markup, html};
use uncut_session::Ranges;
use uncut_text::{count, printable_line};

use super::figures::{counted, percent, share, short, subject_cell};
use super::table::{Table, number_cell};
use crate::{Agent, Cut, Report, Session, Tally, Totals};

/// A bar's width in its own units.
const STEPS: u64 = 500;

pub(super) fn documents(report: &Report) -> Option<Markup> {
    let cuts = report.sessions.iter().flat_map(|session| session.cuts.iter().map(move |cut| (session, cut)));
    let mut documents: Vec<_> = cuts.filter(|(_, cut)| cut.document).collect();
    documents.sort_by_cached_key(|(_, cut)| Reverse((cut.tokens_unread(), cut.tokens_cut())));
    let title = format!("{}, each drawn from its start to its end", counted(documents.len() as u64, "document"));
    let table = Table { stacks: true, ..Table::new(&title, &["Document", "#Part seen", "#Tokens never seen"]) };
    (!documents.is_empty()).then(|| {
        html! {
            ul.legend { li.seen { "Seen at first" } li.later { "Read afterwards" } li.never { "Never seen" } }
            (table.of(documents.iter().map(|(session, cut)| document(session, cut))))
        }
    })
}

fn document(session: &Session, cut: &Cut) -> Markup {
    let [first, later] = [&cut.seen, &cut.seen_later].map(|ranges| share(ranges.bytes(), cut.bytes));
    let in_all = share(cut.seen.with(&cut.seen_later).bytes(), cut.bytes);
    let label = format!("{} seen at first, {} read afterwards", percent(first), percent(later));
    html! {
        (subject_cell(session, cut.source()))
        td.drawn data-value=(format!("{:.4}", in_all.unwrap_or(0.0))) {
            svg.bar viewBox={"0 0 " (STEPS) " 1"} preserveAspectRatio="none" role="img" aria-label=(label) {
                path.later d=(blocks(&cut.seen_later, cut.bytes)) {}
                path.seen d=(blocks(&cut.seen, cut.bytes)) {}
            }
            small {
                (percent(in_all)) " seen · cut by " (cut.limit.describe())
                @if let Some(tokens) = cut.limit_tokens { " at " (count(tokens)) }
            }
        }
        td.n data-value=(cut.tokens_unread()) data-label="never seen" {
            (count(cut.tokens_unread()))
            small { "of " (short(cut.bytes.div_ceil(uncut_protocol::BYTES_PER_TOKEN))) }
        }
    }
}

/// Rounds outwards, so that a thin part stays visible. Parts that then touch become one.
fn blocks(ranges: &Ranges, bytes: u64) -> String {
    let scale = |offset: u64| offset.min(bytes) as f64 * STEPS as f64 / bytes.max(1) as f64;
    let steps: Ranges = ranges.iter().map(|range| scale(range.start) as u64..scale(range.end).ceil() as u64).collect();
    steps.iter().map(|step| format!("M{} 0H{}V1H{0}z", step.start, step.end)).collect()
}

pub(super) fn causes(report: &Report) -> Option<Markup> {
    let mut limits: Vec<_> = report.by_limit.iter().collect();
    limits.sort_by_key(|(_, tally)| Reverse(tally.tokens_cut));
    let limits = limits.iter().map(|(limit, tally)| row(html! { (limit.describe()) }, tally));
    let sources =
        report.sources.iter().map(|source| row(html! { code { (printable_line(&source.name)) } }, &source.tally));
    let codex = Totals::of(report.sessions.iter().filter(|session| session.agent == Agent::Codex)).counts;
    (!report.by_limit.is_empty()).then(|| {
        html! {
            @if codex.cells > 0 {
                p {
                    (count(codex.cells_with_pragma)) " of " (counted(codex.cells, "Codex cell")) " set "
                    code { "max_output_tokens" } " in an " code { "// @exec:" } " pragma."
                }
            }
            .pair {
                (Table::new("By limit", &["Limit", "#Outputs", "#Tokens", "#Unseen"]).of(limits))
                (Table::new("By file or command", &["Source", "#Outputs", "#Tokens", "#Unseen"]).of(sources))
            }
        }
    })
}

fn row(name: Markup, tally: &Tally) -> Markup {
    html! {
        th scope="row" { (name) }
        (number_cell(tally.outputs)) (number_cell(tally.tokens_cut)) (number_cell(tally.tokens_unread))
    }
}
