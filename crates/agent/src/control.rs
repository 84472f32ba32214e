//! Commands from a front end, waiting for the loop to reach the point where they apply.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Command, Decision, Input};

/// Sends commands to an agent, from any thread.
#[derive(Clone, Default)]
pub struct Handle(Arc<Mutex<Inbox>>);

#[derive(Default)]
struct Inbox {
    inputs: Vec<Input>,
    input_came: watch::Sender<()>,
    cancel: CancellationToken,
    questions: HashMap<u64, oneshot::Sender<Decision>>,
    last_question: u64,
    wants_compaction: bool,
}

impl Handle {
    pub fn send(&self, command: Command) {
        match command {
            Command::Steer(input) => {
                self.inbox().inputs.push(input);
                self.inbox().input_came.send_replace(());
            }
            Command::Interrupt => self.inbox().cancel.cancel(),
            // Whoever holds the handle does that, with `take_inputs`.
            Command::TakeBack => {}
            Command::Compact => self.inbox().wants_compaction = true,
            Command::Decide { id, decision } => {
                if let Some(question) = self.inbox().questions.remove(&id) {
                    // The call has stopped waiting if the turn was interrupted.
                    let _ = question.send(decision);
                }
            }
        }
    }

    /// Takes back input that no turn has used yet.
    pub fn take_inputs(&self) -> Vec<Input> {
        std::mem::take(&mut self.inbox().inputs)
    }

    pub(crate) fn next_input(&self) -> Option<Input> {
        let inputs = &mut self.inbox().inputs;
        (!inputs.is_empty()).then(|| inputs.remove(0))
    }

    /// Returns once there is input for the next step.
    pub async fn input_arrives(&self) {
        let mut came = self.inbox().input_came.subscribe();
        while !self.has_inputs() && came.changed().await.is_ok() {}
    }

    pub(crate) fn has_inputs(&self) -> bool {
        !self.inbox().inputs.is_empty()
    }

    pub(crate) fn take_compaction_request(&self) -> bool {
        std::mem::take(&mut self.inbox().wants_compaction)
    }

    pub(crate) fn expect_decision(&self) -> (u64, oneshot::Receiver<Decision>) {
        let ((question, answer), mut inbox) = (oneshot::channel(), self.inbox());
        inbox.last_question += 1;
        let id = inbox.last_question;
        inbox.questions.insert(id, question);
        (id, answer)
    }

    pub(crate) fn cancel_token(&self) -> CancellationToken {
        self.inbox().cancel.clone()
    }

    /// An interrupt ends one turn, not the next as well.
    pub(crate) fn finish_turn(&self) {
        let mut inbox = self.inbox();
        inbox.cancel = CancellationToken::new();
        inbox.questions.clear();
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
