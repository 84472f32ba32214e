//! Sending a session's updates to all its subscribers. Each has a queue of its own, so a slow one holds nobody up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use uncut_local::{Bytes, Consent, Operator};
use uncut_protocol::front_end::{Status, Update};
use uncut_protocol::{Event, Events};

#[derive(Clone, Default)]
pub struct UpdateSender(Arc<Mutex<Subscribers>>);

#[derive(Default)]
struct Subscribers {
    queues: Vec<UnboundedSender<Update>>,
    /// For those who subscribe late.
    latest_status: Option<Status>,
    is_closed: bool,
}

impl UpdateSender {
    pub fn subscribe(&self) -> UnboundedReceiver<Update> {
        let (queue, updates) = unbounded_channel();
        let mut subscribers = self.subscribers();
        if let Some(status) = &subscribers.latest_status {
            let _ = queue.send(Update::Status(status.clone()));
        }
        if !subscribers.is_closed {
            subscribers.queues.push(queue);
        }
        updates
    }

    pub fn send(&self, update: Update) {
        let mut subscribers = self.subscribers();
        if let Update::Status(status) = &update {
            subscribers.latest_status = Some(status.clone());
        }
        subscribers.queues.retain(|queue| !queue.is_closed());
        // The last one gets the original, so that a lone subscriber costs no copy.
        let Some((last, others)) = subscribers.queues.split_last() else { return };
        for queue in others {
            let _ = queue.send(update.clone());
        }
        let _ = last.send(update);
    }

    pub fn emit(&self, event: Event) {
        self.send(match event {
            Event::Unused(input) => Update::Returned(input),
            event => Update::Event(event),
        });
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice(text.into()));
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            self.emit(Event::Warning(warning));
        }
    }

    pub fn refuse(&self, error: &anyhow::Error) {
        self.send(Update::Refused(format!("{error:#}")));
    }

    pub fn events(&self) -> Events {
        let sender = self.clone();
        Events::new(move |event| sender.emit(event))
    }

    /// Ends each subscription after the updates that it holds.
    pub fn close(&self) {
        let mut subscribers = self.subscribers();
        subscribers.queues.clear();
        subscribers.is_closed = true;
    }

    fn subscribers(&self) -> MutexGuard<'_, Subscribers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells of a local model's set-up in notices, and asks no question.
pub struct NoticeOperator {
    events: Events,
    consents: bool,
    step: Mutex<String>,
}

impl NoticeOperator {
    pub fn new(events: Events, consents: bool) -> Self {
        Self { events, consents, step: Mutex::default() }
    }
}

#[async_trait]
impl Operator for NoticeOperator {
    async fn consent(&self, _action: &str) -> Consent {
        if self.consents { Consent::Given } else { Consent::Unattended }
    }

    fn notice(&self, text: &str) {
        self.events.emit(Event::Notice(text.into()));
    }

    fn progress(&self, name: &str, _bytes: Option<Bytes>) {
        let mut step = self.step.lock().unwrap_or_else(PoisonError::into_inner);
        if *step != name {
            *step = name.into();
            self.notice(name);
        }
    }
}
