//! Follows a session's updates, and turns a signal into its closing.

use tokio::sync::mpsc::UnboundedReceiver;
use uncut_protocol::front_end::Update;
use uncut_protocol::{Event, Input, TurnEnd, Unread};
use uncut_runtime::SessionHandle;

use crate::exit::Exit;
use crate::print::report::Report;
use crate::signals::Signals;

pub struct Client {
    pub session: SessionHandle,
    updates: UnboundedReceiver<Update>,
    pub signals: Signals,
    pub report: Report,
    pub first_signal: Option<Exit>,
    /// Input that comes just as a turn ends starts another, so the last one counts.
    pub last_end: Option<TurnEnd>,
    pub unread: Vec<Unread>,
    pub returned: Vec<Input>,
    /// The run's own prompt. Any other text came from another client.
    pub first_text: Option<String>,
}

impl Client {
    pub fn new(session: SessionHandle, updates: UnboundedReceiver<Update>, signals: Signals, report: Report) -> Self {
        Self {
            session,
            updates,
            signals,
            report,
            first_signal: None,
            last_end: None,
            unread: Vec::new(),
            returned: Vec::new(),
            first_text: None,
        }
    }

    /// Reports the session's updates until `work` is done. Returns `None` if the session closes first.
    pub async fn follow<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                exit = self.signals.next() => self.on_signal(exit),
                done = &mut work => return Some(done),
                update = self.updates.recv() => self.on_update(update?),
            }
        }
    }

    pub fn show_waiting_updates(&mut self) {
        while let Ok(update) = self.updates.try_recv() {
            self.on_update(update);
        }
    }

    /// Hooks at the session's end still run after a signal that stops the turn, but not after a later one.
    fn on_signal(&mut self, exit: Exit) {
        if self.first_signal.is_some() || self.last_end.is_some() {
            self.session.close_now()
        } else {
            self.session.close()
        }
        self.first_signal.get_or_insert(exit);
    }

    fn on_update(&mut self, update: Update) {
        match update {
            Update::Event(event) => {
                if let Event::TurnEnded { end, unread, .. } = &event {
                    (self.last_end, self.unread) = (Some(end.clone()), unread.clone());
                }
                self.report.on(event);
            }
            Update::Returned(input) => self.returned.push(input),
            Update::Refused(why) => self.last_end = Some(TurnEnd::Failed(why)),
            _ => {}
        }
    }
}
