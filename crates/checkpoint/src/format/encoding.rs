//! Postcard, and the tag that starts a snapshot's head or a journal: its format's number less one.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(io::Error::other)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

/// What follows the tag, unless the format is newer than `latest`.
pub fn split_version(bytes: &[u8], latest: u32) -> io::Result<&[u8]> {
    let (tag, rest) = postcard::take_from_bytes::<u32>(bytes).map_err(unreadable)?;
    match tag.saturating_add(1) {
        newer if newer > latest => Err(io::Error::other(format!(
            "the checkpoint is in format {newer}, and this uncut reads formats up to {latest}. Upgrade uncut to use it"
        ))),
        _ => Ok(rest),
    }
}

fn unreadable(error: postcard::Error) -> io::Error {
    io::Error::other(format!("the checkpoint is damaged: {error}"))
}
