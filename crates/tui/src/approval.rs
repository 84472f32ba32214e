//! The question before a tool acts. What it is about is printed above it, in the transcript.
//!
//! The user may be writing a message when it appears, so a key answers only if it cannot be part of one.

use std::time::{Duration, Instant};

use anstyle::Style;
use crossterm::event::{KeyCode, KeyEvent};
use uncut_protocol::{Action, ApprovalRequest, Decision};

use crate::text::{Line, prefixed};
use crate::theme::{DIM, PLAIN, SELECTED, WARNING};

/// The question takes no key until it has been on the screen this long with the keyboard still.
const QUIET_BEFORE: Duration = Duration::from_millis(500);
/// A key that another follows within this time was the start of a message.
const QUIET_AFTER: Duration = Duration::from_millis(750);

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// The key belongs to the composer.
    ForComposer,
    Moved,
    /// The user chose not to allow always after all.
    WentBack,
    Decided(Decision),
}

/// What the composer holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Writing {
    Nothing,
    Draft,
    /// A draft in which ↓ moves the cursor, or moves through a list.
    DraftThatTakesDown,
}

pub struct Question {
    pub id: u64,
    pub call_id: String,
    /// The draft has a letter that was typed to choose an option, just before its cursor.
    pub letter_in_draft: bool,
    options: Vec<Choice>,
    /// The second question, which comes before `Decision::Always`.
    confirmation: String,
    stage: Stage,
}

struct Choice {
    letter: char,
    label: String,
    decision: Decision,
}

#[derive(Clone, Copy)]
enum Stage {
    /// Every key goes to the composer.
    WaitingForQuiet {
        until: Instant,
    },
    Listening,
    /// The user moved to this option with an arrow.
    Selected(usize),
    /// This option is the answer unless another key comes first.
    Tentative {
        index: usize,
        until: Instant,
    },
    ConfirmingAlways {
        yes_selected: bool,
    },
}

impl Question {
    pub fn new(id: u64, call_id: &str, request: &ApprovalRequest, now: Instant) -> Self {
        let always = match (&request.action, &request.prefix) {
            (Action::ServerCall { tool, .. }, _) => Some((
                format!("Yes, and allow {tool} until uncut ends"),
                format!("Allow every call to {tool} until uncut ends?"),
            )),
            (Action::Host(host), _) => Some((
                format!("Yes, and always allow {host}"),
                format!("Add {host} to `network.allow`, for every project?"),
            )),
            (_, Some(prefix)) => Some((
                format!("Yes, and always allow `{}`", prefix.join(" ")),
                format!("Save a rule that lets `{}` run outside the sandbox, in every project?", prefix.join(" ")),
            )),
            (_, None) => None,
        };
        let (always, confirmation) = always.unzip();
        let choice = |letter, label: &str, decision| Choice { letter, label: label.into(), decision };
        let mut options = vec![choice('y', "Yes", Decision::Once)];
        if matches!(request.action, Action::Host(_) | Action::Folder { .. }) {
            options.push(choice('s', "Yes, for this session", Decision::Session));
        }
        options.extend(always.map(|label| choice('a', &label, Decision::Always)));
        options.push(choice('n', "No", Decision::Refused("the user said no".into())));
        Self {
            id,
            call_id: call_id.into(),
            letter_in_draft: false,
            options,
            confirmation: confirmation.unwrap_or_default(),
            stage: Stage::WaitingForQuiet { until: now + QUIET_BEFORE },
        }
    }

    /// The user is busy with something else, so any choice under way is dropped and its letter stays in the draft.
    pub fn wait_for_quiet(&mut self, now: Instant) {
        self.stage = Stage::WaitingForQuiet { until: now + QUIET_BEFORE };
        self.letter_in_draft = false;
    }

