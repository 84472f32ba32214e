//! A small column chart for each measure, over the days of the report.

use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};
use uncut_protocol::Cost;

use super::figures::{percent, share, short};
use crate::{Report, Totals};

/// A longer report puts several days in a column.
const MAX_COLUMNS: i32 = 60;

struct Column<'a> {
    from: Date,
    days: Vec<&'a Totals>,
}

impl Column<'_> {
    fn sum(&self, of: fn(&Totals) -> u64) -> u64 {
        self.days.iter().map(|day| of(day)).fold(0, u64::saturating_add)
    }
}

/// One day makes no trend.
pub(super) fn charts(report: &Report) -> Option<Markup> {
    let (&first, &last) = report.by_day.keys().next().zip(report.by_day.keys().next_back()).filter(|(a, b)| a != b)?;
    let offset = |day: Date| (day - first).get_days();
    let width = offset(last) / MAX_COLUMNS + 1;
    let starts = first.series(width.days()).take_while(|day| *day <= last);
    let mut columns: Vec<_> = starts.map(|from| Column { from, days: Vec::new() }).collect();
    for (day, totals) in &report.by_day {
        columns.get_mut((offset(*day) / width) as usize)?.days.push(totals);
    }
    let chart =
        |title, class, value: fn(&Column) -> Option<f64>, scale| chart(title, class, &columns, last, value, scale);
    Some(html! {
        @if width > 1 { p { "Each column is " (width) " days." } }
        .charts {
            (chart("Sessions with cuts", "never", |column| {
                share(column.sum(|day| day.sessions_with_cuts), column.sum(|day| day.sessions))
            }, Scale::Share))
            (chart("Tokens never seen", "never", |column| Some(column.sum(|day| day.tokens_unread) as f64), Scale::Tokens))
            (chart("Cache hit rate", "seen", |column| {
                share(column.sum(|day| day.counts.cached_input_tokens), column.sum(|day| day.counts.input_tokens))
            }, Scale::Share))
            (chart("Known cost", "seen", |column| {
                Some(column.days.iter().map(|day| day.cost.known_dollars).sum())
            }, Scale::Dollars))
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Share,
    Tokens,
    Dollars,
}

impl Scale {
    fn show(self, value: f64) -> String {
        match self {
            Self::Share => percent(Some(value)),
            Self::Tokens => short(value as u64),
            Self::Dollars => Cost::from(Some(value)).to_string(),
        }
    }
}

fn chart(
    title: &str,
    class: &str,
    columns: &[Column],
    last: Date,
    value: fn(&Column) -> Option<f64>,
    scale: Scale,
) -> Markup {
    let values: Vec<_> = columns.iter().map(|column| value(column).filter(|_| !column.days.is_empty())).collect();
    let top = values.iter().flatten().copied().fold(if scale == Scale::Share { 1.0 } else { 0.0 }, f64::max);
    html! {
        figure {
            figcaption { h3 { (title) } small aria-hidden="true" { "scale: 0 to " (scale.show(top)) } }
            ol class={"columns " (class)} {
                @for (column, value) in columns.iter().zip(values) {
                    @if let Some(value) = value {
                        @let label = format!("{}: {}", column.from, scale.show(value));
                        @let height = if top > 0.0 { value / top * 100.0 } else { 0.0 };
                        li title=(label) { i role="img" aria-label=(label) style=(format!("height:{height:.1}%")) {} }
                    } @else { li aria-hidden="true" {} }
                }
            }
            .axis aria-hidden="true" {
                @for day in columns.first().map(|column| column.from).into_iter().chain([last]) {
                    small { (day.strftime("%-d %b %Y")) }
                }
            }
        }
    }
}
