//! Decides when a stream has stalled.

use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Failure;

/// A model that thinks in silence sends only pings. So does a server that hangs, so they do not count for ever.
const IDLE_LIMITS_ON_PINGS: u32 = 6;

pub(crate) struct StallTimer {
    idle_limit: Duration,
    last_progress: Instant,
    /// Progress or a ping.
    last_event: Instant,
}

impl StallTimer {
    pub fn start(idle_limit: Duration) -> Self {
        let now = Instant::now();
        Self { idle_limit, last_progress: now, last_event: now }
    }

    pub fn note_progress(&mut self) {
        *self = Self::start(self.idle_limit);
    }

    pub fn note_ping(&mut self) {
        self.last_event = Instant::now();
    }

    /// None once the stream has stalled.
    pub fn time_left(&self) -> Option<Duration> {
        let in_silence = self.idle_limit.checked_sub(self.last_event.elapsed())?;
        let on_pings = self.limit_on_pings().checked_sub(self.last_progress.elapsed())?;
        Some(in_silence.min(on_pings))
    }

    pub fn failure(&self) -> Failure {
        let pinged_for = self.last_event - self.last_progress;
        let waited = self.limit_on_pings().min(pinged_for.saturating_add(self.idle_limit));
        Failure::Stalled(Duration::new(waited.as_secs(), waited.subsec_millis() * 1_000_000))
    }

    fn limit_on_pings(&self) -> Duration {
        self.idle_limit.saturating_mul(IDLE_LIMITS_ON_PINGS)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn pings_stretch_the_limit_six_times_and_progress_starts_it_again() {
        let mut timer = StallTimer::start(10 * SECOND);
        for _ in 0..11 {
            advance(5 * SECOND).await;
            assert_eq!(timer.time_left(), Some(5 * SECOND));
            timer.note_ping();
        }
        advance(6 * SECOND).await;
        timer.note_ping();
        assert_eq!(timer.time_left(), None);
        assert!(matches!(timer.failure(), Failure::Stalled(waited) if waited == 60 * SECOND));

        timer.note_progress();
        assert_eq!(timer.time_left(), Some(10 * SECOND));
        advance(11 * SECOND).await;
        assert_eq!(timer.time_left(), None);
        assert!(matches!(timer.failure(), Failure::Stalled(waited) if waited == 10 * SECOND));
    }
}
