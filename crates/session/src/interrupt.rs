//! Stopping long work on stored output.
//!
//! Whatever takes long here, be it a digest, a search or a comparison, takes long because it reads a lot. So the reader
//! alone watches for an interrupt, and the code above it sees a failed read.

use std::cell::Cell;
use std::io::{self, Read};

use tokio_util::sync::CancellationToken;

/// How much of an output may still be read after an interrupt. An interrupted command's output is wanted like any
/// other, as long as reading it keeps nobody waiting.
const GRACE_BYTES: u64 = 2 << 20;

/// Not `ErrorKind::Interrupted`, which the standard library's readers answer by trying again.
#[derive(Debug, thiserror::Error)]
#[error("The turn was interrupted while the output was being read. All of it is still stored.")]
struct Interrupted;

pub(crate) fn is_interrupt(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<Interrupted>())
}

/// Counts what is read from one output once `interrupt` is cancelled.
pub(crate) struct InterruptWatch {
    interrupt: Option<CancellationToken>,
    bytes_since: Cell<u64>,
}

impl InterruptWatch {
    pub fn new(interrupt: Option<CancellationToken>) -> Self {
        Self { interrupt, bytes_since: Cell::new(0) }
    }

    pub fn reader(&self, inner: impl Read) -> impl Read {
        WatchedReader { watch: self, inner }
    }
}

struct WatchedReader<'a, R> {
    watch: &'a InterruptWatch,
    inner: R,
}

impl<R: Read> Read for WatchedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let InterruptWatch { interrupt, bytes_since } = self.watch;
        let len = self.inner.read(buffer)?;
        if interrupt.as_ref().is_some_and(CancellationToken::is_cancelled) {
            bytes_since.set(bytes_since.get() + len as u64);
        }
        if bytes_since.get() > GRACE_BYTES { Err(io::Error::other(Interrupted)) } else { Ok(len) }
    }
}