    /// When `time_passed` has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        match self.stage {
            Stage::WaitingForQuiet { until } | Stage::Tentative { until, .. } => Some(until),
            _ => None,
        }
    }

    /// Call it only when no key waits to be handled, since that key may have come in time.
    pub fn time_passed(&mut self, now: Instant) -> Option<Decision> {
        match self.stage {
            Stage::WaitingForQuiet { until } if until <= now => self.stage = Stage::Listening,
            Stage::Tentative { index, until } if until <= now => return Some(self.options[index].decision.clone()),
            _ => {}
        }
        None
    }

    pub fn key(&mut self, key: KeyEvent, writing: Writing, now: Instant) -> Answer {
        let answer = if key.modifiers.is_empty() { self.take_key(key.code, writing, now) } else { None };
        answer.unwrap_or_else(|| {
            self.wait_for_quiet(now);
            Answer::ForComposer
        })
    }

    /// `None` if the key means nothing to the question.
    fn take_key(&mut self, key: KeyCode, writing: Writing, now: Instant) -> Option<Answer> {
        let last = self.options.len() - 1;
        self.stage = match (self.stage, key) {
            (Stage::Listening, KeyCode::Down) if writing == Writing::Nothing => Stage::Selected(1),
            (Stage::Listening, KeyCode::Down) if writing == Writing::Draft => Stage::Selected(0),
            // A held Enter that has just sent the draft repeats after a pause, so it too must stand alone.
            (Stage::Listening, KeyCode::Enter) if writing == Writing::Nothing => {
                Stage::Tentative { index: 0, until: now + QUIET_AFTER }
            }
            (Stage::Listening, KeyCode::Char(letter)) if writing == Writing::Nothing => {
                return self.letter(letter, now);
            }
            (Stage::Selected(_), KeyCode::Char(letter)) => return self.letter(letter, now),
            (Stage::Selected(index), KeyCode::Up) => Stage::Selected(index.saturating_sub(1)),
            (Stage::Selected(index), KeyCode::Down) => Stage::Selected(last.min(index + 1)),
            (Stage::Selected(index), KeyCode::Enter) => match &self.options[index].decision {
                Decision::Always => Stage::ConfirmingAlways { yes_selected: false },
                decision => return Some(Answer::Decided(decision.clone())),
            },
            (Stage::Tentative { index, .. }, KeyCode::Enter) if self.letter_in_draft => {
                return Some(Answer::Decided(self.options[index].decision.clone()));
            }
            // No letter confirms, so no sentence can.
            (Stage::ConfirmingAlways { .. }, KeyCode::Up | KeyCode::Down) => {
                Stage::ConfirmingAlways { yes_selected: key == KeyCode::Down }
            }
            (Stage::ConfirmingAlways { yes_selected: true }, KeyCode::Enter) => {
                return Some(Answer::Decided(Decision::Always));
            }
            (Stage::ConfirmingAlways { yes_selected: false }, KeyCode::Enter) => {
                self.stage = Stage::WaitingForQuiet { until: now + QUIET_BEFORE };
                return Some(Answer::WentBack);
            }
            _ => return None,
        };
        Some(Answer::Moved)
    }

    /// The letter goes into the draft as well, where it stays if it turns out to begin a message.
    fn letter(&mut self, letter: char, now: Instant) -> Option<Answer> {
        let index = self.options.iter().position(|option| option.letter == letter)?;
        self.stage = match self.options[index].decision {
            Decision::Always => Stage::ConfirmingAlways { yes_selected: false },
            _ => Stage::Tentative { index, until: now + QUIET_AFTER },
        };
        self.letter_in_draft = true;
        Some(Answer::ForComposer)
    }

    pub fn rows(&self, writing: Writing, width: usize) -> Vec<Line> {
        let (current, hint) = match (self.stage, writing) {
            (Stage::ConfirmingAlways { yes_selected }, _) => return self.confirmation_rows(yes_selected, width),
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
            rows.extend(hanging(&format!("  {mark} {}  ", option.letter), &option.label, style, width));
        }
        rows.push(Line::new(format!("  {hint} · Esc stops the turn"), DIM));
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
