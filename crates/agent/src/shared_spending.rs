//! The spending of agents that share one budget.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use uncut_protocol::Spending;

#[derive(Clone, Default)]
pub struct SharedSpending(Arc<Mutex<BTreeMap<String, Spending>>>);

impl SharedSpending {
    /// Sets all that a session has spent so far.
    pub fn record(&self, session_id: &str, spent: Spending) {
        self.sessions().insert(session_id.to_owned(), spent);
    }

    pub fn of(&self, session_id: &str) -> Option<Spending> {
        self.sessions().get(session_id).copied()
    }

    /// The sum over all sessions, but with this one's time, since they work side by side.
    pub(crate) fn total_with(&self, session_id: &str, own: Spending) -> Spending {
        self.record(session_id, own);
        let mut total = Spending::default();
        for spent in self.sessions().values() {
            total += *spent;
        }
        Spending { time: own.time, ..total }
    }

    fn sessions(&self) -> MutexGuard<'_, BTreeMap<String, Spending>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
