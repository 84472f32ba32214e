//! The one place where stored output becomes text for the model.

mod blobs;
pub(crate) mod digest;
mod frame;
mod gated;
mod limits;
mod matches;
mod mixed;
mod notice;
mod page;
mod reads;
mod reread;
mod search;
mod tidy;

use std::io;
use std::ops::Range;

use uncut_protocol::{BYTES_PER_TOKEN, Document, OutputKind};

pub(crate) use frame::Frame;
pub(crate) use gated::Gated;
pub use limits::{OutputLimits, output_token_limit};
pub(crate) use mixed::pass_mixed;
pub(crate) use notice::next_call;
pub(crate) use page::page_again;
pub(crate) use reread::Reread;
pub use reread::{describe_read_output, read_output_spec};
pub(crate) use search::{compile, each_match, hits_in_line};

use self::gated::View;
use crate::Showing;
use crate::interrupt::is_interrupt;
use crate::short_line::one_short_line;
use crate::store::Stored;

/// A smaller digest or summary would be all notice.
const MIN_BRIEF_BYTES: u64 = 1000;

/// Shows the part `new` of an output, in at most `limit` bytes of its text, or fewer if its kind gets fewer. If an
/// interrupt stops the reading, the text says where the output is stored, and all of `new` counts as withheld.
pub(crate) fn pass(
    stored: &Stored,
    new: Range<u64>,
    kind: OutputKind,
    frame: &Frame,
    limit: u64,
    by_kind: OutputLimits,
) -> io::Result<Gated> {
    let mut showing = Showing::new(stored.id, new.clone());
    let bytes = |tokens: u64| tokens.saturating_mul(BYTES_PER_TOKEN);
    let view = match kind {
        OutputKind::Document(document) => {
            let document = showing.document.insert(Document { name: one_short_line(&document.name), ..document });
            showing.is_garbled = is_garbled(&stored.read(new.start..new.end.min(new.start.saturating_add(limit)))?);
            page::first_page(stored, new.clone(), document, frame, limit)
        }
        OutputKind::Search => {
            showing.is_search = true;
            whole_or_summary(stored, new.clone(), frame, limit.min(bytes(by_kind.search)))
        }
        OutputKind::Log { max_tokens } => {
            let log_limit = limit.min(bytes(by_kind.log));
            showing.wish = max_tokens.map(|tokens| bytes(tokens).max(MIN_BRIEF_BYTES));
            showing.limit = showing.wish.and(Some(log_limit));
            let whole_bytes = log_limit.min(showing.wish.unwrap_or(u64::MAX));
            whole_or_digest(stored, new.clone(), frame, whole_bytes, whole_bytes.min(limit / 4))
        }
    };
    let View { mut text, shown, described } = match view {
        Err(error) if is_interrupt(&error) => {
            View { text: frame.around(&notice::interrupted(stored.id, &new)), ..View::default() }
        }
        view => view?,
    };
    let covered = shown.bytes() + described.bytes();
    if let Some(document) = showing.document.as_ref().filter(|_| new.is_empty() || covered > 0) {
        reads::add_notes(&mut text, &document.reads, covered < new.end - new.start);
    }
    Ok(Gated { text, showing: Showing { shown, described, ..showing } })
}

/// Whether it is text in another encoding. A last character may be cut off, and what holds a NUL is no text.
fn is_garbled(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some()) && !bytes.contains(&0)
}

/// A log whole if it is within `whole_bytes`, or else its digest.
fn whole_or_digest(
    stored: &Stored,
    span: Range<u64>,
    frame: &Frame,
    whole_bytes: u64,
    digest_bytes: u64,
) -> io::Result<View> {
    let blobs = blobs::find(stored, span.clone(), u64::MAX)?;
    match tidy::whole(stored, span.clone(), &blobs, frame, whole_bytes)? {
        Some(view) => Ok(view),
        None => digest::digest(stored, span, &blobs, frame, digest_bytes.max(MIN_BRIEF_BYTES) as usize),
    }
}

/// Search results whole if they are within `limit`, or else their summary.
fn whole_or_summary(stored: &Stored, span: Range<u64>, frame: &Frame, limit: u64) -> io::Result<View> {
    let blobs = blobs::find(stored, span.clone(), limit)?;
    match tidy::whole(stored, span.clone(), &blobs, frame, limit)? {
        Some(view) => Ok(view),
        None => matches::summarise(stored, span, frame, limit.max(MIN_BRIEF_BYTES) as usize),
    }
}
