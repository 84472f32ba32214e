//! Binary data is told by its control bytes. Text in legacy encodings is not UTF-8 either, but has none of those.

use std::io;
use std::ops::Range;

use crate::store::Stored;

pub(super) const MIN_BYTES: u64 = 512;
/// This many bytes with no control byte end the data. In compressed data, one byte in eleven is one.
const MAX_GAP_BYTES: u64 = 256;
/// Text may use a few as separators, as `find -print0` does.
const MIN_DISTINCT_CONTROLS: u32 = 5;
/// A format's signature at the start, such as `\x7fELF`, is part of the data.
const SIGNATURE_BYTES: u64 = 16;
const MAX_STRING_TABLE_BYTES: u64 = 64 << 10;
/// The formats that hold long stretches of text: ELF, Mach-O, Windows and WebAssembly programs, libraries and databases.
const FORMATS_WITH_TEXT: [&[u8]; 7] =
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90", b"\0asm", b"!<arch>", b"SQLite f"];

#[derive(Default)]
pub(super) struct Finder {
    pub found: Vec<Range<u64>>,
    /// From the first control byte of the latest stretch to its last.
    run: Range<u64>,
    controls: u64,
    /// One bit for each control byte in the run.
    distinct: u32,
    /// All the text between two stretches of data is part of it.
    holds_text: bool,
}

/// All but those that terminals and ISO 2022 use: bell to shift-in, and escape.
fn is_control(byte: u8) -> bool {
    (byte < 0x07) | ((0x10..0x20).contains(&byte) & (byte != 0x1b))
}

impl Finder {
    /// `start` is the first bytes of the output.
    pub fn new(start: &[u8]) -> Self {
        Self { holds_text: FORMATS_WITH_TEXT.iter().any(|signature| start.starts_with(signature)), ..Self::default() }
    }

    pub fn push(&mut self, piece: &[u8], offset: u64) {
        // With no early exit, the compiler tests many bytes at once.
        if !piece.iter().fold(false, |any, &byte| any | is_control(byte)) {
            if !self.run.is_empty() && offset > self.run.end + MAX_GAP_BYTES {
                self.end_run(offset);
            }
            return;
        }
        for (at, &byte) in (offset..).zip(piece).filter(|(_, byte)| is_control(**byte)) {
            if self.run.is_empty() || at > self.run.end + MAX_GAP_BYTES {
                self.end_run(at);
            }
            self.run.end = at + 1;
            self.controls += 1;
            self.distinct |= 1 << byte;
        }
    }

    pub fn is_in_blob(&self) -> bool {
        let len = self.run.end - self.run.start;
        len >= MIN_BYTES && (self.distinct.count_ones() >= MIN_DISTINCT_CONTROLS || self.controls * 5 > len * 4)
    }

    pub fn finish(mut self) -> Vec<Range<u64>> {
        self.end_run(0);
        self.found
    }

    fn end_run(&mut self, next_start: u64) {
        if self.is_in_blob() {
            // Other formats have strings between their data too, but short ones beside it.
            let reach = |last: &Range<u64>| last.end + ((last.end - last.start) / 16).min(MAX_STRING_TABLE_BYTES);
            match self.found.last_mut() {
                Some(last) if self.holds_text || self.run.start <= reach(last) => last.end = self.run.end,
                _ => self.found.push(self.run.clone()),
            }
        }
        (self.run, self.controls, self.distinct) = (next_start..next_start, 0, 0);
    }
}

/// Takes in the bytes next to the data that are not UTF-8, since it seldom starts and ends with a control byte.
pub(super) fn widen(stored: &Stored, data: Range<u64>, span: &Range<u64>) -> io::Result<Range<u64>> {
    let reach = MAX_GAP_BYTES / 2;
    let before = stored.floor_char_boundary(data.start.saturating_sub(reach))?.max(span.start)..data.start;
    let after = data.end..stored.floor_char_boundary(data.end + reach)?.min(span.end);
    let start = invalid_bytes(stored, before)?.first().map_or(data.start, |invalid| invalid.start);
    let end = invalid_bytes(stored, after)?.last().map_or(data.end, |invalid| invalid.end);
    Ok(if start <= span.start + SIGNATURE_BYTES { span.start..end } else { start..end })
}

fn invalid_bytes(stored: &Stored, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
    let (mut found, mut at) = (Vec::new(), range.start);
    for chunk in stored.read(range)?.utf8_chunks() {
        let start = at + chunk.valid().len() as u64;
        at = start + chunk.invalid().len() as u64;
        if start < at {
            found.push(start..at);
        }
    }
    Ok(found)
}
