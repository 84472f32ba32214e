//! A log, line by line. Most bytes are in lines that only repeat others, and those are never parsed.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::record::{Kind, Record};
use super::texts;

const BUFFER_BYTES: usize = 1 << 16;
/// A line that goes on past this is held only if it is needed.
const LONG_LINE_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 64 << 20;
const ENVELOPE_BYTES: usize = 160;
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const NOT_NEEDED: [&[u8]; 8] = [
    br#"event_msg","payload":{"type":"item_completed""#,
    br#"event_msg","payload":{"type":"exec_command_end""#,
    br#"event_msg","payload":{"type":"mcp_tool_call_end""#,
    br#"event_msg","payload":{"type":"thread_settings_applied""#,
    br#"event_msg","payload":{"type":"agent_"#,
    br#"response_item","payload":{"type":"reasoning""#,
    br#"response_item","payload":{"type":"additional_tools""#,
    br#"world_state""#,
];

/// Not needed once a log has shown that it has a record for each request.
const RUNNING_TOTAL: &[u8] = br#"event_msg","payload":{"type":"token_count""#;

/// Quotes inside a string are escaped, so no text can look like these.
static RECORD_START: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#"{"timestamp":""#));
static OUTPUT: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#"_call_output""#));
static TYPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#","type":""#));

/// Calls `each` with every record that may matter, and gives the problems in words.
pub fn read(path: &Path, mut each: impl FnMut(Record)) -> Vec<String> {
    let mut damage = Damage::default();
    let failure = open(path).and_then(|mut reader| read_lines(&mut reader, &mut each, &mut damage)).err();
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

fn read_lines(reader: &mut dyn BufRead, each: &mut impl FnMut(Record), damage: &mut Damage) -> io::Result<()> {
    let (mut buffer, mut has_usage_records) = (Vec::with_capacity(BUFFER_BYTES), false);
    for number in 1.. {
        buffer.clear();
        extend_line(reader, &mut buffer, LONG_LINE_BYTES)?;
        let length = buffer.len();
        if length == 0 {
            break;
        }
        if length == LONG_LINE_BYTES && !buffer.ends_with(b"\n") {
            if is_not_needed(&buffer, has_usage_records) {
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
        let looks_whole = || line.ends_with(b"}}") && RECORD_START.find(&line[1..]).is_none();
        if line.is_empty() || (is_not_needed(line, has_usage_records) && looks_whole()) {
            continue;
        }
        let mut lifted = is_output(line).then(|| texts::lift(line)).flatten();
        let quick = lifted.as_mut().and_then(|(emptied, texts)| Record::parse(emptied)?.with_output(texts));
        match quick.or_else(|| Record::parse(line)) {
            Some(record) => {
                has_usage_records |= record.kind == Kind::TokenUsageRecord;
                each(record);
            }
            None if !buffer.ends_with(b"\n") => damage.unfinished = true,
            None => {
                damage.first = if damage.lines == 0 { number } else { damage.first };
                damage.lines += 1;
                // A writer that was killed leaves half a line, and the next one appends a whole record to it.
                let start = memmem::rfind(line, RECORD_START.needle()).filter(|&start| start > 0);
                if let Some(record) = start.and_then(|start| Record::parse(&line[start..])) {
                    each(record);
                }
            }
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

fn is_output(line: &[u8]) -> bool {
    OUTPUT.find(&line[..line.len().min(ENVELOPE_BYTES)]).is_some()
}

/// Knows only the layout that Codex writes. A line laid out in any other way is parsed.
fn is_not_needed(line: &[u8], has_usage_records: bool) -> bool {
    let kind = TYPE.find(&line[..line.len().min(ENVELOPE_BYTES)]).map(|at| &line[at + TYPE.needle().len()..]);
    kind.is_some_and(|kind| {
        NOT_NEEDED.iter().any(|start| kind.starts_with(start)) || has_usage_records && kind.starts_with(RUNNING_TOTAL)
    })
}
