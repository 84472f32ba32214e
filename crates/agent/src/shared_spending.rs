//! The spending of agents that share one budget.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use uncut_protocol::Spending;

#[derive(Clone, Default)]
pub struct SharedSpending {
    accounts: Arc<Mutex<Accounts>>,
    released: Arc<Notify>,
}

/// Both by session.
#[derive(Default)]
struct Accounts {
    spent: BTreeMap<String, Spending>,
    /// What each request that is under way may cost.
    reserved: BTreeMap<String, Spending>,
}

/// A request's claim on the budget.
pub(crate) struct Reservation {
    shared: SharedSpending,
    session_id: String,
}

impl SharedSpending {
    /// Sets all that a session has spent so far.
    pub fn record(&self, session_id: &str, spent: Spending) {
        self.accounts().spent.insert(session_id.to_owned(), spent);
    }

    pub fn of(&self, session_id: &str) -> Option<Spending> {
        self.accounts().spent.get(session_id).copied()
    }

    /// What a session and those below it have spent.
    pub(crate) fn of_tree(&self, session_id: &str) -> Spending {
        let is_in_tree =
            |id: &str| std::iter::successors(Some(id), |id| uncut_session::parent_id(id)).any(|id| id == session_id);
        sum(self.accounts().spent.iter().filter(|(id, _)| is_in_tree(id)).map(|(_, spent)| spent))
    }

    /// The sum over all sessions, but with this one's time, since they work side by side.
    pub(crate) fn total_with(&self, session_id: &str, own: Spending) -> Spending {
        self.record(session_id, own);
        Spending { time: own.time, ..sum(self.accounts().spent.values()) }
    }

    /// `None` if the budget `is_used_up` by what is spent together with what other requests have reserved.
    pub(crate) fn reserve(
        &self,
        session_id: &str,
        amount: Spending,
        is_used_up: impl Fn(Spending) -> bool,
    ) -> Option<Reservation> {
        let Accounts { spent, reserved } = &mut *self.accounts();
        if !reserved.is_empty() && is_used_up(sum(spent.values().chain(reserved.values()))) {
            return None;
        }
        reserved.insert(session_id.to_owned(), amount);
        Some(Reservation { shared: self.clone(), session_id: session_id.to_owned() })
    }

    /// Completes once a reservation ends after this call.
    pub(crate) fn next_release(&self) -> Notified<'_> {
        self.released.notified()
    }

    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reservation {
    /// Puts what the request did cost in its place.
    pub fn settle(self, cost: Spending) {
        *self.shared.accounts().spent.entry(self.session_id.clone()).or_default() += cost;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shared.accounts().reserved.remove(&self.session_id);
        self.shared.released.notify_waiters();
    }
}

fn sum<'a>(amounts: impl Iterator<Item = &'a Spending>) -> Spending {
    let mut total = Spending::default();
    for amount in amounts {
        total += *amount;
    }
    total
}
