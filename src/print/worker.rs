//! A thread for writes that may block, so that a reader who stops reading holds up nothing else.

use std::sync::mpsc::{Sender, channel};

use tokio::sync::oneshot;

type Job<T> = Box<dyn FnOnce(&mut T) + Send>;

/// Runs jobs on `T` in the order that they were given. A job that is stuck does not hold up the exit.
pub struct Worker<T>(Sender<Job<T>>);

impl<T: Send + 'static> Worker<T> {
    pub fn start(name: &str, mut state: T) -> std::io::Result<Self> {
        let (sender, jobs) = channel::<Job<T>>();
        std::thread::Builder::new().name(name.into()).spawn(move || {
            for job in jobs {
                job(&mut state);
            }
        })?;
        Ok(Self(sender))
    }

    pub fn queue(&self, job: impl FnOnce(&mut T) + Send + 'static) {
        let _ = self.0.send(Box::new(job));
    }

    /// Waits for `job`, and so for all before it. `None` if the thread has died.
    pub async fn run<R: Send + 'static>(&self, job: impl FnOnce(&mut T) -> R + Send + 'static) -> Option<R> {
        let (sender, result) = oneshot::channel();
        self.queue(move |state| drop(sender.send(job(state))));
        result.await.ok()
    }
}

impl<T> Clone for Worker<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
