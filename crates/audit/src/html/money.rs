//! Cost by day, model and project, and what broke the cache.

use std::collections::BTreeMap;

use maud::{Markup, html};
use uncut_protocol::Cost;
use uncut_text::{count, printable_line};

use super::figures::{counted, tile};
use super::table::{Table, cached_cell, cost_cell, number_cell};
use crate::{Report, Totals};

pub(super) fn cost_tile(Totals { cost, counts, .. }: &Totals) -> Markup {
    let requests = counted(counts.model_requests, "request");
    match cost.unpriced {
        0 => tile("Cost", cost.to_string(), format!("for {requests}")),
        unpriced => {
            let known = if cost.known_dollars > 0.0 { Cost { unpriced: 0, ..*cost } } else { *cost };
            tile("Cost", known.to_string(), format!("no price for {} of {requests}", count(unpriced)))
        }
    }
}

pub(super) fn tables(report: &Report) -> Option<Markup> {
    let days = report.by_day.iter().rev().map(|(day, totals)| row(&day.to_string(), totals));
    (report.totals.sessions > 0).then(|| {
        html! {
            .pair {
                .stack {
                    (dearest_first("By model", "Model", &report.by_model))
                    (dearest_first("By project", "Project", &report.by_project))
                }
                .stack {
                    (expenses(&report.totals))
                    (Table::new("By day", &columns("Day")).of(days))
                    @if report.totals.cache_breaks > 0 { (breaks(report)) }
                }
            }
        }
    })
}

fn expenses(totals: &Totals) -> Markup {
    let rows = totals.expenses().into_iter().map(|(name, it)| {
        html! { th scope="row" { (name) } (number_cell(it.requests)) (number_cell(it.tokens)) (cost_cell(it.cost)) }
    });
    Table::new("What habits cost (the three overlap)", &["Habit", "#Requests", "#Tokens", "#Cost"]).of(rows)
}

fn dearest_first(title: &str, column: &str, groups: &BTreeMap<String, Totals>) -> Markup {
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by(|(_, a), (_, b)| b.cost.known_dollars.total_cmp(&a.cost.known_dollars));
    Table::new(title, &columns(column)).of(groups.into_iter().map(|(name, totals)| row(name, totals)))
}

fn columns(first: &str) -> [&str; 4] {
    [first, "#Sessions", "#Cached", "#Cost"]
}

fn row(name: &str, totals: &Totals) -> Markup {
    html! {
        th scope="row" { (printable_line(name)) }
        (number_cell(totals.sessions))
        (cached_cell(totals.counts.cache_hit_rate())) (cost_cell(totals.cost))
    }
}

fn breaks(report: &Report) -> Markup {
    let mut causes = BTreeMap::<&str, (u64, u64, Cost)>::new();
    for cache_break in report.sessions.iter().flat_map(|session| &session.cache_breaks) {
        let (breaks, tokens, lost) = causes.entry(cache_break.describe()).or_default();
        *breaks += 1;
        *tokens = tokens.saturating_add(cache_break.tokens);
        *lost += cache_break.lost;
    }
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by(|(_, a), (_, b)| b.2.known_dollars.total_cmp(&a.2.known_dollars));
    let rows = causes.into_iter().map(|(cause, (breaks, tokens, lost))| {
        html! { th scope="row" { (cause) } (number_cell(breaks)) (number_cell(tokens)) (cost_cell(lost)) }
    });
    Table::new("Cache breaks by likely cause", &["Cause", "#Breaks", "#Tokens", "#Lost"]).of(rows)
}
