//! A list to search and choose from.

use std::collections::HashSet;
use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use uncut_protocol::front_end::Choice;
use unicode_segmentation::UnicodeSegmentation;

use crate::text::{Line, View};
use crate::theme;

const PAGE: usize = 10;
/// A longer label holds almost any few letters in order.
const MAX_FUZZY_BYTES: usize = 80;
/// More than any row shows.
const MAX_SHOWN_CHARACTERS: usize = 500;
const CURRENT: &str = " (current)";

#[derive(Debug, PartialEq)]
pub enum Action {
    Handled,
    Chosen(Choice),
    /// Esc or Ctrl-C.
    Cancelled,
}

pub struct Picker {
    title: String,
    choices: Vec<Choice>,
    /// All that can be searched of each choice, in lower case.
    searched: Vec<String>,
    query: String,
    /// The ids of choices that hold the query in more than is shown of them.
    found: HashSet<String>,
    matching: Vec<usize>,
    selected: usize,
}

impl Picker {
    pub fn new(title: &str, choices: Vec<Choice>) -> Self {
        let searched = |choice: &Choice| format!("{}\n{}\n{}", choice.label, choice.detail, choice.id).to_lowercase();
        Self {
            title: title.to_owned(),
            searched: choices.iter().map(searched).collect(),
            query: String::new(),
            found: HashSet::new(),
            matching: (0..choices.len()).collect(),
            selected: choices.iter().position(|choice| choice.current).unwrap_or(0),
            choices,
        }
    }

    pub fn key(&mut self, key: KeyEvent) -> Action {
        let count = self.matching.len().max(1);
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Up, _) | (KeyCode::Char('p' | 's'), true) => self.selected = (self.selected + count - 1) % count,
            (KeyCode::Down | KeyCode::Tab, _) | (KeyCode::Char('n' | 'r'), true) => {
                self.selected = (self.selected + 1) % count;
            }
            (KeyCode::PageUp, _) => self.selected = self.selected.saturating_sub(PAGE),
            (KeyCode::PageDown, _) => self.selected = (self.selected + PAGE).min(count - 1),
            (KeyCode::Home, _) => self.selected = 0,
            (KeyCode::End, _) => self.selected = count - 1,
            (KeyCode::Enter, _) => {
                if let Some(&index) = self.matching.get(self.selected) {
                    return Action::Chosen(self.choices[index].clone());
                }
            }
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => return Action::Cancelled,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                self.shorten(self.query.grapheme_indices(true).next_back().map_or(0, |(at, _)| at));
            }
            (KeyCode::Char('w'), true) => self.shorten(self.query.trim_end().rfind(' ').map_or(0, |at| at + 1)),
            (KeyCode::Char('u'), true) => self.shorten(0),
            (KeyCode::Char(character), false) => self.paste(character.encode_utf8(&mut [0; 4])),
            _ => {}
        }
        Action::Handled
    }

    /// Adds to the search.
    pub fn paste(&mut self, text: &str) {
        self.query.push_str(&one_row(text));
        self.found.clear();
        self.search();
    }

    /// Keeps the search, and the selection if it is still there.
    pub fn replace(&mut self, choices: Vec<Choice>) {
        let selected = self.matching.get(self.selected).map(|index| self.choices[*index].id.clone());
        *self = Self { query: std::mem::take(&mut self.query), ..Self::new(&self.title, choices) };
        self.search();
        self.selected =
            self.matching.iter().position(|index| Some(&self.choices[*index].id) == selected.as_ref()).unwrap_or(0);
    }

    pub fn query(&self) -> &str {
        &self.query
    }

    /// Adds what the host found for `query`, unless that has changed since.
    pub fn add_found(&mut self, query: &str, ids: Vec<String>) {
        if query == self.query {
            let selected = self.matching.get(self.selected).copied().filter(|_| self.selected > 0);
            self.found = ids.into_iter().collect();
            self.search();
            self.selected = self.matching.iter().position(|index| Some(*index) == selected).unwrap_or(0);
        }
    }

    fn shorten(&mut self, length: usize) {
        self.query.truncate(length);
        self.found.clear();
        self.search();
    }

    /// Keeps the choices that hold every word, in their order. Failing that, those with the letters in order.
    fn search(&mut self) {
        let query = self.query.to_lowercase();
        let has_words = |index: &usize| query.split_whitespace().all(|word| self.searched[*index].contains(word));
        self.matching = (0..self.choices.len()).filter(has_words).collect();
        self.matching.sort_by_key(|index| !self.choices[*index].label.eq_ignore_ascii_case(query.trim()));
        let is_found = |index: &usize| self.found.contains(&self.choices[*index].id) && !has_words(index);
        self.matching.extend((0..self.choices.len()).filter(is_found));
        if self.matching.is_empty() && query.len() <= MAX_FUZZY_BYTES {
            let matcher = SkimMatcherV2::default().ignore_case();
            let short = self.choices.iter().enumerate().filter(|(_, choice)| choice.label.len() <= MAX_FUZZY_BYTES);
            let mut scored: Vec<_> = short
                .filter_map(|(index, choice)| Some((index, matcher.fuzzy_match(&choice.label, &query)?)))
                .collect();
            scored.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
            self.matching = scored.into_iter().map(|(index, _)| index).collect();
        }
        self.selected = 0;
    }

    /// At most `height` rows.
    pub fn view(&self, width: usize, height: usize) -> View {
        let search = Line::new("Search: ", theme::DIM).with(&self.query, theme::PLAIN);
        let search = search.wrap_anywhere(width.saturating_sub(1)).pop().unwrap_or_default();
        let cursor = (height > 1).then_some((1, search.width()));
        let mut lines = vec![Line::new(&self.title, theme::BOLD), search];
        let shown = window(self.matching.len(), self.selected, height.saturating_sub(3).clamp(1, PAGE));
        let choices: Vec<_> = self.matching[shown.clone()].iter().map(|index| &self.choices[*index]).collect();
        lines.extend(rows(&choices, self.selected - shown.start, width));
        let place = match self.matching.len() {
            0 if self.choices.is_empty() => "Nothing here yet".to_owned(),
            0 => "No match".to_owned(),
            count => format!("{}/{count} · Enter chooses", self.selected + 1),
        };
        lines.push(Line::new(format!("  {place} · Esc closes"), theme::DIM));
        View { lines: lines.into_iter().take(height).map(|line| line.clip(width)).collect(), cursor }
    }
}

