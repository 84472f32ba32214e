//! A log, line by line, with an account of its damage.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

const BUFFER_BYTES: usize = 1 << 16;
/// A line that goes on past this is held only if it is needed.
const LONG_LINE_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 64 << 20;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
pub trait LineReader {
    /// Returns false if the line is damaged.
    fn add_line(&mut self, line: &[u8]) -> bool;

    /// Whether a line that starts like this can be passed over without being held.
    fn can_skip(&self, _start: &[u8]) -> bool {
        false
    }

    fn has_enough(&self) -> bool {
        false
    }
}

/// Gives the problems in words.
pub fn read(path: &Path, lines: &mut impl LineReader) -> Vec<String> {
    let mut damage = Damage::default();
    let failure = open(path).and_then(|mut reader| read_lines(&mut reader, lines, &mut damage)).err();
    let Damage { first, lines, too_long, unfinished } = damage;
    let problems = [
        (lines == 1).then(|| format!("line {first} is damaged and was skipped")),
        (lines > 1).then(|| format!("{lines} damaged lines were skipped, from line {first}")),
        too_long.map(|line| format!("line {line} is over {} MiB and was skipped", MAX_LINE_BYTES >> 20)),
        unfinished.then(|| "the last line is unfinished: the file was cut short or is still being written".into()),
        failure.map(|error| format!("cannot be read to its end: {error}")),
    ];
    problems.into_iter().flatten().collect()
}

#[derive(Default)]
struct Damage {
    first: u64,
    lines: u64,
    too_long: Option<u64>,
    unfinished: bool,
}

fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    if !file.fill_buf()?.starts_with(ZSTD_MAGIC) {
        return Ok(Box::new(file));
    }
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::with_buffer(file)?)))
}

fn read_lines(reader: &mut dyn BufRead, lines: &mut impl LineReader, damage: &mut Damage) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    for number in 1.. {
        buffer.clear();
        extend_line(reader, &mut buffer, LONG_LINE_BYTES)?;
        let length = buffer.len();
        if length == 0 || lines.has_enough() {
            break;
        }
        if length == LONG_LINE_BYTES && !buffer.ends_with(b"\n") {
            if lines.can_skip(&buffer) {
                reader.skip_until(b'\n')?;
                continue;
            }
            extend_line(reader, &mut buffer, MAX_LINE_BYTES)?;
            if buffer.len() == MAX_LINE_BYTES && !buffer.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
                damage.too_long.get_or_insert(number);
                continue;
            }
        }
        if number == 1 {
            // Only the start of a file can have a byte order mark.
            buffer = uncut_text::decode(&buffer).into_owned().into_bytes();
        }
        let line = buffer.trim_ascii();
        if line.is_empty() || lines.add_line(line) {
            continue;
        }
        if buffer.ends_with(b"\n") {
            damage.first = if damage.lines == 0 { number } else { damage.first };
            damage.lines += 1;
        } else {
            damage.unfinished = true;
        }
    }
    Ok(())
}

/// `read_until` with a limit, and a search that is several times as fast.
fn extend_line(reader: &mut dyn BufRead, line: &mut Vec<u8>, max_bytes: usize) -> io::Result<()> {
    while !line.ends_with(b"\n") {
        let chunk = reader.fill_buf()?;
        let length = memchr::memchr(b'\n', chunk).map_or(chunk.len(), |at| at + 1).min(max_bytes - line.len());
        if length == 0 {
            break;
        }
        line.extend_from_slice(&chunk[..length]);
        reader.consume(length);
    }
    Ok(())
}
