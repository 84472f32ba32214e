//! The agent's session, and the one way to do slow work on it.
//!
//! The gate, the ledger and a sync to disk can each take seconds, and the thread that runs the loop may also serve keys,
//! signals and other sessions. So for such work the session is lent to a thread of the blocking pool. Appending an
//! entry is quick, and is done in place.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use uncut_session::{Error, Session};

/// Empty only while a [`Loan`] borrows it, so no other code can find it empty.
pub(crate) struct SessionCell(Option<Session>);

impl SessionCell {
    pub fn new(session: Session) -> Self {
        Self(Some(session))
    }

    pub fn into_inner(self) -> Session {
        present(self.0)
    }

    /// Runs `work` on the blocking pool. [`Session::interruptible`] says what `interrupt` does to it.
    pub async fn lend<T: Send + 'static>(
        &mut self,
        interrupt: &CancellationToken,
        work: impl FnOnce(&mut Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (lent, interrupt) = (Arc::new(Mutex::new(self.0.take())), interrupt.child_token());
        let _loan = Loan { home: &mut self.0, lent: Arc::clone(&lent), interrupt: interrupt.clone() };
        let job = spawn_blocking(move || match &mut *lock(&lent) {
            Some(session) => session.interruptible(interrupt, work),
            // The loan ended before the job began.
            None => Err(Error::Interrupted),
        });
        match job.await.map_err(|error| error.try_into_panic()) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => Err(Error::Interrupted),
        }
    }
}

/// Brings the session back when it is dropped, so that even a turn that is dropped midway leaves the agent whole.
struct Loan<'a> {
    home: &'a mut Option<Session>,
    lent: Arc<Mutex<Option<Session>>>,
    interrupt: CancellationToken,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // Work that is still under way holds the lock, and must not hold it for long.
        self.interrupt.cancel();
        *self.home = lock(&self.lent).take();
    }
}

impl Deref for SessionCell {
    type Target = Session;

    fn deref(&self) -> &Session {
        present(self.0.as_ref())
    }
}

impl DerefMut for SessionCell {
    fn deref_mut(&mut self) -> &mut Session {
        present(self.0.as_mut())
    }
}

#[expect(clippy::expect_used, reason = "a loan borrows the cell until it has put the session back")]
fn present<S>(session: Option<S>) -> S {
    session.expect("the session is lent out")
}

fn lock(lent: &Mutex<Option<Session>>) -> MutexGuard<'_, Option<Session>> {
    lent.lock().unwrap_or_else(PoisonError::into_inner)
}
