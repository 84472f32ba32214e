//! Contiguous pages of an output, each ending in the call that fetches the next.

use std::io::{self, BufRead};
use std::ops::Range;

use uncut_protocol::Document;

use super::blobs::{self, Blob};
use super::frame::Frame;
use super::gated::{Gated, View};
use super::notice::{next_call, push_line};
use crate::store::Stored;
use crate::{Ranges, Showing};

/// Kept free for a page's notices, so that a page with them is within the limit.
const NOTICE_BYTES: u64 = 640;
/// A read that starts in a blob finds it again within this many bytes.
const BLOB_START_BYTES: u64 = 600;

/// A document whole if it fits, or else its first page.
pub(super) fn first_page(
    stored: &Stored,
    span: Range<u64>,
    Document { name, first_line, .. }: &Document,
    frame: &Frame,
    limit: u64,
) -> io::Result<View> {
    let blobs = blobs::find(stored, span.clone(), limit)?;
    let (body, shown) = cut_numbered(stored, span.clone(), &blobs, *first_line, limit)?;
    if shown == span {
        return Ok(view(frame.around(&body), shown, &blobs));
    }
    let mut text = format!("[INCOMPLETE: this is only the first part of {name}. The last line says how to read on.]\n");
    text.push_str(&frame.around(&body));
    push_line(&mut text, &incomplete(stored, &shown, None)?);
    Ok(view(text, shown, &blobs))
}

/// A page of an output that has been through the gate before. `to_line` is where `span` ends, if short of the end.
pub(crate) fn page_again(
    stored: &Stored,
    span: Range<u64>,
    to_line: Option<u64>,
    first_line: Option<u64>,
    limit: u64,
) -> io::Result<Gated> {
    let mut blobs = blobs::find(stored, span.clone(), limit)?;
    // To read from where a blob is, is to ask for it.
    blobs.retain(|blob| blob.range.start > span.start + BLOB_START_BYTES);
    let (body, shown) = cut_numbered(stored, span.clone(), &blobs, first_line, limit)?;
    let id = stored.id;
    let text = if shown == span {
        let last = if span.end == stored.len { ", to its end" } else { "" };
        format!("[{id}: {}{last}]\n{body}", describe(stored, &shown)?)
    } else {
        let mut text = format!("[INCOMPLETE: this is one part of {id}. The last line says how to read on.]\n{body}");
        push_line(&mut text, &incomplete(stored, &shown, to_line)?);
        text
    };
    let View { text, shown, described } = view(text, shown, &blobs);
    Ok(Gated { text, showing: Showing { shown, described, ..Showing::new(id, 0..0) } })
}

fn view(text: String, page: Range<u64>, blobs: &[Blob]) -> View {
    let described = blobs.iter().map(|blob| blob.range.clone()).take_while(|blob| blob.end <= page.end).collect();
    View { text, shown: Ranges::from(page).without(&described), described }
}

fn incomplete(stored: &Stored, shown: &Range<u64>, to_line: Option<u64>) -> io::Result<String> {
    Ok(format!("[INCOMPLETE: {} shown. Next: {}]", describe(stored, shown)?, next_call(stored, shown.end, to_line)?))
}

fn describe(stored: &Stored, shown: &Range<u64>) -> io::Result<String> {
    let (first, last) = (stored.line_at(shown.start)?, stored.line_at(shown.end.saturating_sub(1))?);
    let lines = format!("lines {first}-{last} of {}", stored.line_count()?);
    if stored.starts_line(shown.start)? && (shown.end == stored.len || stored.starts_line(shown.end)?) {
        return Ok(lines);
    }
    Ok(format!("bytes {}-{} of {} (in {lines})", shown.start, shown.end, stored.len))
}

