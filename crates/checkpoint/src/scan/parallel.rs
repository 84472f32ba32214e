//! Spreading work over the processors.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MAX_THREADS: usize = 8;

/// Calls `work` on each run of `chunk` items. The results are in no order. One chunk costs no thread.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    chunk: usize,
    work: impl Fn(&[T]) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    if items.len() <= chunk {
        return Ok(vec![work(items)?]);
    }
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut results = Vec::new();
        while let Some(items) = items.chunks(chunk).nth(next.fetch_add(1, Relaxed)) {
            results.push(work(items)?);
        }
        io::Result::Ok(results)
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker)).collect();
        let mut results = worker()?;
        for other in others {
            results.extend(other.join().map_err(|_| io::Error::other("a thread failed"))??);
        }
        Ok(results)
    })
}
