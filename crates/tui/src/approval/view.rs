//! A question as rows on the screen.

use anstyle::Style;

use super::question::{Question, Stage, Subject, Writing};
use crate::text::{Line, prefixed};
use crate::theme::{DIM, PLAIN, SELECTED, WARNING};

impl Question {
    pub fn rows(&self, writing: Writing, width: usize) -> Vec<Line> {
        let (current, hint) = match (self.stage, writing) {
            (Stage::ConfirmingAlways { yes_selected }, _) => return self.confirmation_rows(yes_selected, width),
            (Stage::TakingText, _) => {
                (self.options.iter().position(|option| option.decision.is_none()), "Write it below · Enter sends it")
            }
            (Stage::Tentative { index, .. }, _) => (Some(index), "Typing cancels"),
            (Stage::Selected(index), _) => (Some(index), "Enter answers"),
            (Stage::Listening, Writing::Nothing) => (Some(0), "Enter answers"),
            (_, Writing::Nothing) => (None, "Enter answers"),
            _ => (None, "↓ to answer"),
        };
        let mut rows = Vec::new();
        for (index, option) in self.options.iter().enumerate() {
            let (mark, style) = match current {
                Some(at) if at == index => ('›', SELECTED),
                Some(_) => (' ', PLAIN),
                None => (' ', DIM),
            };

            rows.extend(hanging(
                &format!("  {mark} {}  ", option.letter.to_string().replace('\t', " ")),
                &option.label,
                style,
                width,
            ));
        }
        let escape = if self.subject == Subject::Plan { "Esc closes" } else { "Esc stops the turn" };
        rows.push(Line::new(format!("  {hint} · {escape}"), DIM));
        rows
    }

    fn confirmation_rows(&self, yes_selected: bool, width: usize) -> Vec<Line> {
        let mut rows = hanging("  ", &self.confirmation, WARNING, width);
        for (label, is_selected) in [("No, go back", !yes_selected), ("Yes, stop asking", yes_selected)] {
            let (mark, style) = if is_selected { ("  › ", SELECTED) } else { ("    ", PLAIN) };
            rows.extend(hanging(mark, label, style, width));
        }
        rows.push(Line::new("  ↓ and Enter confirm · Esc stops the turn", DIM));
        rows
    }
}

/// `text` wrapped to the right of `lead`.
fn hanging(lead: &str, text: &str, style: Style, width: usize) -> Vec<Line> {
    let lead = Line::new(lead, style);
    let indent = Line::new(" ".repeat(lead.width()), PLAIN);
    prefixed(Line::new(text, style).wrap(width.saturating_sub(lead.width())), &lead, &indent)
}
