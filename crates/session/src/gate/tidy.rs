//! A log as a terminal would leave it: no escape codes, and redrawn lines in their last state.

use std::io::{self, BufRead};
use std::ops::Range;

use super::notice::{plain_call, push_line};
use crate::store::Stored;

/// The tidied text of `span`, unless that is longer than `limit`.
pub(super) fn whole(stored: &Stored, span: Range<u64>, limit: u64) -> io::Result<Option<String>> {
    let mut rows = Rows::new(stored, span, 1, 1 << 16)?;
    let mut text = String::new();
    while let Some(row) = rows.next()? {
        text.push_str(&row.text);
        if row.ends_line {
            text.push('\n');
        }
        if text.len() as u64 > limit {
            return Ok(None);
        }
    }
    if rows.dropped_redraws {
        push_line(&mut text, &format!("[Redrawn lines show their last state. Raw bytes: {}]", plain_call(stored.id)));
    }
    Ok(Some(text))
}

/// A line, or a piece of a long one.
#[derive(Clone)]
pub(super) struct Row {
    pub line: u64,
    /// The stored bytes it stands for. Rows cover their span with no gap.
    pub range: Range<u64>,
    pub text: String,
    pub starts_line: bool,
    pub ends_line: bool,
}

pub(super) struct Rows<'a> {
    reader: Box<dyn BufRead + 'a>,
    offset: u64,
    line: u64,
    at_line_start: bool,
    max_row_bytes: usize,
    raw: Vec<u8>,
    pub dropped_redraws: bool,
}

#[derive(PartialEq)]
enum End {
    Newline,
    Return,
    Length,
    Span,
}

impl<'a> Rows<'a> {
    pub fn new(stored: &'a Stored, span: Range<u64>, first_line: u64, max_row_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            offset: span.start,
            reader: stored.reader(span)?,
            line: first_line,
            at_line_start: true,
            max_row_bytes,
            raw: Vec::new(),
            dropped_redraws: false,
        })
    }

    pub fn next(&mut self) -> io::Result<Option<Row>> {
        let (start, mut text) = (self.offset, String::new());
        let end = loop {
            let end = self.read_segment()?;
            let mut segment = String::from_utf8_lossy(&self.raw).into_owned();
            if segment.contains('\x1b') {
                segment = anstream::adapter::strip_str(&segment).to_string();
            }
            if !segment.is_empty() {
                self.dropped_redraws |= !text.is_empty();
                text = segment;
            }
            if end != End::Return {
                break end;
            }
        };
        if self.offset == start {
            return Ok(None);
        }
        let ends_line = end == End::Newline;
        let row = Row { line: self.line, range: start..self.offset, text, starts_line: self.at_line_start, ends_line };
        self.line += u64::from(ends_line);
        self.at_line_start = ends_line;
        Ok(Some(row))
    }

    /// Reads up to a newline or carriage return into `raw`, or else `max_row_bytes` and the rest of that character.
    fn read_segment(&mut self) -> io::Result<End> {
        self.raw.clear();
        loop {
            let chunk = self.reader.fill_buf()?;
            let Some(&first) = chunk.first() else { return Ok(End::Span) };
            let mut room = self.max_row_bytes.saturating_sub(self.raw.len());
            if room == 0 {
                let continues_character = first & 0xC0 == 0x80 && self.raw.len() < self.max_row_bytes + 3;
                if !continues_character && !matches!(first, b'\n' | b'\r') {
                    return Ok(End::Length);
                }
                room = 1;
            }
            let chunk = &chunk[..room.min(chunk.len())];
            let found = memchr::memchr2(b'\n', b'\r', chunk);
            let end = found.map(|at| if chunk[at] == b'\n' { End::Newline } else { End::Return });
            self.raw.extend_from_slice(&chunk[..found.unwrap_or(chunk.len())]);
            let used = found.map_or(chunk.len(), |at| at + 1);
            self.reader.consume(used);
            self.offset += used as u64;
            if let Some(end) = end {
                return Ok(end);
            }
        }
    }
}
