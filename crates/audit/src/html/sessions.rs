//! A row for each session, with its context growth and cache hits.

use jiff::tz::TimeZone;
use maud::{Markup, html};
use uncut_text::{count, printable_line};

use super::figures::{counted, short, time, title};
use super::table::{Table, cached_cell, cost_cell, labelled_cell};
use crate::{Branch, Report, Request, Session, Totals};

/// A longer session puts several requests in a step, so that the page grows with sessions and not with requests.
const MAX_STEPS: usize = 64;
const HEIGHT: f64 = 40.0;

pub(super) fn list(report: &Report, zone: &TimeZone) -> Option<Markup> {
    let tree = report.tree();
    // The newest first, each followed by its sub-agents.
    let sessions = tree.chunk_by(|_, next| next.depth > 0).rev().flatten();
    let title = format!("{}, with the input of each request", counted(report.totals.sessions, "session"));
    let columns = ["Session", "#Context", "#Cuts", "#Unread documents", "#Cached", "#Cost"];
    let table = Table { first_rows: 12, stacks: true, ..Table::new(&title, &columns) };
    (report.totals.sessions > 0).then(|| {
        html! {
            ul.legend { li.seen { "From the cache" } li.later { "Not cached" } li.broken { "Cache break" } }
            (table.of(sessions.map(|branch| row(branch, zone))))
        }
    })
}

fn row(branch: &Branch, zone: &TimeZone) -> Markup {
    let session = branch.session;
    let Totals { unread_documents, cost, .. } = Totals::of([session]);
    let peak = session.requests.iter().map(|request| request.input).max().unwrap_or(0);
    html! {
        th scope="row" data-value=(session.started.map_or(0, |at| at.as_second())) {
            details {
                summary {
                    bdi { (title(session)) }
                    small {
                        (time(session.started, zone)) " · " (session.agent.name()) @if branch.depth > 0 { " sub-agent" }
                        @if !session.models.is_empty() { " · " (printable_line(&session.models.join(", "))) }
                    }
                }
                (details(branch))
            }
        }
        td.drawn data-value=(peak) {
            @if peak > 0 { (growth(session, peak)) }
            small { (counted(session.counts.model_requests, "request")) @if peak > 0 { ", up to " (short(peak)) " tokens" } }
        }
        (labelled_cell(session.cuts.len() as u64, "cut"))
        td.n.bad[unread_documents > 0] data-value=(unread_documents) data-label="unread" { (count(unread_documents)) }
        (cached_cell(session.counts.cache_hit_rate())) (cost_cell(cost))
    }
}

fn details(&Branch { session, cost, .. }: &Branch) -> Markup {
    html! {
        ul {
            @if let Some(project) = &session.project { li { "Project: " code { (printable_line(project)) } } }
            li { "Log: " code { (printable_line(&session.path.to_string_lossy())) } }
            @if cost != session.cost { li { "Cost with its sub-agents: " (cost) } }
            @if session.counts.compactions > 0 { li { (counted(session.counts.compactions, "compaction")) } }
            @for broken in &session.cache_breaks {
                li {
                    "Cache break at request " (broken.request + 1) ": " (broken.describe()) ". "
                    (counted(broken.tokens, "token")) ", lost: " (broken.lost)
                }
            }
        }
    }
}

fn growth(session: &Session, peak: u64) -> Markup {
    let per_step = session.requests.len().div_ceil(MAX_STEPS).max(1);
    let steps = || session.requests.chunks(per_step);
    let area = |tokens: fn(&Request) -> u64| {
        let mean =
            |step: &[Request]| step.iter().map(|request| tokens(request) as f64).sum::<f64>() / step.len() as f64;
        let outline: String =
            steps().map(|step| format!("V{:.0}h1", HEIGHT * (1.0 - mean(step) / peak as f64))).collect();
        format!("M0 {HEIGHT}{outline}V{HEIGHT}z")
    };
    let mut breaks: Vec<_> = session.cache_breaks.iter().map(|broken| broken.request / per_step).collect();
    breaks.dedup();
    let label =
        format!("Context up to {} tokens, {}", count(peak), counted(session.cache_breaks.len() as u64, "cache break"));
    html! {
        svg.growth viewBox={"0 0 " (steps().len()) " " (HEIGHT)} preserveAspectRatio="none" role="img" aria-label=(label) {
            path.later d=(area(|request| request.input)) {}
            path.seen d=(area(|request| request.cached.min(request.input))) {}
            @if !breaks.is_empty() {
                path.broken d=(breaks.iter().map(|step| format!("M{step}.5 0V{HEIGHT}")).collect::<String>()) {}
            }
        }
    }
}
