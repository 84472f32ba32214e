//! A thread for work that may take long and is not worth keeping the user waiting.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// How often a caller that waits is asked whether it gives up. Work that ends sooner is always waited for.
const CHECK_INTERVAL: Duration = Duration::from_millis(5);

pub struct Worker(Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    pub fn start() -> Self {
        let (jobs, queue) = channel::<Box<dyn FnOnce() + Send>>();
        let run_jobs = move || {
            for job in queue {
                job();
            }
        };
        // Without the thread, each job ends in `None`.
        let _ = std::thread::Builder::new().stack_size(8 << 20).spawn(run_jobs);
        Self(jobs)
    }

    /// Waits for `job`'s result, unless `gives_up` holds first. The job still runs to its end.
    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
        gives_up: fn() -> bool,
    ) -> Option<T> {
        let (result, done) = channel();
        let run_and_answer = move || {
            // The caller may have given up.
            let _ = result.send(job());
        };
        self.0.send(Box::new(run_and_answer)).ok()?;
        loop {
            match done.recv_timeout(CHECK_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !gives_up() => {}
                result => return result.ok(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_is_given_up_holds_up_neither_its_caller_nor_later_results() {
        let (worker, (release, held)) = (Worker::start(), channel());
        assert_eq!(worker.run(move || held.recv(), || true), None);
        release.send(()).unwrap();
        assert_eq!(worker.run(|| 7, || false), Some(7));
    }
}