/// Which of `count` rows to show in `height`, with `selected` among them.
pub fn window(count: usize, selected: usize, height: usize) -> Range<usize> {
    let start = selected.saturating_sub(height / 2).min(count.saturating_sub(height));
    start..count.min(start + height)
}

/// A row for each choice, with the details in a column.
pub fn rows(choices: &[&Choice], selected: usize, width: usize) -> Vec<Line> {
    let label = |(index, choice): (usize, &&Choice)| {
        let (mark, style) = if index == selected { ("› ", theme::SELECTED) } else { ("  ", theme::PLAIN) };
        let current = if choice.current { CURRENT } else { "" };
        let detail = if choice.detail.is_empty() { 0 } else { uncut_text::width(&one_row(&choice.detail)) + 2 };
        let room = width.saturating_sub(detail.min(width / 3) + current.len());
        Line::new(mark, style).with(one_row(&choice.label), style).clip(room).with(current, theme::DIM)
    };
    let labels: Vec<_> = choices.iter().enumerate().map(label).collect();
    let column = labels.iter().map(Line::width).max().unwrap_or(0) + 2;
    let row = |(label, choice): (Line, &&Choice)| {
        let gap = " ".repeat(if choice.detail.is_empty() { 0 } else { column - label.width() });
        label.with(gap, theme::PLAIN).with(one_row(&choice.detail), theme::DIM).clip(width)
    };
    labels.into_iter().zip(choices).map(row).collect()
}

fn one_row(text: &str) -> String {
    text.chars().take(MAX_SHOWN_CHARACTERS).map(|c| if matches!(c, '\n' | '\r' | '\t') { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picker(labels: impl IntoIterator<Item = String>, current: usize) -> Picker {
        let choice =
            |(n, label)| Choice { id: format!("id{n}"), label, detail: format!("d{n}"), current: n == current };
        Picker::new("Pick", labels.into_iter().enumerate().map(choice).collect())
    }

    fn chosen(picker: &mut Picker) -> Option<String> {
        let Action::Chosen(choice) = picker.key(KeyCode::Enter.into()) else { return None };
        Some(choice.label)
    }

    #[test]
    fn words_match_in_any_order_and_case_and_then_letters_do() {
        let labels = ["gpt-5.5-mini", "gpt-5.5", "Починить сборку CI"].map(String::from);
        let cases = [("ci ПОЧИН", Some(2)), ("gpt-5.5", Some(1)), ("g55mini", Some(0)), ("id2", Some(2)), ("zz", None)];
        for (query, expected) in cases {
            let mut picker = picker(labels.clone(), 0);
            picker.paste(query);
            assert_eq!(chosen(&mut picker), expected.map(|index| labels[index].clone()), "{query}");
        }
    }

    #[test]
    fn the_current_choice_starts_selected_and_in_view_at_any_size() {
        let mut picker = picker((0..500).map(|n| format!("{n} 漢字\n{}", "long ".repeat(n))), 250);
        for (width, height) in [(40, 8), (120, 40), (20, 3), (0, 0), (1, 1)] {
            let lines = picker.view(width, height).lines;
            assert!(lines.len() <= height && lines.iter().all(|line| line.width() <= width));
            assert!(height < 3 || lines.iter().any(|line| line.text().starts_with("› 2")));
        }
        picker.key(KeyCode::End.into());
        picker.key(KeyCode::Down.into());
        assert!(chosen(&mut picker).unwrap().starts_with("0 "));
        assert_eq!(picker.key(KeyCode::Esc.into()), Action::Cancelled);
    }
}
