//! Keeping a full disk from stopping the log. Outputs stop early, and a small file beside the sessions holds a reserve.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rustix::fs::FallocateFlags;

const RESERVE_FILE: &str = ".reserve";
const RESERVE_BYTES: u64 = 1 << 20;
/// With less than this free, long outputs stop and the reserve is not made again.
const LOW_BYTES: u64 = 16 << 20;

pub(crate) fn is_low(path: &Path) -> bool {
    free_bytes(path) < LOW_BYTES
}

/// Without the reserve nothing changes until the disk is full, so a failure is passed over.
pub(crate) fn keep_reserve(session: &Path) {
    let path = session.with_file_name(RESERVE_FILE);
    if !path.exists()
        && !is_low(session)
        && let Ok(file) = File::create(path)
    {
        let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES);
    }
}

/// Gives up the reserve if the disk is full. `path` is the folder of all sessions, or is inside it.
pub fn make_room(path: &Path) {
    if free_bytes(path) < RESERVE_BYTES {
        release_reserve(path);
    }
}

/// Writes to the file at `path`, with the reserve's room if the disk is full.
pub(crate) fn write_all(mut file: &File, path: &Path, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(len) => bytes = &bytes[len..],
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if is_full(&error) && release_reserve(path) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

fn release_reserve(path: &Path) -> bool {
    // An output is the furthest from it: `sessions/ID/outputs/o1`.
    let is_ours = |file: &Path| file.metadata().is_ok_and(|found| found.len() == RESERVE_BYTES);
    let mut files = path.ancestors().take(4).map(|folder| folder.join(RESERVE_FILE));
    files.find(|file| is_ours(file)).is_some_and(|file| fs::remove_file(file).is_ok())
}

/// As much as can be, where the file system does not say.
fn free_bytes(path: &Path) -> u64 {
    let disk = rustix::fs::statvfs(path).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}
