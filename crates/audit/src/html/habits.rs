//! The agents side by side, the models' own cuts, and what would help.

use maud::{Markup, html};
use uncut_text::{count, printable_line};

use super::figures::title;
use super::table::{Table, cell, cost_cell, number_cell, share_cell};
use crate::{Report, Session};

const MAX_CASES: usize = 200;

pub(super) fn agents(report: &Report) -> Option<Markup> {
    let rows = report.by_agent.iter().map(|(agent, totals)| {
html! {
th scope="row" { (agent.name()) }
(number_cell(totals.sessions)) (number_cell(totals.counts.outputs_partial())) (number_cell(totals.unread_documents))
(number_cell(totals.counts.files_read_in_part)) (number_cell(totals.counts.hidden_failures))
(share_cell(totals.counts.cache_hit_rate())) (cost_cell(totals.cost))
}
});
    let columns = [
        "Agent",
        "#Sessions",
        "#Outputs cut",
        "#Unread documents",
        "#Read in part",
        "#Hidden failures",
        "#Cached",
        "#Cost",
    ];
    (report.by_agent.len() > 1)
        .then(|| Table::new("Each agent did other work, so this is no ranking", &columns).of(rows))
}

pub(super) fn own_cuts(report: &Report) -> Option<Markup> {
    let row = |session: &Session, name: &str, seen: &str, answer: Option<&str>| {
        html! {
        th scope="row" { code { (printable_line(name)) } small { (title(session)) } }
        (cell(seen)) (cell(answer.unwrap_or("(none)")))
        }
    };
    let failures = report.worst_hidden_failures().into_iter().take(MAX_CASES).map(|(session, it)| {
        let later = if it.passed_later { " (a later run passed)" } else { "" };
        row(session, &it.command, &format!("{}{later}", it.line), it.answer.as_deref())
    });
    let reads = report.worst_partial_reads().into_iter().take(MAX_CASES).map(|(session, it)| {
        let named = if it.named { "; the user named it" } else { "" };
        row(session, &it.file, &format!("{}{named}", it.share()), it.answer.as_deref())
    });
    let counts = &report.totals.counts;
    let failed = format!("Failures that exited 0 behind tail or head: the worst of {}", count(counts.hidden_failures));
    let partial = format!("Files read only in part: the worst of {}", count(counts.files_read_in_part));
    (report.totals.own_cuts() > 0).then(|| {
html! {
.stack {
@if counts.hidden_failures > 0 { (Table::new(&failed, &["Command", "It printed", "The turn's answer"]).of(failures)) }
@if counts.files_read_in_part > 0 { (Table::new(&partial, &["File", "Read", "The turn's answer"]).of(reads)) }
}
}
})
}

pub(super) fn advice(report: &Report) -> Option<Markup> {
    let lines = report.advice.lines();
    (!lines.is_empty()).then(|| {
        html! {
        .pair {
        @for group in lines.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        .advice {
        h3 { "For " (group[0].0.name()) ", add to " (group[0].1) }
        pre { @for (_, _, line) in group { (printable_line(line)) "\n" } }
        }
        }
        }
        }
    })
}
