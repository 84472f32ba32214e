//! The agents side by side, the models' own cuts, and what would help.

use maud::{Markup, html};
use uncut_text::{count, printable_line};

use super::figures::subject_cell;
use super::table::{Table, cached_cell, cost_cell, labelled_cell};
use crate::{Report, Session};

const MAX_CASES: usize = 200;

pub(super) fn agents(report: &Report) -> Option<Markup> {
    let rows = report.by_agent.iter().map(|(agent, totals)| {
        let label = if totals.sessions == 1 { "session" } else { "sessions" };
        html! {
            th scope="row" { (agent.name()) }
            (labelled_cell(totals.sessions, label))
            (labelled_cell(totals.counts.outputs_partial(), "cut"))
            (labelled_cell(totals.unread_documents, "unread"))
            (labelled_cell(totals.counts.files_read_in_part, "read in part"))
            (labelled_cell(totals.counts.hidden_failures, "failed behind a pipe"))
            (cached_cell(totals.counts.cache_hit_rate())) (cost_cell(totals.cost))
        }
    });
    let columns = [
        "Agent",
        "#Sessions",
        "#Outputs cut",
        "#Unread documents",
        "#Files read in part",
        "#Hidden failures",
        "#Cached",
        "#Cost",
    ];
    let table =
        Table { stacks: true, ..Table::new("The agents had different tasks, so this is not a ranking", &columns) };
    (report.by_agent.len() > 1).then(|| table.of(rows))
}

pub(super) fn own_cuts(report: &Report) -> Option<Markup> {
    let failures = report.worst_hidden_failures().into_iter().take(MAX_CASES).map(|(session, it)| {
        let later = if it.passed_later { " (a later run passed)" } else { "" };
        case(session, &it.command, ("Printed", &format!("{}{later}", it.line)), it.answer.as_deref())
    });
    let reads = report.worst_partial_reads().into_iter().take(MAX_CASES).map(|(session, it)| {
        let named = if it.named { "; the user named it" } else { "" };
        case(session, &it.file, ("Read", &format!("{}{named}", it.share())), it.answer.as_deref())
    });
    let counts = &report.totals.counts;
    (report.totals.own_cuts() > 0).then(|| {
        html! {
            .stack {
                @if counts.hidden_failures > 0 {
                    (cases("Failed tests or builds that exited 0 behind tail or head", counts.hidden_failures, ["Command", "Printed"], failures))
                }
                @if counts.files_read_in_part > 0 {
                    (cases("Files read only in part", counts.files_read_in_part, ["File", "Read"], reads))
                }
            }
        }
    })
}

/// `rows` are the worst of `total` cases.
fn cases(title: &str, total: u64, [subject, seen]: [&str; 2], rows: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let title = match rows.len() as u64 {
        listed if listed < total => format!("{title}: the worst {} of {}", count(listed), count(total)),
        _ => format!("{title}: {}", count(total)),
    };
    Table { stacks: true, ..Table::new(&title, &[subject, seen, "The turn's answer"]) }.of(rows)
}

fn case(session: &Session, subject: &str, (verb, seen): (&str, &str), answer: Option<&str>) -> Markup {
    html! {
        (subject_cell(session, subject))
        td data-heading=(verb) { (printable_line(seen)) }
        td data-heading="Answer" { (printable_line(answer.unwrap_or("(none)"))) }
    }
}

pub(super) fn advice(report: &Report) -> Option<Markup> {
    let lines = report.advice.lines();
    (!lines.is_empty()).then(|| {
        html! {
            .pair {
                @for group in lines.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
                    @let (agent, file, _) = group[0];
                    .advice {
                        h3 { "For " (agent.name()) ", add to " (file) }
                        pre {
                            @for (index, (_, _, line)) in group.iter().enumerate() {
                                span { (printable_line(line)) @if file.ends_with(".json") && index + 1 < group.len() { "," } }
                            }
                        }
                    }
                }
            }
        }
    })
}
