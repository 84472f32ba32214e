//! Questions: asking one at a time, and sending the answers.

use std::time::Instant;

use crossterm::event::KeyEvent;
use uncut_protocol::front_end::Order;
use uncut_protocol::{ApprovalRequest, Command, Decision};

use super::state::App;
use crate::approval::{Answer, Question, Subject, Writing};

impl App {
    pub(super) fn add_question(&mut self, id: u64, call_id: &str, request: &ApprovalRequest, now: Instant) {
        self.later_questions.push_back((Question::new(id, call_id, request, now), request.clone()));
        self.ask_next_question(now);
    }

    pub(super) fn remove_question(&mut self, id: u64, now: Instant) {
        self.later_questions.retain(|(question, _)| question.id() != Some(id));
        self.question.take_if(|question| question.id() == Some(id));
        self.ask_next_question(now);
    }

    /// Returns false if no such question was there.
    pub(super) fn drop_plan_question(&mut self) -> bool {
        self.question.take_if(|question| question.subject == Subject::Plan).is_some()
    }

    fn ask_next_question(&mut self, now: Instant) {
        let is_stopping = self.activity.as_ref().is_some_and(|activity| activity.stopping);
        if self.question.is_none()
            && !is_stopping
            && let Some((mut question, request)) = self.later_questions.pop_front()
        {
            self.transcript.proposal(&request);
            question.wait_for_quiet(now);
            self.question = Some(question);
            self.call_the_user();
        }
    }

    pub(super) fn writing(&self) -> Writing {
        if self.composer.is_empty() {
            Writing::Nothing
        } else if self.composer.takes_down() {
            Writing::DraftThatTakesDown
        } else {
            Writing::Draft
        }
    }

    /// Returns false if the key is for something else.
    pub(super) fn question_takes(&mut self, key: KeyEvent, now: Instant) -> bool {
        let writing = self.writing();
        let Some(question) = &mut self.question else { return false };
        match question.key(key, writing, now) {
            Answer::ForComposer => return false,
            Answer::Moved => {}
            Answer::WentBack => self.remove_chosen_letter(),
            Answer::Written => {
                let decision = question.decision_with(self.composer.take_text().trim());
                self.decide(decision, now);
            }
            Answer::Decided(decision) => self.decide(decision, now),
        }
        true
    }

    /// Input went elsewhere, so the user is not answering.
    pub(super) fn postpone_question(&mut self, now: Instant) {
        if let Some(question) = &mut self.question {
            question.wait_for_quiet(now);
        }
    }

    pub(super) fn paste_begun(&mut self, now: Instant) {
        let writing = self.writing();
        if let Some(question) = &mut self.question {
            question.text_begun(writing, now);
        }
    }

    /// Call it only when no key waits to be handled.
    pub fn time_passed(&mut self, now: Instant) {
        if let Some(decision) = self.question.as_mut().and_then(|question| question.time_passed(now)) {
            self.decide(decision, now);
        }
    }

    fn decide(&mut self, decision: Decision, now: Instant) {
        self.remove_chosen_letter();
        let Some(question) = self.question.take() else { return };
        match (question.subject, decision) {
            (Subject::Approval { id, call_id }, decision) => {
                self.transcript.answered(&call_id, &decision);
                self.order(Order::Control(Command::Decide { id, decision }));
            }
            (Subject::Question { id }, decision) => {
                self.transcript.answered("", &decision);
                self.order(Order::Control(Command::Decide { id, decision }));
            }
            (Subject::Plan, Decision::Refused(_)) => {}
            (Subject::Plan, decision) => self.order(Order::CarryOutPlan { fresh: decision == Decision::Session }),
        }
        self.ask_next_question(now);
    }

    fn remove_chosen_letter(&mut self) {
        if let Some(question) = &mut self.question
            && std::mem::take(&mut question.letter_in_draft)
        {
            self.composer.remove_last_typed();
        }
    }
}
