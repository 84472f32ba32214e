//! How long `exec` and `wait` let a script run before they return without its end.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uncut_protocol::Polls;

pub const EXEC_WAIT: Duration = Duration::from_secs(30);
/// For a script to print a result that has just come, and end.
const LAST_LINES_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub enum Wait {
    /// After starting the script.
    AtMost(Duration),
    /// The call does nothing but wait. This is the time that the model asked for.
    Poll(Option<Duration>),
}

/// The waits for one script, and the script's own.
#[derive(Default)]
pub struct Waiting {
    polls: Mutex<Polls>,
    command_polls: watch::Sender<CommandPolls>,
}

/// Counts the calls with which the script waits for commands.
#[derive(Default)]
struct CommandPolls {
    started: u64,
    ended: u64,
}

impl Waiting {
    pub fn note_command_poll_started(&self) {
        self.command_polls.send_modify(|polls| polls.started += 1);
    }

    pub fn note_command_poll_ended(&self) {
        self.command_polls.send_modify(|polls| polls.ended += 1);
    }

    /// Returns when a call should, though the script runs on.
    pub async fn until_over(&self, wait: Wait, message_waits: &CancellationToken) {
        let (limit, despite_message) = match wait {
            Wait::AtMost(limit) => (limit, EXEC_WAIT),
            Wait::Poll(asked) => (self.polls().next_wait(asked), Duration::ZERO),
        };
        let time_is_up = async {
            sleep(limit).await;
            // To return in the midst of the script's own wait would cost a request that tells the model nothing.
            let started = if limit.is_zero() { 0 } else { self.command_polls.borrow().started };
            self.until(|polls| polls.ended >= started).await;
        };
        let message = async {
            // A script that polls is only waiting, so it holds no message up.
            let script_waits = timeout(despite_message, self.until(|polls| polls.started > 0));
            let _ = tokio::join!(message_waits.cancelled(), script_waits);
        };
        tokio::select! {
            () = message => {}
            () = time_is_up => {
                if let Wait::Poll(_) = wait {
                    self.polls().note_timeout(limit);
                }
            }
        }
        sleep(LAST_LINES_WAIT).await;
    }

    async fn until(&self, holds: impl FnMut(&CommandPolls) -> bool) {
        let _ = self.command_polls.subscribe().wait_for(holds).await;
    }

    fn polls(&self) -> MutexGuard<'_, Polls> {
        self.polls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    async fn seconds(waiting: &Waiting, wait: Wait, message_waits: &CancellationToken) -> u64 {
        let began = Instant::now();
        waiting.until_over(wait, message_waits).await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn two_short_waits_cover_ten_minutes_unless_a_message_comes() {
        let (waiting, message) = (Waiting::default(), CancellationToken::new());
        assert_eq!(seconds(&waiting, Wait::AtMost(SECOND), &message).await, 1);
        assert_eq!(seconds(&waiting, Wait::Poll(Some(SECOND)), &message).await, 30);
        assert_eq!(seconds(&waiting, Wait::Poll(Some(SECOND)), &message).await, 600);
        message.cancel();
        assert_eq!(seconds(&waiting, Wait::Poll(None), &message).await, 0);
        assert_eq!(seconds(&waiting, Wait::AtMost(600 * SECOND), &message).await, 30);
    }

    #[tokio::test(start_paused = true)]
    async fn a_script_that_polls_a_command_is_left_to_finish_that_poll() {
        let (waiting, message) = (Waiting::default(), CancellationToken::new());
        waiting.note_command_poll_started();
        let script = async {
            sleep(570 * SECOND).await;
            waiting.note_command_poll_ended();
            waiting.note_command_poll_started();
        };
        assert_eq!(tokio::join!(seconds(&waiting, Wait::AtMost(SECOND), &message), script).0, 570);
        message.cancel();
        assert_eq!(seconds(&waiting, Wait::AtMost(EXEC_WAIT), &message).await, 0);
    }
}