/// Like [`cut`], with a number and a tab in front of each line if there is a `first_line`.
///
/// The numbers count towards the limit. They are left out where they alone would make a second page necessary, and
/// from a line that is longer than a page.
fn cut_numbered(
    stored: &Stored,
    span: Range<u64>,
    blobs: &[Blob],
    first_line: Option<u64>,
    limit: u64,
) -> io::Result<(String, Range<u64>)> {
    let (plain, shown) = cut(stored, span.clone(), blobs, limit)?;
    let Some(first_line) = first_line.filter(|_| shown == span || plain.ends_with('\n')) else {
        return Ok((plain, shown));
    };
    let budget = if shown == span { limit } else { page_bytes(limit) };
    let (mut number, starts_line) =
        (first_line.saturating_add(stored.line_at(span.start)? - 1), stored.starts_line(span.start)?);
    let (mut raw, mut body, mut end) = (stored.reader(shown.clone())?, String::new(), shown.start);
    let is_in_blob = |at: u64| {
        blobs.get(blobs.partition_point(|blob| blob.range.end <= at)).is_some_and(|blob| blob.range.start <= at)
    };
    for (index, line) in plain.split_inclusive('\n').enumerate() {
        let line = if index == 0 && !starts_line { line.to_owned() } else { format!("{number}\t{line}") };
        if (body.len() + line.len()) as u64 > budget {
            let keeps_plain = shown == span || body.is_empty();
            return Ok(if keeps_plain { (plain, shown) } else { (body, shown.start..end) });
        }
        body.push_str(&line);
        // A line with a label stands for all the lines of its blob.
        while let len @ 1.. = raw.skip_until(b'\n')? {
            (end, number) = (end + len as u64, number.saturating_add(1));
            if !is_in_blob(end - 1) {
                break;
            }
        }
    }
    Ok((body, shown))
}

/// What a page that is not the last may hold, beside its notices.
fn page_bytes(limit: u64) -> u64 {
    limit.saturating_sub(NOTICE_BYTES).max(limit / 2)
}

/// All of `span` if its text is within `limit`. Otherwise its first lines, or the start of a line longer than a page.
/// Each of `blobs` counts as its label.
fn cut(stored: &Stored, span: Range<u64>, blobs: &[Blob], limit: u64) -> io::Result<(String, Range<u64>)> {
    let (text, end) = fill(stored, span.clone(), blobs, limit)?;
    if end == span.end {
        return Ok((text, span));
    }
    let budget = page_bytes(limit);
    let (_, mut end) = fill(stored, span.clone(), blobs, budget)?;
    // A next page that started just ahead of a blob would be taken as asking for it.
    let text_start = |end| blobs.iter().map(|blob| blob.range.end).rfind(|&at| at <= end).unwrap_or(span.start);
    let ahead = blobs.iter().find(|blob| blob.range.start >= end);
    if let Some(at) = ahead.and_then(|blob| blob.range.start.checked_sub(BLOB_START_BYTES + 1))
        && (text_start(end) + char::MAX_LEN_UTF8 as u64..end).contains(&at)
    {
        end = stored.floor_char_boundary(at)?;
    }
    let last_text = text_start(end)..end;
    if let Some(newline) = memchr::memrchr(b'\n', &stored.read(last_text.clone())?) {
        end = last_text.start + newline as u64 + 1;
    }
    let (text, end) = fill(stored, span.start..end, blobs, budget)?;
    Ok((text, span.start..end))
}

/// As much of `span` as makes `budget` bytes of text, and where that ends.
fn fill(stored: &Stored, span: Range<u64>, blobs: &[Blob], budget: u64) -> io::Result<(String, u64)> {
    let (mut text, mut at) = (String::new(), span.start);
    let mut blobs = blobs.iter().take_while(|blob| blob.range.start < span.end);
    loop {
        let (blob, left) = (blobs.next(), budget.saturating_sub(text.len() as u64));
        let text_end = blob.map_or(span.end, |blob| blob.range.start);
        // Four more bytes keep a character that straddles the limit from looking invalid.
        let bytes = stored.read(at..text_end.min(at.saturating_add(left).saturating_add(4)))?;
        let len = fitting_prefix(&bytes, left as usize);
        text.push_str(&String::from_utf8_lossy(&bytes[..len]));
        at += len as u64;
        let Some(blob) = blob.filter(|_| at == text_end) else { return Ok((text, at)) };
        let label = blob.label(stored.id);
        if !text.is_empty() && (text.len() + label.len() + char::MAX_LEN_UTF8) as u64 > budget {
            return Ok((text, at));
        }
        text.push_str(&label);
        at = blob.range.end;
    }
}

/// How many of `bytes` make at most `budget` bytes of text. At least one character, so that paging always moves on.
fn fitting_prefix(bytes: &[u8], budget: usize) -> usize {
    let (mut taken, mut left) = (0, budget.max(char::MAX_LEN_UTF8));
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().len() > left {
            return taken + chunk.valid().floor_char_boundary(left);
        }
        taken += chunk.valid().len();
        left -= chunk.valid().len();
        let Some(after) = left.checked_sub(char::REPLACEMENT_CHARACTER.len_utf8()) else { break };
        taken += chunk.invalid().len();
        left = after;
    }
    taken
}
