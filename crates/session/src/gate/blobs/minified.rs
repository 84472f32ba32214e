//! Minified JavaScript and CSS: long lines with many braces and semicolons and few spaces. JSON and tables are data,
//! which is there to be read.

use std::ops::Range;

const MIN_BYTES: u64 = 8192;
/// Some minifiers wrap their lines, at 500 characters or more.
const MIN_LINE_BYTES: u64 = 400;

#[derive(Default)]
pub(super) struct Finder {
    pub found: Vec<Range<u64>>,
    /// The minified lines just before the current one.
    run: Range<u64>,
    line: Line,
}

#[derive(Default)]
struct Line {
    range: Range<u64>,
    spaces: u64,
    braces: u64,
    parentheses: u64,
    semicolons: u64,
    /// Colons after a quote, as in JSON.
    keys: u64,
}

impl Line {
    fn is_minified(&self) -> bool {
        let len = self.range.end - self.range.start;
        len >= MIN_LINE_BYTES
            && self.spaces * 12 < len
            && self.braces * 150 > len
            && self.semicolons * 600 > len
            && self.keys * 3 < self.braces + self.parentheses
    }
}

impl Finder {
    pub fn push(&mut self, piece: &[u8], offset: u64) {
        let text = piece.strip_suffix(b"\n").unwrap_or(piece);
        let line = &mut self.line;
        if line.range.is_empty() {
            line.range.start = offset;
        }
        line.range.end = offset + text.len() as u64;
        if line.range.end - line.range.start >= MIN_LINE_BYTES {
            let mut previous = 0;
            for &byte in text {
                line.spaces += u64::from(byte == b' ');
                line.braces += u64::from(matches!(byte, b'{' | b'}'));
                line.parentheses += u64::from(matches!(byte, b'(' | b')'));
                line.semicolons += u64::from(byte == b';');
                line.keys += u64::from(byte == b':' && matches!(previous, b'"' | b'\''));
                previous = byte;
            }
        }
        if text.len() < piece.len() {
            self.end_line();
        }
    }

    pub fn is_in_blob(&self) -> bool {
        !self.run.is_empty() || self.line.is_minified()
    }

    pub fn finish(mut self) -> Vec<Range<u64>> {
        self.end_line();
        self.end_run();
        self.found
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_minified() {
            self.end_run();
        } else if self.run.is_empty() {
            self.run = line.range;
        } else {
            self.run.end = line.range.end;
        }
    }

    fn end_run(&mut self) {
        let run = std::mem::take(&mut self.run);
        if run.end - run.start >= MIN_BYTES {
            self.found.push(run);
        }
    }
}
