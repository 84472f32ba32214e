//! Queueing at a server whose parallel requests share one window, as llama.cpp's and LM Studio's do by default.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::RwLock;

use crate::failure::Failure;
use crate::failure::known::SHARED_WINDOW_FULL;

/// One for each server, since each sub-agent has a connection of its own.
#[derive(Default)]
pub(crate) struct SharedWindow {
    is_crowded: AtomicBool,
    /// Held for reading by requests that may overlap, and for writing by one that must be alone.
    running: RwLock<()>,
}

impl SharedWindow {
    pub fn at(address: &str) -> Arc<Self> {
        static ALL: Mutex<BTreeMap<String, Arc<SharedWindow>>> = Mutex::new(BTreeMap::new());
        ALL.lock().unwrap_or_else(PoisonError::into_inner).entry(address.to_owned()).or_default().clone()
    }

    /// Once the window has been overfilled, requests go one at a time. One that fails alone is an overflow like any other.
    pub async fn send<T, Sent: Future<Output = Result<T, Failure>>>(
        &self,
        send: impl Fn() -> Sent,
    ) -> Result<T, Failure> {
        if !self.is_crowded.load(Ordering::Relaxed) {
            let _beside_others = self.running.read().await;
            match send().await {
                Err(Failure::Server(error)) if error.message.to_lowercase().contains(SHARED_WINDOW_FULL) => {
                    self.is_crowded.store(true, Ordering::Relaxed);
                }
                outcome => return outcome,
            }
        }
        let _alone = self.running.write().await;
        send().await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;

    use super::*;
    use crate::failure::ServerError;

    #[tokio::test]
    async fn requests_that_clash_go_again_one_at_a_time() {
        let (window, running, clashes) = (SharedWindow::default(), AtomicU32::new(0), AtomicU32::new(0));
        let send = || async {
            running.fetch_add(1, Ordering::Relaxed);
            tokio::task::yield_now().await;
            if running.fetch_sub(1, Ordering::Relaxed) == 1 {
                return Ok(());
            }
            clashes.fetch_add(1, Ordering::Relaxed);
            Err(Failure::Server(ServerError::new("server_error", "Context size has been exceeded.")))
        };
        for _ in 0..2 {
            let (first, second) = tokio::join!(window.send(send), window.send(send));
            assert!(first.is_ok() && second.is_ok());
        }
        assert_eq!(clashes.into_inner(), 1);
    }
}
