//! What the host's updates do to the interface.

use std::time::Instant;

use uncut_protocol::Event;
use uncut_protocol::front_end::{Order, Status, Topic, Update};

use super::state::App;
use crate::approval::Question;
use crate::status::{Activity, Retry};
use crate::table;
use crate::transcript::inside;

impl App {
    pub fn update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.event(event),
            Update::Status(status) => self.set_status(status),
            Update::Opened if self.status.is_some() => {
                (self.pager, self.team) = (None, Vec::new());
                self.drop_plan_question();
                self.transcript.start_over();
            }
            Update::Said(text) => {
                self.transcript.said(&text, 0);
                self.shown_ahead = Some(text);
            }
            Update::Busy(true) => {
                self.has_rewound = false;
                self.drop_plan_question();
                self.activity.get_or_insert_with(Activity::begin);
            }
            Update::Busy(false) => self.work_ended(),
            Update::Found { query, ids } => {
                if let Some((picker, _)) = &mut self.picker {
                    picker.add_found(&query, ids);
                }
            }
            Update::Choices(topic, choices) => self.offer(topic, choices),
            Update::Table { title, rows } => {
                self.transcript.titled(&title, table::rows(&rows, inside(self.size.width)))
            }
            Update::Diff(diff) => self.transcript.diff(&diff),
            Update::Returned(input) => {
                let was_shown = self.shown_ahead.take_if(|text| *text == input.text).is_some();
                if self.take_waiting(&input.text).is_some() || was_shown || self.has_rewound {
                    self.composer.restore(input);
                } else {
                    self.transcript.notice(&format!("Another client's message was not sent: {}", input.text));
                }
            }
            Update::Refused(reason) => self.transcript.fail(&reason),
            _ => {}
        }
    }

    fn work_ended(&mut self) {
        let goes_on = !self.steering.is_empty() || !self.waiting_orders.is_empty();
        let is_planning = self.status.as_ref().is_some_and(|status| status.planning);
        if std::mem::take(&mut self.has_answered) && is_planning && !goes_on {
            self.question.get_or_insert_with(|| Question::about_plan(Instant::now()));
        }
        self.waiting_orders.clear();
        self.activity = None;
        self.transcript.work_ended();
        self.call_the_user();
    }

    fn event(&mut self, event: Event) {
        match (&event, &mut self.status, &mut self.activity) {
            (Event::Heard(text), ..) => {
                let is_shown = self.shown_ahead.take().as_ref() == Some(text);
                if !is_shown {
                    // If it was not waiting here, another client sent it.
                    let images = self.take_waiting(text).map_or(0, |(_, images)| images);
                    self.transcript.said(text, images);
                }
            }
            (Event::TurnEnded { end, .. }, ..) => self.has_answered = end.answer().is_some(),
            (Event::Team(agents), ..) => self.team.clone_from(agents),
            (Event::Spent(spent), Some(status), _) => status.spent += *spent,
            (Event::Context { tokens, window }, Some(status), _) => {
                (status.context_tokens, status.window) = (*tokens, *window);
            }
            (Event::Compacted { tokens_after, .. }, Some(status), _) => status.context_tokens = *tokens_after,
            (&Event::Retrying { attempt, of, wait, .. }, _, Some(activity)) => {
                activity.retry = Some(Retry { attempt, of, since: Instant::now(), wait });
            }
            (Event::ApprovalNeeded { id, call_id, request }, ..) => {
                self.add_question(*id, call_id, request, Instant::now())
            }
            (Event::ApprovalEnded(id), ..) => self.remove_question(*id, Instant::now()),
            _ => {}
        }
        self.transcript.on(event);
    }

    fn set_status(&mut self, status: Status) {
        if self.status.as_ref().is_none_or(|old| old.session_id != status.session_id) {
            self.composer.set_cwd(&status.cwd);
            self.order(Order::Ask(Topic::Skills));
            self.order(Order::Ask(Topic::Commands));
        }
        if !status.planning {
            self.drop_plan_question();
        }
        self.transcript.cwd.clone_from(&status.cwd);
        self.transcript.outputs.folder.clone_from(&status.outputs);
        self.status = Some(status);
        if let Some(input) = self.first_input.take_if(|_| !self.must_pick) {
            self.submit(input);
        }
    }

    fn take_waiting(&mut self, text: &str) -> Option<(String, usize)> {
        let index = self.steering.iter().position(|(waiting, _)| waiting == text)?;
        self.steering.remove(index)
    }
}
