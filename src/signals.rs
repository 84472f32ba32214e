//! SIGINT, SIGTERM and SIGHUP end the turn in good order.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::process::{self, getpid, kill_process};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::Exit;

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under `nohup`.
    hang_up: Option<Signal>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: (!uncut_sandbox::ignores_hang_ups()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// Waits for a signal, and returns its exit code.
    pub async fn next(&mut self) -> Exit {
        tokio::select! {
            _ = self.interrupt.recv() => Exit::Interrupted,
            _ = self.terminate.recv() => Exit::Terminated,
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => Exit::Terminated,
        }
    }
}

/// Sends this process SIGTERM once another lets go of its lock on `path`, as it does however it ends.
pub fn terminate_when_unlocked(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    std::thread::Builder::new().name("lock".into()).spawn(move || {
        if file.lock_shared().is_ok() {
            let _ = kill_process(getpid(), process::Signal::TERM);
            // Holding the lock until the exit keeps a new run out of the folder that this one still works in.
            std::mem::forget(file);
        }
    })?;
    Ok(())
}
