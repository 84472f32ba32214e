//! Telling the user of a request that has brought nothing yet.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use uncut_protocol::{Event, Events};

const FIRST_NOTICE: Duration = Duration::from_secs(10);
const LONGEST_GAP: Duration = Duration::from_secs(60);

/// One request, from when it is sent.
pub struct Silence {
    events: Events,
    /// An estimate of the request's size.
    tokens: u64,
    started: Instant,
    is_broken: AtomicBool,
}

impl Silence {
    pub fn begin(events: Events, tokens: u64) -> Self {
        Self { events, tokens, started: Instant::now(), is_broken: AtomicBool::new(false) }
    }

    pub fn output_arrived(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
    }

    /// Gives a notice at growing intervals until output arrives. It never returns.
    pub async fn report<T>(&self) -> T {
        let mut due = FIRST_NOTICE;
        loop {
            sleep_until(self.started + due).await;
            if self.is_broken.load(Ordering::Relaxed) {
                return std::future::pending().await;
            }
            let (seconds, tokens) = (due.as_secs(), uncut_text::count(self.tokens));
            self.events.emit(Event::Notice(format!(
                "No text from the model after {seconds} s. It first reads whatever of the prompt's {tokens} tokens or so it \
                 has not cached."
            )));
            due += (due * 2).min(LONGEST_GAP);
        }
    }

    /// A request that is stopped has no usage, so the totals alone would hide a long one.
    pub fn report_stopped(&self) {
        let waited = self.started.elapsed();
        if waited >= FIRST_NOTICE {
            let (seconds, tokens) = (waited.as_secs(), uncut_text::count(self.tokens));
            let text =
                format!("A request of about {tokens} tokens was stopped after {seconds} s. No total includes it.");
            self.events.emit(Event::Notice(text));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn notices_come_ever_more_rarely_and_stop_with_the_first_output() {
        let told = Arc::new(Mutex::new(Vec::new()));
        let sink = told.clone();
        let silence = Silence::begin(Events::new(move |event| sink.lock().unwrap().push(format!("{event:?}"))), 2492);
        let break_it = async {
            tokio::time::sleep(Duration::from_secs(160)).await;
            silence.output_arrived();
        };
        let _ = tokio::join!(timeout(Duration::from_secs(600), silence.report::<()>()), break_it);
        silence.report_stopped();

        let told = told.lock().unwrap();
        let expected = ["after 10 s", "after 30 s", "after 90 s", "after 150 s", "stopped after 600 s"];
        assert_eq!(told.len(), expected.len(), "{told:?}");
        assert!(told.iter().zip(expected).all(|(notice, part)| notice.contains(part) && notice.contains("2,492")));
    }
}
