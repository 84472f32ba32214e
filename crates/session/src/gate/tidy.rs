//! A log as a terminal would leave it: no escape codes, and redrawn lines in their last state.

use std::io::{self, BufRead};
use std::ops::Range;

use uncut_protocol::OutputId;

use super::blobs::Blob;
use super::frame::Frame;
use super::gated::View;
use super::notice::{plain_call, push_line};
use crate::Ranges;
use crate::store::Stored;

/// The tidied text of `span`, unless that is longer than `limit`.
pub(super) fn whole(
    stored: &Stored,
    span: Range<u64>,
    blobs: &[Blob],
    frame: &Frame,
    limit: u64,
) -> io::Result<Option<View>> {
    let mut rows = Rows::new(stored, span.clone(), 1, 1 << 16)?.describing(blobs);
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
    let described = blobs.iter().map(|blob| blob.range.clone()).collect();
    Ok(Some(View { text: frame.around(&text), shown: Ranges::from(span).without(&described), described }))
}

/// A line, a piece of a long one, or the label for a blob.
pub(super) struct Row {
    pub line: u64,
    /// The line of the row after it.
    pub next_line: u64,
    /// The stored bytes it stands for. Rows cover their span with no gap.
    pub range: Range<u64>,
    pub text: String,
    pub starts_line: bool,
    pub ends_line: bool,
    pub is_blob: bool,
}

pub(super) struct Rows<'a> {
    id: OutputId,
    reader: Box<dyn BufRead + 'a>,
    /// Those still ahead.
    blobs: &'a [Blob],
    /// A second byte that ends a line, or else the newline again.
    other_line_end: u8,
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
            id: stored.id,
            blobs: &[],
            other_line_end: b'\n',
            offset: span.start,
            reader: stored.reader(span)?,
            line: first_line,
            at_line_start: true,
            max_row_bytes,
            raw: Vec::new(),
            dropped_redraws: false,
        })
    }

    pub fn describing(self, blobs: &'a [Blob]) -> Self {
        Self { blobs, ..self }
    }

    /// For lists such as that of `find -print0`.
    pub fn ending_lines_at_nul(self) -> Self {
        Self { other_line_end: 0, ..self }
    }

    pub fn next(&mut self) -> io::Result<Option<Row>> {
        if let Some((blob, later)) = self.blobs.split_first().filter(|(blob, _)| blob.range.start == self.offset) {
            self.blobs = later;
            return self.skip(blob).map(Some);
        }
        let (start, mut text) = (self.offset, String::new());
        let end = loop {
            let end = self.read_segment()?;
            let mut segment = String::from_utf8_lossy(&self.raw).into_owned();
            if segment.contains('\x1b') {
                segment = uncut_text::without_escapes(&segment).into_owned();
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
        let (range, starts_line) = (start..self.offset, self.at_line_start);
        let line = self.line;
        self.line += u64::from(ends_line);
        self.at_line_start = ends_line;
        Ok(Some(Row { line, next_line: self.line, range, text, starts_line, ends_line, is_blob: false }))
    }

    fn skip(&mut self, blob: &Blob) -> io::Result<Row> {
        let (range, text, starts_line) = (blob.range.clone(), blob.label(self.id), self.at_line_start);
        let line = self.line;
        while self.offset < blob.range.end {
            let chunk = self.reader.fill_buf()?;
            let len = chunk.len().min((blob.range.end - self.offset) as usize);
            if len == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.line += memchr::memchr_iter(b'\n', &chunk[..len]).count() as u64;
            self.reader.consume(len);
            self.offset += len as u64;
        }
        self.at_line_start = false;
        Ok(Row { line, next_line: self.line, range, text, starts_line, ends_line: false, is_blob: true })
    }

    /// Reads up to a blob, a newline or carriage return into `raw`, or else `max_row_bytes` and the rest of that character.
    fn read_segment(&mut self) -> io::Result<End> {
        self.raw.clear();
        loop {
            let chunk = self.reader.fill_buf()?;
            let Some(&first) = chunk.first() else { return Ok(End::Span) };
            let to_blob = self.blobs.first().map_or(usize::MAX, |blob| (blob.range.start - self.offset) as usize);
            if to_blob == 0 {
                return Ok(End::Length);
            }
            let mut room = self.max_row_bytes.saturating_sub(self.raw.len());
            if room == 0 {
                let continues_character = first & 0xC0 == 0x80 && self.raw.len() < self.max_row_bytes + 3;
                if !continues_character && !matches!(first, b'\n' | b'\r') {
                    return Ok(End::Length);
                }
                room = 1;
            }
            let chunk = &chunk[..room.min(to_blob).min(chunk.len())];
            let found = memchr::memchr3(b'\n', b'\r', self.other_line_end, chunk);
            let end = found.map(|at| if chunk[at] == b'\r' { End::Return } else { End::Newline });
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
