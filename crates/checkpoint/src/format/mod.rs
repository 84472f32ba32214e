//! How snapshots and journals are stored. A snapshot is a head, and pieces that hold the list of paths.
//!
//! Postcard writes values by position, with no names, so a stored type can never change. To add a field, copy the latest
//! module below to a new one, write that from now on, and leave the old module to migrate what it reads.

use std::io;

use self::encoding::{decode, encode, split_version};
use crate::objects::{Batch, Objects};
use crate::snapshot::{Hash, Snapshot};

mod encoding;
pub(crate) mod journal_v1;
pub(crate) mod record;
mod v1;

const VERSION: u32 = 1;

pub(crate) fn save(snapshot: &Snapshot, batch: &Batch) -> io::Result<Hash> {
    let mut writer = batch.writer()?;
    let head = v1::Head::new(snapshot, |piece| writer.put(&encode(&piece)?))?;
    let hash = writer.put(&encode(&(VERSION - 1, head))?)?;
    batch.commit()?;
    Ok(hash)
}

pub(crate) fn load(objects: &Objects, hash: &Hash) -> io::Result<Snapshot> {
    head(objects, hash)?.migrate(|piece| decode(&objects.get(piece)?))
}

/// The hashes of a snapshot's pieces.
pub(crate) fn pieces(objects: &Objects, hash: &Hash) -> io::Result<Vec<Hash>> {
    Ok(head(objects, hash)?.pieces)
}

/// The contents and link targets that a piece lists.
pub(crate) fn blobs_in(objects: &Objects, piece: &Hash) -> io::Result<Vec<Hash>> {
    let entries: Vec<v1::Entry> = decode(&objects.get(piece)?)?;
    Ok(entries.into_iter().filter_map(|entry| entry.migrate().1.node.blob().copied()).collect())
}

fn head(objects: &Objects, hash: &Hash) -> io::Result<v1::Head> {
    decode(split_version(&objects.get(hash)?, VERSION)?)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::id::{Id, State};

    const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/0.1.0/checkpoints/checkpoints");

    #[test]
    fn a_released_checkpoint_is_read_whole_and_written_back_to_the_same_bytes() {
        let project = fs::read_dir(RELEASED).unwrap().next().unwrap().unwrap().path();
        let [copy, empty] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for name in ["1.pack", "1.index"] {
            fs::copy(project.join(name), copy.path().join(name)).unwrap();
        }
        let id = Id::parse(&fs::read_to_string(project.join("latest")).unwrap()).unwrap();
        let State::Snapshot(hash) = id.state else { unreachable!() };
        let snapshot = load(&Objects::open(copy.path()).unwrap(), &hash).unwrap();
        assert!(snapshot.entries.values().any(|entry| entry.stamp.is_some()));

        let objects = Objects::open(empty.path()).unwrap();
        assert_eq!(save(&snapshot, &objects.write(&|| false).unwrap()).unwrap(), hash);
    }

    #[test]
    fn a_newer_format_is_told_from_damage() {
        let folder = tempfile::tempdir().unwrap();
        let objects = Objects::open(folder.path()).unwrap();
        for (tag, words) in [(1_u32, "format 2, and this uncut reads formats up to 1. Upgrade uncut"), (0, "damaged")] {
            let bytes = encode(&(tag, "anything")).unwrap();
            assert!(journal_v1::decode(&[&bytes]).err().unwrap().to_string().contains(words));
            assert!(load(&objects, &objects.remember(bytes)).err().unwrap().to_string().contains(words));
        }
    }
}
