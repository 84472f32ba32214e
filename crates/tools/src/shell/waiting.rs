//! How long a call waits for a command: until it ends or needs someone, or the time is up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until};
use uncut_protocol::{CallContext, Polls};
use uncut_sandbox::Child;

use super::idle::{Idle, Printed, Sample, Samples};
use super::limits::{MAX_WAIT, MIN_WAIT};

/// Most commands end before the first sample, and so cost none.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub enum Wait {
    /// After starting the command or typing into it. The model may have other work, so its time holds.
    AtMost(Duration),
    /// The call does nothing but wait. This is the time that the model asked for.
    Poll(Option<Duration>),
}

/// What the calls that wait for one command have learnt of it.
pub struct Waiting {
    pub started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    polls: Polls,
    samples: Samples,
    /// An earlier call found the command idle, and so the model knows.
    was_idle: bool,
}

impl Waiting {
    pub fn start() -> Self {
        Self { started: Instant::now(), state: Mutex::default() }
    }

    /// Input gives the command new work.
    pub fn reset(&self) {
        *self.state() = State::default();
    }

    /// Returns when a call should, though the command runs on. `look` gives the command and its output so far.
    pub async fn until_over(
        &self,
        wait: Wait,
        context: &CallContext,
        look: impl Fn() -> Option<(Arc<Child>, Printed)>,
    ) -> Option<Idle> {
        let began = Instant::now();
        let (asked, limit, despite_message) = match wait {
            Wait::AtMost(limit) => (limit, limit, MAX_WAIT),
            Wait::Poll(asked) => (asked.unwrap_or_default(), self.state().polls.next_wait(asked), MIN_WAIT),
        };
        let message = async {
            context.message_waits.cancelled().await;
            sleep_until(began + despite_message).await;
        };
        let idle = async {
            loop {
                sleep((began.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
                let Some((child, printed)) = look() else { continue };
                let Ok(activity) = spawn_blocking(move || child.activity()).await else { continue };
                let mut state = self.state();
                state.samples.add(Sample { at: self.started.elapsed(), activity, printed });
                // A model that knows of it and still asks for a long wait has a reason, such as a test's last line.
                if let Some(idle) = state.samples.idle().filter(|_| !state.was_idle || began.elapsed() >= asked) {
                    state.was_idle = true;
                    return idle;
                }
            }
        };
        tokio::select! {
            idle = idle => Some(idle),
            () = message => None,
            () = sleep(limit.max(MIN_WAIT)) => {
                let mut state = self.state();
                if let Wait::Poll(_) = wait {
                    state.polls.note_timeout(limit);
                }
                let idle = state.samples.idle();
                state.was_idle = idle.is_some();
                idle
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns once a command that no call waits for is found idle.
pub async fn until_idle(look: impl Fn() -> Option<(Arc<Child>, Printed)>) {
    let (began, mut samples) = (Instant::now(), Samples::default());
    while samples.idle().is_none() {
        sleep(LONGEST_PAUSE).await;
        let Some((child, printed)) = look() else { continue };
        if let Ok(activity) = spawn_blocking(move || child.activity()).await {
            samples.add(Sample { at: began.elapsed(), activity, printed });
        }
    }
}
