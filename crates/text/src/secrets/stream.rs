//! Masking a text that arrives in pieces. Nothing is held back, so a piece can revise the end of those before it.

use std::borrow::Cow;

use memchr::memmem;

use super::formats::{MAX_BYTES, PRIVATE_KEY};
use super::{marks, search};

#[derive(Default)]
pub struct StreamMask {
    /// The end of the text, from the first place at which an unfinished secret could have begun.
    tail: Vec<u8>,
}

impl StreamMask {
    /// Returns what replaces the last bytes that were given out, and `piece` masked.
    pub fn push<'a>(&mut self, piece: &'a [u8]) -> (Vec<u8>, Cow<'a, [u8]>) {
        let known = self.tail.len();
        self.tail.extend_from_slice(piece);
        let mut secrets = search::find(&self.tail);
        secrets.retain(|secret| secret.end > known);
        let mut result = (Vec::new(), Cow::from(piece));
        if let Some(first) = secrets.first() {
            let masked = marks::apply(&self.tail, &secrets);
            result = (masked[first.start.min(known)..known].to_vec(), masked[known..].to_vec().into());
        }

        let mut start = self.tail.len().saturating_sub(MAX_BYTES);
        if memmem::find(&self.tail[start..], PRIVATE_KEY.as_bytes()).is_none() {
            start += memchr::memrchr(b'\n', &self.tail[start..]).unwrap_or(0);
        }
        self.tail.drain(..start);
        result
    }
}
