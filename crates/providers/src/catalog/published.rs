//! The published facts about models, in `models.tsv`, which `scripts/update_models.py` writes.
//!
//! Only the rows that are asked for are parsed, so the size of the table does not slow the start.

use uncut_protocol::{PriceTier, Prices};

use super::name::{bare, is_regional, is_same, without_date};
use super::rule::Rule;

const TABLE: &str = include_str!("../../models.tsv");
const REGIONAL_FACTOR: f64 = 1.1;

/// A row that holds for a model on any server: its maker shares no weights.
const CLOSED: &str = "*closed";
/// A row that holds on any hosted server. A local one may have a smaller copy under the same name.
const OPEN: &str = "*open";

/// The maker's facts about a model, and then this provider's.
pub(super) fn rules(provider_id: &str, name: &str, is_local: bool) -> impl Iterator<Item = Rule> {
    let of_maker = find(CLOSED, name).or_else(|| if is_local { None } else { find(OPEN, name) });
    let factor = if is_regional(name) { REGIONAL_FACTOR } else { 1.0 };
    let own = if is_local { None } else { find(provider_id, name) };
    of_maker.map(|row| rule(row, factor)).into_iter().chain(own.map(|row| rule(row, 1.0)))
}

pub(super) fn names(provider_id: &str) -> impl Iterator<Item = &'static str> {
    rows_of(provider_id).filter_map(|row| row.split('\t').next())
}

/// The rows under the line `[section]`.
fn rows_of(section: &str) -> impl Iterator<Item = &'static str> {
    let start = memchr::memmem::find(TABLE.as_bytes(), format!("\n[{section}]\n").as_bytes());
    start.map_or("", |start| &TABLE[start + 1..]).lines().skip(1).take_while(|line| !line.is_empty())
}

fn find(section: &str, name: &str) -> Option<&'static str> {
    let named = |name: &str| rows_of(section).find(|row| is_same(bare(row.split('\t').next().unwrap_or(row)), name));
    let (name, undated) = (bare(name), without_date(bare(name)));
    named(name).or_else(|| if undated == name { None } else { named(undated) })
}

/// An empty cell says nothing.
fn rule(row: &str, price_factor: f64) -> Rule {
    let cells: Vec<&str> = row.split('\t').collect();
    let cell = |index: usize| cells.get(index).copied().filter(|cell| !cell.is_empty());
    let count = |index| cell(index)?.parse::<u64>().ok();
    let numbers = |index| Some(cell(index)?.split(' ').filter_map(|number| number.parse().ok()).collect::<Vec<f64>>());
    let mut rule = Rule::default();
    rule.names = cell(0).map(str::to_owned).into_iter().collect();
    (rule.context_window, rule.max_output_tokens) = (count(1), count(2));
    if let Some(&[input, cache_read, cache_write, output]) = numbers(3).as_deref() {
        let [input, cache_read, cache_write, output] =
            [input, cache_read, cache_write, output].map(|price| price * price_factor);
        rule.prices = Some(Prices { input, cache_read, cache_write, output });
    }
    if let Some(&[above, input_factor, output_factor]) = numbers(4).as_deref() {
        rule.price_tier = Some(PriceTier { above_input_tokens: above as u64, input_factor, output_factor });
    }
    (rule.images, rule.reasoning) = (cell(5).map(|word| word == "yes"), cell(6).map(|word| word == "yes"));
    rule.efforts = cell(7).map(|levels| levels.split(' ').filter(|level| *level != "-").map(str::to_owned).collect());
    rule
}
