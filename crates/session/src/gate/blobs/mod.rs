//! Finds the stretches of an output that are not for reading, such as binary data, so that a label can stand for each.

mod base64;
mod binary;
mod minified;

use std::io::{self, BufRead, Read};
use std::ops::Range;

use uncut_protocol::{OutputId, READ_OUTPUT};

use crate::store::Stored;

/// A longer line is looked at in pieces of this size.
const PIECE_BYTES: u64 = 4096;
/// Enough of a blob to recognise it by.
const LOOKAHEAD_BYTES: u64 = 32 << 10;
/// Bounds the memory. Later ones count as text.
const MAX_BLOBS: usize = 100_000;
/// How much of the start of base64 or minified code is left as text, to tell what it is.
const LEAD_BYTES: u64 = 60;

pub(super) struct Blob {
    pub range: Range<u64>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Binary,
    Base64,
    Minified,
}

impl Blob {
    pub fn label(&self, id: OutputId) -> String {
        let what = match self.kind {
            Kind::Binary => "binary data",
            Kind::Base64 => "base64",
            Kind::Minified => "minified code",
        };
        let (start, bytes) = (self.range.start, self.range.end - self.range.start);
        format!(
            r#"[… {bytes} bytes of {what} not shown. If needed: {READ_OUTPUT} {{"id":"{id}","from_byte":{start}}} …]"#
        )
    }
}

/// The blobs in `span`, in order and apart. It looks at least as far as the first `text_bytes` that are in no blob.
pub(super) fn find(stored: &Stored, span: Range<u64>, text_bytes: u64) -> io::Result<Vec<Blob>> {
    if span.end - span.start < binary::MIN_BYTES {
        return Ok(Vec::new());
    }
    let mut found = scan(stored, span.clone(), text_bytes)?;
    for blob in &mut found {
        blob.range = match blob.kind {
            Kind::Binary => binary::widen(stored, blob.range.clone(), &span)?,
            _ => stored.floor_char_boundary(blob.range.start + LEAD_BYTES)?..blob.range.end,
        };
    }
    found.sort_by_key(|blob| blob.range.start);
    // One kind can lie inside another, as a picture does in a bundle.
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    Ok(found)
}

fn scan(stored: &Stored, span: Range<u64>, text_bytes: u64) -> io::Result<Vec<Blob>> {
    // Text in UTF-16 or UTF-32 is full of the bytes that otherwise mark binary data.
    let start = stored.read(span.start..span.start + 8)?;
    if matches!(start[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        return Ok(Vec::new());
    }
    let (mut binary, mut base64, mut minified) =
        (binary::Finder::new(&start), base64::Finder::default(), minified::Finder::default());
    let (mut reader, mut piece, mut offset) = (stored.reader(span.clone())?, Vec::new(), span.start);
    let mut next_check = offset.saturating_add(text_bytes).saturating_add(LOOKAHEAD_BYTES);
    while binary.found.len() + base64.found.len() + minified.found.len() < MAX_BLOBS {
        piece.clear();
        if reader.by_ref().take(PIECE_BYTES).read_until(b'\n', &mut piece)? == 0 {
            break;
        }
        binary.push(&piece, offset);
        base64.push(&piece, offset, piece.len() as u64 == PIECE_BYTES);
        minified.push(&piece, offset);
        offset += piece.len() as u64;
        if offset >= next_check {
            let found = binary.found.iter().chain(&base64.found).chain(&minified.found);
            let text_seen = (offset - span.start).saturating_sub(found.map(|blob| blob.end - blob.start).sum());
            let is_in_blob = binary.is_in_blob() || base64.is_in_blob() || minified.is_in_blob();
            if !is_in_blob && text_seen >= text_bytes.saturating_add(LOOKAHEAD_BYTES) {
                break;
            }
            next_check = offset + LOOKAHEAD_BYTES;
        }
    }
    let kinds = [(Kind::Binary, binary.finish()), (Kind::Base64, base64.finish()), (Kind::Minified, minified.finish())];
    Ok(kinds.into_iter().flat_map(|(kind, found)| found.into_iter().map(move |range| Blob { range, kind })).collect())
}
