//! How a snapshot is stored: a head that starts with its format's tag, and pieces that hold the list of paths.
//!
//! Postcard writes values by position, with no names, so a stored type can never change. To add a field, copy the latest
//! module below to a new one, write that from `save`, and leave the old module to migrate what it reads.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::pack::{Hash, Pack};
use crate::snapshot::Snapshot;

mod v1;

/// The format that is written. A head starts with its format's number less one.
const VERSION: u32 = 1;

pub(crate) fn save(snapshot: &Snapshot, pack: &Pack) -> io::Result<Hash> {
    let mut writer = pack.writer()?;
    let head = v1::Head::new(snapshot, |piece| writer.put(&encode(&piece)?))?;
    let hash = writer.put(&encode(&(VERSION - 1, head))?)?;
    pack.commit()?;
    Ok(hash)
}

/// Reads any format up to the current one.
pub(crate) fn load(pack: &Pack, hash: &Hash) -> io::Result<Snapshot> {
    let bytes = pack.get(hash)?;
    let (tag, head) = postcard::take_from_bytes::<u32>(&bytes).map_err(unreadable)?;
    match tag.saturating_add(1) {
        1 => decode::<v1::Head>(head)?.migrate(|piece| decode(&pack.get(piece)?)),
        newer => Err(io::Error::other(format!(
            "the checkpoint is in format {newer}, and this uncut reads formats up to {VERSION}. Upgrade uncut to use it"
        ))),
    }
}

fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(io::Error::other)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

fn unreadable(error: postcard::Error) -> io::Error {
    io::Error::other(format!("the checkpoint is damaged: {error}"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::store::Id;

    const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/0.1.0/checkpoints/checkpoints");

    #[test]
    fn a_released_checkpoint_is_read_whole_and_written_back_to_the_same_bytes() {
        let project = fs::read_dir(RELEASED).unwrap().next().unwrap().unwrap().path();
        let id = Id::parse(&fs::read_to_string(project.join("latest")).unwrap()).unwrap();
        let snapshot = load(&Pack::open(&project.join("1.pack"), false).unwrap(), &id.hash).unwrap();
        assert!(snapshot.entries.values().any(|entry| entry.stamp.is_some()));

        let folder = tempfile::tempdir().unwrap();
        assert_eq!(save(&snapshot, &Pack::create(&folder.path().join("1.pack")).unwrap()).unwrap(), id.hash);
    }

    #[test]
    fn a_newer_format_is_told_from_damage() {
        let folder = tempfile::tempdir().unwrap();
        let pack = Pack::create(&folder.path().join("1.pack")).unwrap();
        let error_for = |tag: u32| {
            let hash = pack.writer().unwrap().put(&encode(&(tag, "anything")).unwrap()).unwrap();
            load(&pack, &hash).err().unwrap().to_string()
        };
        assert!(
            error_for(VERSION).ends_with("format 2, and this uncut reads formats up to 1. Upgrade uncut to use it")
        );
        assert!(error_for(VERSION - 1).contains("damaged"));
    }
}
