//! Tables. `page.js` sorts, filters and extends them; with no script they show every row.

use maud::{Markup, html};
use uncut_protocol::Cost;
use uncut_text::printable_line;

use super::figures::{percent, short};

pub(super) struct Table<'a> {
    pub title: &'a str,
    /// A name that starts with `#` heads a column of numbers.
    pub columns: &'a [&'a str],
    /// The browser lays out only this many rows at first, however many there are.
    pub first_rows: usize,
    /// On a narrow screen, each row becomes a block.
    pub stacks: bool,
}

impl<'a> Table<'a> {
    pub fn new(title: &'a str, columns: &'a [&'a str]) -> Self {
        Self { title, columns, first_rows: 8, stacks: false }
    }

    pub fn of(self, rows: impl IntoIterator<Item = Markup>) -> Markup {
        html! {
            .table.stacks[self.stacks] data-rows=(self.first_rows) {
                .caption { h3 { (self.title) } }
                .scroll role="group" aria-label=(self.title) tabindex="0" {
                    table aria-label=(self.title) {
                        thead { tr {
                            @for column in self.columns {
                                th.n[column.starts_with('#')] scope="col" { (column.trim_start_matches('#')) }
                            }
                        } }
                        tbody {
                            @for (index, row) in rows.into_iter().enumerate() {
                                tr hidden[index >= self.first_rows] { (row) }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn cell(text: &str) -> Markup {
    html! { td { (printable_line(text)) } }
}

pub(super) fn number_cell(value: u64) -> Markup {
    html! { td.n data-value=(value) { (short(value)) } }
}

/// `label` follows the number where a row has become a block.
pub(super) fn labelled_cell(value: u64, label: &str) -> Markup {
    html! { td.n data-value=(value) data-label=(label) { (short(value)) } }
}

pub(super) fn cached_cell(share: Option<f64>) -> Markup {
    html! { td.n data-value=(format!("{:.4}", share.unwrap_or(-1.0))) data-label="cached" { (percent(share)) } }
}

pub(super) fn cost_cell(cost: Cost) -> Markup {
    html! { td.n data-value=(format!("{:.4}", cost.known_dollars)) { (cost) } }
}
