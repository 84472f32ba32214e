//! The end of a stored output, for a front end that was not there when it streamed.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The last `max_bytes` of what the file has in `range`.
pub fn read(path: &Path, range: Range<u64>, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let end = range.end.min(file.metadata()?.len());
    let len = end.saturating_sub(range.start).min(max_bytes);
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, end - len)?;
    Ok(bytes)
}
