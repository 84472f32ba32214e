//! Writes to the terminal on a thread of its own, so a terminal that stops reading holds up no key and no signal.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

/// How long the terminal has to take the last of the output.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it waits for what is queued, but not for ever.
pub struct TerminalWriter {
    queue: Sender<String>,
    results: Receiver<io::Result<()>>,
    has_result: Arc<Notify>,
    unfinished: usize,
}

impl TerminalWriter {
    pub fn start() -> io::Result<Self> {
        // Not through `io::stdout`, whose lock a stuck write would keep.
        let mut terminal = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (queue, texts) = channel::<String>();
        let (report, results) = channel();
        let has_result = Arc::new(Notify::new());
        let notify = has_result.clone();
        std::thread::Builder::new().name("terminal writer".into()).spawn(move || {
            for text in texts {
                let _ = report.send(terminal.write_all(text.as_bytes()));
                notify.notify_one();
            }
        })?;
        Ok(Self { queue, results, has_result, unfinished: 0 })
    }

    /// Returns at once. `flush` reports a failure.
    pub fn write(&mut self, text: String) {
        self.unfinished += 1;
        let _ = self.queue.send(text);
    }

    pub fn is_busy(&self) -> bool {
        self.unfinished > 0
    }

    /// Waits until the terminal has taken everything. It is safe to cancel.
    pub async fn flush(&mut self) -> io::Result<()> {
        while self.is_busy() {
            match self.results.try_recv() {
                Ok(result) => {
                    self.unfinished -= 1;
                    result?;
                }
                Err(TryRecvError::Empty) => self.has_result.notified().await,
                Err(TryRecvError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
        Ok(())
    }
}

impl Drop for TerminalWriter {
    fn drop(&mut self) {
        let deadline = Instant::now() + LAST_WRITE_TIMEOUT;
        for _ in 0..self.unfinished {
            if self.results.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_err() {
                let _ = discard_further_output();
                return;
            }
        }
    }
}

/// Whatever the process printed on its way out would wait for the same terminal.
fn discard_further_output() -> io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    if io::stderr().is_terminal() {
        rustix::stdio::dup2_stderr(&null)?;
    }
    Ok(rustix::stdio::dup2_stdout(&null)?)
}
