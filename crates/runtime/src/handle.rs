//! A client's end of a session.

use std::time::Duration;

use anyhow::Context;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, WeakUnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use uncut_protocol::front_end::{Link, Order, Status, Update};
use uncut_protocol::{Input, TurnEnd};
use uncut_session::Store;

use crate::review::Review;
use crate::updates::UpdateSender;

/// Sends orders to a session, from any thread. Clones reach the same session, and dropping the last one closes it.
///
/// Each method sends its request when it is called, so requests keep the order of the calls whenever their futures are
/// awaited.
#[derive(Clone)]
pub struct SessionHandle {
    requests: UnboundedSender<Request>,
    updates: UpdateSender,
    stored_id: watch::Receiver<Option<String>>,
    stop_waiting: CancellationToken,
}

/// Reaches a session without keeping it open.
pub(crate) struct WeakHandle {
    requests: WeakUnboundedSender<Request>,
    updates: UpdateSender,
    stop_waiting: CancellationToken,
}

impl WeakHandle {
    /// Returns false if the session takes no more.
    pub fn request(&self, request: Request) -> bool {
        self.requests.upgrade().is_some_and(|requests| requests.send(request).is_ok())
    }

    pub fn close_now(&self) {
        self.request(Request::Close);
        self.stop_waiting.cancel();
    }

    pub fn warn(&self, warning: String) {
        self.updates.warn([warning]);
    }
}

/// The driver's end.
pub(crate) struct DriverEnd {
    pub requests: UnboundedReceiver<Request>,
    pub updates: UpdateSender,
    /// Dropped when the session has closed.
    pub stored_id: watch::Sender<Option<String>>,
    /// Cancelled if closing is not to wait for hooks.
    pub stop_waiting: CancellationToken,
}

pub(crate) type Reply<T> = oneshot::Sender<anyhow::Result<T>>;

pub(crate) enum Request {
    /// Its failure goes to the subscribers.
    Order(Order),
    /// Opens the session, which is not kept unless something is said in it.
    OpenDraft,
    Open(Reply<Opened>),
    Turn(Input, Reply<TurnEnd>),
    Review(Review, Input, Reply<String>),
    Compact(Reply<Result<(), TurnEnd>>),
    CloseWhenIdle,
    /// Takes back `CloseWhenIdle`.
    KeepOpen,
    Close,
}

/// A session that is ready for a turn.
pub struct Opened {
    pub status: Status,
    /// Takes the bytes of an input's `piped` part.
    pub store: Store,
    /// Its last turn was cut off, so an empty input goes on with that.
    pub is_unfinished: bool,
    /// What remains of its budget of time, if it has one.
    pub time_left: Option<Duration>,
}

impl SessionHandle {
    pub(crate) fn new() -> (Self, DriverEnd) {
        let (sender, requests) = unbounded_channel();
        let (stored_id, receiver) = watch::channel(None);
        let (updates, stop_waiting) = (UpdateSender::default(), CancellationToken::new());
        let handle = Self {
            requests: sender,
            updates: updates.clone(),
            stored_id: receiver,
            stop_waiting: stop_waiting.clone(),
        };
        (handle, DriverEnd { requests, updates, stored_id, stop_waiting })
    }

    /// The latest status, then every update from now until the session closes. A session does nothing until it is asked
    /// to, so whoever subscribes before that misses nothing.
    pub fn subscribe(&self) -> UnboundedReceiver<Update> {
        self.updates.subscribe()
    }

    /// Connects an interactive front end, and opens the session for it. The link counts as a handle.
    pub fn link(&self) -> Link {
        let (orders, mut sent) = unbounded_channel();
        let (link, session) = (Link { orders, updates: self.subscribe() }, self.clone());
        self.request(Request::OpenDraft);
        tokio::spawn(async move {
            while let Some(order) = sent.recv().await {
                session.send(order);
            }
        });
        link
    }

    /// Returns false if the session takes no more orders.
    pub fn send(&self, order: Order) -> bool {
        self.request(Request::Order(order))
    }

    /// Opens the session, chooses its model and starts its tools. The first work would do that too.
    pub fn open(&self) -> impl Future<Output = anyhow::Result<Opened>> + use<> {
        self.ask(Request::Open)
    }

    /// Runs a turn, after any work that was ordered before it.
    pub fn run_turn(&self, input: Input) -> impl Future<Output = anyhow::Result<TurnEnd>> + use<> {
        self.ask(|reply| Request::Turn(input, reply))
    }

    /// Runs a read-only turn on `request` with the review's diff. Gives a sentence on how much of that the model read.
    pub fn review(&self, review: Review, request: Input) -> impl Future<Output = anyhow::Result<String>> + use<> {
        self.ask(|reply| Request::Review(review, request, reply))
    }

    /// Compacts the context. The inner error says what stopped that.
    pub fn compact(&self) -> impl Future<Output = anyhow::Result<Result<(), TurnEnd>>> + use<> {
        self.ask(Request::Compact)
    }

    /// Closes the session once it has nothing left to do. Until then, input still steers it or starts a further turn.
    pub fn close_when_idle(&self) {
        self.request(Request::CloseWhenIdle);
    }

    /// Interrupts the work under way, begins no other, and stops all that the session started.
    pub fn close(&self) {
        self.request(Request::Close);
    }

    /// As [`close`](Self::close), without waiting for the hooks that run at a session's end.
    pub fn close_now(&self) {
        self.close();
        self.stop_waiting.cancel();
    }

    /// Waits until the session has closed, and gives its id if it is stored. The future does not count as a handle.
    pub fn closed(&self) -> impl Future<Output = Option<String>> + use<> {
        let mut stored_id = self.stored_id.clone();
        async move {
            while stored_id.changed().await.is_ok() {}
            stored_id.borrow().clone()
        }
    }

    pub(crate) fn downgrade(&self) -> WeakHandle {
        WeakHandle {
            requests: self.requests.downgrade(),
            updates: self.updates.clone(),
            stop_waiting: self.stop_waiting.clone(),
        }
    }

    fn request(&self, request: Request) -> bool {
        self.requests.send(request).is_ok()
    }

    fn ask<T, F: FnOnce(Reply<T>) -> Request>(
        &self,
        request: F,
    ) -> impl Future<Output = anyhow::Result<T>> + use<T, F> {
        let (reply, replied) = oneshot::channel();
        self.request(request(reply));
        async move { replied.await.ok().context("the session has closed")? }
    }
}
