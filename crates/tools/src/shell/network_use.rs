//! A command's dealings with the gateway. Connections are not told apart by command, so one that is refused while
//! several run is reported to each.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use uncut_network::{Gateway, Lease, Question};
use uncut_protocol::{Approver, Denial};

const MAX_NAMED: usize = 5;

pub struct NetworkUse {
    gateway: Arc<Gateway>,
    /// `None` once the command has ended.
    lease: Arc<Mutex<Option<Lease>>>,
    /// The number of the last refusal that is older than the command, or has been told.
    told: AtomicU64,
}

impl NetworkUse {
    pub fn new(gateway: Arc<Gateway>, lease: Lease) -> Self {
        Self { told: gateway.refusals_after(u64::MAX).1.into(), gateway, lease: Arc::new(Some(lease).into()) }
    }

    /// What to call when the command ends.
    pub fn releaser(&self) -> impl FnOnce() + Send + use<> {
        let lease = self.lease.clone();
        move || *lease.lock().unwrap_or_else(PoisonError::into_inner) = None
    }

    pub async fn next_question(&self) -> Question {
        self.gateway.next_question().await
    }

    pub async fn ask(&self, question: Question, approver: &dyn Approver) {
        let lease = self.lease.lock().unwrap_or_else(PoisonError::into_inner).clone();
        question.ask(approver, &lease.unwrap_or_default()).await;
    }

    /// The refusals that the model has not heard of.
    pub fn take_denial(&self) -> Option<Denial> {
        let (refusals, last) = self.gateway.refusals_after(self.told.load(Relaxed));
        self.told.store(last, Relaxed);
        let sentences: Vec<_> = refusals.into_iter().take(MAX_NAMED).map(|refusal| refusal.0).collect();
        (!sentences.is_empty()).then(|| Denial { network: true, can_escalate: false, advice: sentences.join("\n") })
    }
}
