//! A connection that waits for the user's answer.

use std::sync::{Arc, Weak};

use tokio::sync::oneshot;
use uncut_protocol::{Action, ApprovalRequest, Approver, Decision};

use crate::target::Target;

/// Stands for one command or call. An answer that holds once lasts until this and its clones are dropped.
#[derive(Clone, Default)]
pub struct Lease(pub(crate) Arc<()>);

pub(crate) type Answer = (Decision, Weak<()>);

pub struct Question {
    pub(crate) target: Target,
    pub(crate) reason: String,
    /// Tells the connection that someone has taken its question, and where the answer will come.
    pub(crate) taken: oneshot::Sender<oneshot::Receiver<Answer>>,
}

impl Question {
    pub async fn ask(self, approver: &dyn Approver, lease: &Lease) {
        let (answer, answered) = oneshot::channel();
        if self.taken.send(answered).is_ok() {
            let request =
                ApprovalRequest { action: Action::Host(self.target.to_string()), reason: self.reason, prefix: None };
            let _ = answer.send((approver.ask(request).await, Arc::downgrade(&lease.0)));
        }
    }
}
