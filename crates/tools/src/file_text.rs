//! A file's text, and which parts of it a read covers.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::ops::Range;
use std::path::Path;

use tokio_util::sync::CancellationToken;
use uncut_protocol::{FileRead, FileSpan};
use uncut_sandbox::{Access, Files};
use uncut_shell::Window;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::support::is_utf16;

/// The largest file that is held whole in memory.
pub(crate) const MAX_HELD_BYTES: u64 = 32 << 20;
/// Counting the lines of a larger file would hold up a `head` that is itself done at once.
const MAX_COUNTED_BYTES: u64 = 1 << 30;
pub(crate) const CHUNK_BYTES: usize = 256 * 1024;
/// As in git, a file is binary if a NUL byte comes this early.
const SNIFF_BYTES: usize = 8000;

/// The record of a file that reaches the model whole without a call.
pub fn whole_read(name: &str, path: &Path, text: &[u8]) -> FileRead {
    measure_text(name, path, &uncut_text::secrets::mask(text), &Window::ALL)
}

/// The file's own bytes, or for UTF-16 its text as UTF-8. Also gives the size on disk.
pub(crate) fn open(files: &Files, path: &Path) -> io::Result<(Box<dyn Read>, u64)> {
    let file = files.locate(path, Access::Read)?.open(Access::Read)?;
    let (size, mut file) = (file.metadata()?.len(), BufReader::new(file));
    if !is_utf16(file.fill_buf()?) {
        return Ok((Box::new(file), size));
    }
    let mut bytes = Vec::new();
    file.take(MAX_HELD_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_HELD_BYTES {
        return Err(io::Error::other(format!(
            "it is UTF-16 text of over {} MiB. Read it with a command such as `iconv -f UTF-16 -t UTF-8`",
            MAX_HELD_BYTES >> 20
        )));
    }
    Ok((Box::new(Cursor::new(uncut_text::decode(&bytes).into_owned())), size))
}

/// All of a file's text as an output would hold it, unless it cannot be read or has more than `max_bytes`.
pub(crate) fn held(files: &Files, path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    // What /proc and the like say is empty may never end, and differs at each reading.
    let (reader, size) = open(files, path).ok().filter(|(_, size)| (1..=max_bytes).contains(size))?;
    let mut text = Vec::with_capacity(size as usize);
    reader.take(2 * max_bytes).read_to_end(&mut text).ok()?;
    Some(uncut_text::secrets::mask(&text).into_owned())
}

pub(crate) fn is_binary(start: &[u8]) -> bool {
    start[..start.len().min(SNIFF_BYTES)].contains(&0)
}

/// The parts of `text` that `window` selects.
pub(crate) fn measure_text(name: &str, path: &Path, text: &[u8], window: &Window) -> FileRead {
    let total =
        memchr::memchr_iter(b'\n', text).count() as u64 + u64::from(text.last().is_some_and(|&end| end != b'\n'));
    let start_of = |line: u64| match line.checked_sub(1) {
        None => 0,
        Some(before) => memchr::memchr_iter(b'\n', text).nth(before as usize).map_or(text.len(), |end| end + 1) as u64,
    };
    let span = |lines: Range<u64>| FileSpan {
        bytes: start_of(lines.start)..if lines.end == total { text.len() as u64 } else { start_of(lines.end) },
        lines: Some(lines.start + 1..=lines.end),
    };
    FileRead {
        name: name.to_owned(),
        path: path.display().to_string(),
        version: xxh3_64(text),
        total_bytes: text.len() as u64,
        total_lines: Some(total),
        spans: window.ranges(total).into_iter().map(span).collect(),
    }
}

/// The same for a file of any size, which is read in pieces. `None` if it is empty, binary or cannot be read.
pub(crate) fn measure_file(
    files: &Files,
    name: &str,
    path: &Path,
    window: &Window,
    cancel: &CancellationToken,
) -> Option<FileRead> {
    let (reader, size) = open(files, path).ok().filter(|(_, size)| *size > 0)?;
    let path = files.absolute(path);
    if size <= MAX_HELD_BYTES {
        return held(files, &path, MAX_HELD_BYTES).map(|text| measure_text(name, &path, &text, window));
    }
    // A whole read needs no note, and nothing this large is followed to its end.
    if *window == Window::ALL {
        return None;
    }
    let mut read = FileRead { total_bytes: size, total_lines: None, ..measure_text(name, &path, b"", window) };
    if size > MAX_COUNTED_BYTES {
        return Some(read);
    }
    let mut reader = BufReader::with_capacity(CHUNK_BYTES, reader.take(size));
    let (mut total, mut ends_line, mut hash) = (0, true, Xxh3::new());
    if is_binary(reader.fill_buf().ok()?) {
        return None;
    }
    while let chunk @ [.., last] = reader.fill_buf().ok().filter(|_| !cancel.is_cancelled())? {
        (total, ends_line) = (total + memchr::memchr_iter(b'\n', chunk).count() as u64, *last == b'\n');
        hash.update(chunk);
        let len = chunk.len();
        reader.consume(len);
    }
    total += u64::from(!ends_line);
    // Positions in bytes serve only to follow a file, so they are left at all or nothing.
    let span = |lines: Range<u64>| FileSpan {
        bytes: 0..if lines == (0..total) { size } else { 0 },
        lines: Some(lines.start + 1..=lines.end),
    };
    read.spans = window.ranges(total).into_iter().map(span).collect();
    Some(FileRead { version: hash.digest(), total_lines: Some(total), ..read })
}
