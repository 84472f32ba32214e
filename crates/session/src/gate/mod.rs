//! The one place where stored output becomes text for the model.

mod digest;
mod frame;
mod gated;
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
pub(crate) use mixed::pass_mixed;
pub(crate) use notice::next_call;
pub(crate) use page::page_again;
pub(crate) use reread::Reread;
pub use reread::{describe_read_output, read_output_spec};
pub(crate) use search::{compile, each_match, hits_in_line};

use crate::interrupt::is_interrupt;
use crate::short_line::one_short_line;
use crate::store::Stored;
use crate::{Ranges, Showing};

/// A smaller digest would be all notice.
const MIN_DIGEST_BYTES: u64 = 1000;

/// The one limit, before the room left in the window lowers it.
pub fn output_token_limit(configured: u64, context_window: u64) -> u64 {
    configured.min(context_window / 4).max(1)
}

/// Shows the part `new` of an output, in at most `limit` bytes of its text. If an interrupt stops the reading, the
/// text says where the output is stored, and all of `new` counts as withheld.
pub(crate) fn pass(stored: &Stored, new: Range<u64>, kind: OutputKind, frame: &Frame, limit: u64) -> io::Result<Gated> {
    let (document, wish) = match kind {
        OutputKind::Document(document) => (Some(Document { name: one_short_line(&document.name), ..document }), None),
        OutputKind::Search => (None, None),
        OutputKind::Log { max_tokens } => {
            (None, max_tokens.map(|tokens| tokens.saturating_mul(BYTES_PER_TOKEN).max(MIN_DIGEST_BYTES)))
        }
    };
    let view = match &document {
        Some(document) => page::first_page(stored, new.clone(), document, frame, limit),
        None => whole_or_digest(stored, new.clone(), frame, limit, wish.unwrap_or(u64::MAX)),
    };
    let (mut text, shown) = match view {
        Err(error) if is_interrupt(&error) => (frame.around(&notice::interrupted(stored.id, &new)), Ranges::default()),
        view => view?,
    };
    if let Some(document) = document.as_ref().filter(|_| new.is_empty() || !shown.is_empty()) {
        reads::add_notes(&mut text, &document.reads, shown.bytes() < new.end - new.start);
    }
    Ok(Gated { text, showing: Showing { output: stored.id, new, shown, document, logs: Ranges::default(), wish } })
}

/// A log whole if it is within both the limit and the size that the model asked for, or else its digest.
fn whole_or_digest(
    stored: &Stored,
    span: Range<u64>,
    frame: &Frame,
    limit: u64,
    asked_bytes: u64,
) -> io::Result<(String, Ranges)> {
    if let Some(body) = tidy::whole(stored, span.clone(), limit.min(asked_bytes))? {
        return Ok((frame.around(&body), span.into()));
    }
    let budget = (limit / 4).min(asked_bytes).max(MIN_DIGEST_BYTES);
    digest::digest(stored, span, frame, budget as usize)
}
