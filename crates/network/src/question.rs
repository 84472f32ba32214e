//! A connection that waits for the user's answer.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::{Mutex, mpsc, oneshot};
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
    /// The question is taken back if its connection closes.
    pub async fn ask(self, approver: &dyn Approver, lease: &Lease) {
        let (mut answer, answered) = oneshot::channel();
        if self.taken.send(answered).is_err() {
            return;
        }
        let request =
            ApprovalRequest { action: Action::Host(self.target.to_string()), reason: self.reason, prefix: None };
        tokio::select! {
            decision = approver.ask(request) => drop(answer.send((decision, Arc::downgrade(&lease.0)))),
            () = answer.closed() => {}
        }
    }
}

/// A queue from connections to whoever can ask.
pub(crate) struct Questions(mpsc::UnboundedSender<Question>, Mutex<mpsc::UnboundedReceiver<Question>>);

impl Default for Questions {
    fn default() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self(sender, receiver.into())
    }
}

impl Questions {
    /// Returns where the answer will come, if someone takes the question within `wait`.
    pub async fn offer(&self, target: &Target, reason: &str, wait: Duration) -> Option<oneshot::Receiver<Answer>> {
        let (taken, is_taken) = oneshot::channel();
        let _ = self.0.send(Question { target: target.clone(), reason: reason.into(), taken });
        tokio::time::timeout(wait, is_taken).await.ok()?.ok()
    }

    pub async fn next(&self) -> Question {
        match self.1.lock().await.recv().await {
            Some(question) => question,
            None => std::future::pending().await,
        }
    }
}

/// Runs `work` unless the client leaves first.
pub(crate) async fn while_connected<T>(client: &TcpStream, work: impl Future<Output = T>) -> Option<T> {
    // With unread bytes the socket is always ready, so this cannot wait for the next event.
    let left = async {
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            if !client.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
                break;
            }
        }
    };
    tokio::select! {
        done = work => Some(done),
        () = left => None,
    }
}
