//! A question's options, and what each key does to it.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use uncut_protocol::{Action, ApprovalRequest, Decision};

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
    /// The draft is the answer. [`Question::decision_with`] gives the decision.
    Written,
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

#[derive(Clone, PartialEq)]
pub enum Subject {
    Approval {
        id: u64,
        call_id: String,
    },
    /// A question of the model's or a server's.
    Question {
        id: u64,
    },
    /// Its decisions are [`Decision::Once`], [`Decision::Session`] for a new session, and a refusal.
    Plan,
}

pub struct Question {
    pub subject: Subject,
    /// The draft has a letter that was typed to choose an option, just before its cursor.
    pub letter_in_draft: bool,
    pub(super) options: Vec<Choice>,
    /// The second question, which comes before `Decision::Always`.
    pub(super) confirmation: String,
    pub(super) stage: Stage,
}

pub(super) struct Choice {
    pub(super) letter: char,
    pub(super) label: String,
    /// `None` for the option to write something.
    pub(super) decision: Option<Decision>,
}

fn choice(letter: char, label: &str, decision: Decision) -> Choice {
    Choice { letter, label: label.into(), decision: Some(decision) }
}

/// Its key is Tab, since a letter would have to wait for what follows it.
fn writing_choice(label: &str) -> Choice {
    Choice { letter: '\t', label: format!("{label} (Tab)"), decision: None }
}

#[derive(Clone, Copy)]
pub(super) enum Stage {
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
    /// Enter sends the draft as the answer.
    TakingText,
}

impl Question {
    pub fn new(id: u64, call_id: &str, request: &ApprovalRequest, now: Instant) -> Self {
        if let Action::Question(question) = &request.action {
            let option = |(digit, (label, about)): (char, &(String, String))| {
                let shown = if about.is_empty() { label.clone() } else { format!("{label} · {about}") };
                choice(digit, &shown, Decision::Answered(label.clone()))
            };
            let mut options: Vec<_> = ('1'..='9').zip(&question.options).map(option).collect();
            options.push(writing_choice(if options.is_empty() { "Write an answer" } else { "Write another answer" }));
            options.push(choice('0', "Do not answer", Decision::Refused("the user chose not to answer".into())));
            return Self::with(Subject::Question { id }, options, now);
        }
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

        let mut options = vec![choice('y', "Yes", Decision::Once)];
        if matches!(request.action, Action::Host(_) | Action::Folder { .. }) {
            options.push(choice('s', "Yes, for this session", Decision::Session));
        }
        options.extend(always.map(|label| choice('a', &label, Decision::Always)));
        options.push(choice('n', "No", Decision::Refused("the user said no".into())));
        options.push(writing_choice("No, and say why"));
        let subject = Subject::Approval { id, call_id: call_id.into() };
        Self { confirmation: confirmation.unwrap_or_default(), ..Self::with(subject, options, now) }
    }

    pub fn about_plan(now: Instant) -> Self {
        let options = vec![
            choice('1', "Carry out the plan", Decision::Once),
            choice('2', "Carry it out in a new session, which starts with the plan alone", Decision::Session),
            choice('3', "Keep planning", Decision::Refused(String::new())),
        ];
        Self::with(Subject::Plan, options, now)
    }

    fn with(subject: Subject, options: Vec<Choice>, now: Instant) -> Self {
        let stage = Stage::WaitingForQuiet { until: now + QUIET_BEFORE };
        Self { subject, letter_in_draft: false, options, confirmation: String::new(), stage }
    }

    /// The id that the host knows it by.
    pub fn id(&self) -> Option<u64> {
        match self.subject {
            Subject::Approval { id, .. } | Subject::Question { id } => Some(id),
            Subject::Plan => None,
        }
    }

    pub fn decision_with(&self, text: &str) -> Decision {
        match self.subject {
            Subject::Question { .. } => Decision::Answered(text.into()),
            _ => Decision::Refused(format!("the user said no: {text}")),
        }
    }

    /// The user is busy with something else, so any choice under way is dropped and its letter stays in the draft.
    pub fn wait_for_quiet(&mut self, now: Instant) {
        if !matches!(self.stage, Stage::TakingText) {
            self.stage = Stage::WaitingForQuiet { until: now + QUIET_BEFORE };
        }
        self.letter_in_draft = false;
    }

    /// What is begun under a question that has been seen is its answer. An approval takes no such chance.
    pub fn text_begun(&mut self, writing: Writing, now: Instant) {
        let has_seen_it = matches!((self.stage, writing), (Stage::Listening, Writing::Nothing)) || self.letter_in_draft;
        if has_seen_it && matches!(self.subject, Subject::Question { .. }) {
            self.stage = Stage::TakingText;
        }
        self.wait_for_quiet(now);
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
            Stage::Tentative { index, until } if until <= now => return self.options[index].decision.clone(),
            _ => {}
        }
        None
    }

    pub fn key(&mut self, key: KeyEvent, writing: Writing, now: Instant) -> Answer {
        let answer = if key.modifiers.is_empty() { self.take_key(key.code, writing, now) } else { None };
        answer.unwrap_or_else(|| {
            // A slash begins a command.
            let is_text =
                key.code.as_char().is_some_and(|it| it != '/') && (key.modifiers - KeyModifiers::SHIFT).is_empty();
            if is_text {
                self.text_begun(writing, now)
            } else {
                self.wait_for_quiet(now)
            }
            Answer::ForComposer
        })
    }

    /// `None` if the key means nothing to the question.
    fn take_key(&mut self, key: KeyCode, writing: Writing, now: Instant) -> Option<Answer> {
        let last = self.options.len() - 1;
        self.stage = match (self.stage, key) {
            (Stage::Listening, KeyCode::Down) if writing == Writing::Nothing => Stage::Selected(1),
            (Stage::Listening, KeyCode::Down) if writing == Writing::Draft => Stage::Selected(0),
            (Stage::Listening, KeyCode::Tab) if writing == Writing::Nothing => self.taking_text()?,
            (Stage::Selected(_), KeyCode::Tab) => self.taking_text()?,
            (Stage::TakingText, KeyCode::Enter) if writing != Writing::Nothing => return Some(Answer::Written),
            (Stage::TakingText, KeyCode::Up) if writing == Writing::Nothing => Stage::Selected(0),
            (Stage::Listening, KeyCode::Enter) if self.options[0].decision.is_none() && writing == Writing::Nothing => {
                Stage::TakingText
            }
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
                None => Stage::TakingText,
                Some(Decision::Always) => Stage::ConfirmingAlways { yes_selected: false },
                Some(decision) => return Some(Answer::Decided(decision.clone())),
            },
            (Stage::Tentative { index, .. }, KeyCode::Enter) if self.letter_in_draft => {
                return self.options[index].decision.clone().map(Answer::Decided);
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

    fn taking_text(&self) -> Option<Stage> {
        (self.subject != Subject::Plan).then_some(Stage::TakingText)
    }

    /// The letter goes into the draft as well, where it stays if it turns out to begin a message.
    fn letter(&mut self, letter: char, now: Instant) -> Option<Answer> {
        let index = self.options.iter().position(|option| option.letter == letter)?;
        self.stage = match self.options[index].decision {
            Some(Decision::Always) => Stage::ConfirmingAlways { yes_selected: false },
            _ => Stage::Tentative { index, until: now + QUIET_AFTER },
        };
        self.letter_in_draft = true;
        Some(Answer::ForComposer)
    }
}
