//! How long a call that only waits may take. Each return costs a request, so it waits longer than a model asks.

use std::time::Duration;

/// Short enough that a command that never ends does little harm, before the model has seen that it does not.
const FIRST_WAIT: Duration = Duration::from_secs(30);
/// No call waits longer for a command or a script.
pub const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// The polls so far of one command or script.
#[derive(Debug, Default)]
pub struct Polls {
    has_waited: bool,
    just_looked: bool,
}

impl Polls {
    /// The most that the next poll waits, if nothing happens. A model that asks for no wait gets none, but not twice in
    /// a row.
    pub fn next_wait(&self, asked: Option<Duration>) -> Duration {
        match asked {
            Some(Duration::ZERO) if !self.just_looked => Duration::ZERO,
            _ if self.has_waited => LONGEST_WAIT,
            _ => asked.unwrap_or_default().clamp(FIRST_WAIT, LONGEST_WAIT),
        }
    }

    /// Counts a poll that took all of its `wait`.
    pub fn note_timeout(&mut self, wait: Duration) {
        self.just_looked = wait.is_zero();
        self.has_waited |= !wait.is_zero();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With the request that starts the command and the one that shows its end.
    fn requests(seconds: u64, asked: Option<Duration>) -> u32 {
        let (mut polls, mut waited, mut requests) = (Polls::default(), Duration::from_millis(250), 2);
        while waited < Duration::from_secs(seconds) {
            let wait = polls.next_wait(asked);
            polls.note_timeout(wait);
            waited += wait;
            requests += 1;
        }
        requests
    }

    #[test]
    fn a_long_command_takes_few_requests_whatever_wait_is_asked() {
        for asked in [None, Some(1), Some(250), Some(1000), Some(5000), Some(30_000)] {
            let asked = asked.map(Duration::from_millis);
            assert_eq!([requests(8, asked), requests(600, asked)], [3, 4], "{asked:?}");
        }
        assert_eq!(requests(600, Some(Duration::MAX)), 3);
    }

    #[test]
    fn a_look_without_waiting_cannot_be_repeated() {
        assert_eq!(Polls::default().next_wait(Some(Duration::ZERO)), Duration::ZERO);
        assert_eq!(requests(8, Some(Duration::ZERO)), 4);
    }
}
