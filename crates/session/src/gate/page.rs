//! Contiguous pages of an output, each ending in the call that fetches the next.

use std::io;
use std::ops::Range;

use uncut_protocol::Document;

use super::frame::Frame;
use super::gated::Gated;
use super::notice::{next_call, push_line};
use crate::store::Stored;
use crate::{Ranges, Showing};

/// Kept free for a page's notices, so that a page with them is within the limit.
const NOTICE_BYTES: u64 = 640;

/// A document whole if it fits, or else its first page. Returns the text and the bytes in it.
pub(super) fn first_page(
    stored: &Stored,
    span: Range<u64>,
    Document { name, first_line, .. }: &Document,
    frame: &Frame,
    limit: u64,
) -> io::Result<(String, Ranges)> {
    let (body, shown) = cut_numbered(stored, span.clone(), *first_line, limit)?;
    if shown == span {
        return Ok((frame.around(&body), shown.into()));
    }
    let mut text = format!("[INCOMPLETE: this is only the first part of {name}. The last line says how to read on.]\n");
    text.push_str(&frame.around(&body));
    push_line(&mut text, &incomplete(stored, &shown, None)?);
    Ok((text, shown.into()))
}

/// A page of an output that has been through the gate before. `to_line` is where `span` ends, if short of the end.
pub(crate) fn page_again(
    stored: &Stored,
    span: Range<u64>,
    to_line: Option<u64>,
    first_line: Option<u64>,
    limit: u64,
) -> io::Result<Gated> {
    let (body, shown) = cut_numbered(stored, span.clone(), first_line, limit)?;
    let id = stored.id;
    let text = if shown == span {
        let last = if span.end == stored.len { ", to its end" } else { "" };
        format!("[{id}: {}{last}]\n{body}", describe(stored, &shown)?)
    } else {
        let mut text = format!("[INCOMPLETE: this is one part of {id}. The last line says how to read on.]\n{body}");
        push_line(&mut text, &incomplete(stored, &shown, to_line)?);
        text
    };
    Ok(Gated {
        text,
        showing: Showing {
            output: id,
            new: 0..0,
            shown: shown.into(),
            document: None,
            logs: Default::default(),
            wish: None,
        },
    })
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
    first_line: Option<u64>,
    limit: u64,
) -> io::Result<(String, Range<u64>)> {
    let (plain, shown) = cut(stored, span.clone(), limit)?;
    let Some(first_line) = first_line.filter(|_| shown == span || plain.ends_with('\n')) else {
        return Ok((plain, shown));
    };
    let budget = if shown == span { limit } else { page_bytes(limit) };
    let (first, starts_line) =
        (first_line.saturating_add(stored.line_at(span.start)? - 1), stored.starts_line(span.start)?);
    let (bytes, mut body, mut end) = (stored.read(shown.clone())?, String::new(), shown.start);
    let raw_lines = bytes.split_inclusive(|&byte| byte == b'\n');
    for (index, (line, raw)) in plain.split_inclusive('\n').zip(raw_lines).enumerate() {
        let number = first.saturating_add(index as u64);
        let line = if index == 0 && !starts_line { line.to_owned() } else { format!("{number}\t{line}") };
        if (body.len() + line.len()) as u64 > budget {
            let keeps_plain = shown == span || body.is_empty();
            return Ok(if keeps_plain { (plain, shown) } else { (body, shown.start..end) });
        }
        body.push_str(&line);
        end += raw.len() as u64;
    }
    Ok((body, shown))
}

/// What a page that is not the last may hold, beside its notices.
fn page_bytes(limit: u64) -> u64 {
    limit.saturating_sub(NOTICE_BYTES).max(limit / 2)
}

/// All of `span` if its text is within `limit`. Otherwise its first lines, or the start of a line longer than a page.
fn cut(stored: &Stored, span: Range<u64>, limit: u64) -> io::Result<(String, Range<u64>)> {
    // Four more bytes keep a character that straddles the limit from looking invalid.
    let bytes = stored.read(span.start..span.end.min(span.start.saturating_add(limit).saturating_add(4)))?;
    let mut len = fitting_prefix(&bytes, limit as usize);
    if span.start + (len as u64) < span.end {
        len = fitting_prefix(&bytes, page_bytes(limit) as usize);
        len = memchr::memrchr(b'\n', &bytes[..len]).map_or(len, |newline| newline + 1);
    }
    Ok((String::from_utf8_lossy(&bytes[..len]).into_owned(), span.start..span.start + len as u64))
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
