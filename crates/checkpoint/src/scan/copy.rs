//! Reading the listed files into the store.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::parallel;
use super::walk::Listing;
use crate::disk;
use crate::objects::{IsAbandoned, Objects};
use crate::snapshot::{Entries, Entry, Node, Stamp};

const FILES_AT_A_TIME: usize = 32;

/// A file whose stamp is as in `known` is not read. Fails if the rest could leave less than `free_bytes` on the disk.
pub(crate) fn copy(
    Listing { mut entries, files, .. }: Listing,
    known: &Entries,
    objects: &Objects,
    free_bytes: u64,
    is_abandoned: IsAbandoned,
) -> io::Result<Entries> {
    let mut unread = Vec::new();
    for (path, stamp) in files {
        match known.get(&path).filter(|entry| entry.stamp == Some(stamp) && entry.node.blob().is_some()) {
            Some(entry) => entries.push((path, *entry)),
            None => unread.push((path, stamp)),
        }
    }
    if !unread.is_empty() {
        check_room(&objects.folder, unread.iter().map(|(_, stamp)| stamp.size).sum(), free_bytes)?;
        entries.extend(read_all(&unread, objects, is_abandoned)?);
    }
    // Of two entries for one path, the later stays.
    Ok(entries.into_iter().collect())
}

fn read_all(
    files: &[(OsString, Stamp)],
    objects: &Objects,
    is_abandoned: IsAbandoned,
) -> io::Result<Vec<(OsString, Entry)>> {
    let (batch, now) = (objects.write(is_abandoned)?, UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64);
    let parts = parallel::map(files, FILES_AT_A_TIME, |files| {
        let (mut writer, mut entries) = (batch.writer()?, Vec::new());
        for (path, stamp) in files {
            if is_abandoned() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let entry = match disk::read(Path::new(path), &mut |source| writer.put_all(source))? {
                Node::Absent => Node::Absent.into(),
                // A folder that has just replaced a file was not entered.
                Node::Folder { .. } | Node::LeftOut => Entry { node: Node::LeftOut, stamp: Some(*stamp) },
                node => Entry { node, stamp: Some(stamp.as_of(now)) },
            };
            entries.push((path.clone(), entry));
        }
        Ok(entries)
    });
    // Even after a failure, the next attempt can use what was copied.
    batch.commit()?;
    Ok(parts?.into_iter().flatten().collect())
}

fn check_room(store: &Path, needed: u64, to_keep_free: u64) -> io::Result<()> {
    let disk = rustix::fs::statvfs(store)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    // Some file systems report no size.
    if disk.f_blocks == 0 || to_keep_free == 0 || needed.saturating_add(to_keep_free) <= free {
        return Ok(());
    }
    let message = format!(
        "the disk that holds {} has {} MiB free, which is too little for {} MiB of files. `uncut sessions prune` frees room",
        store.display(),
        free >> 20,
        needed.div_ceil(1 << 20)
    );
    Err(io::Error::new(io::ErrorKind::StorageFull, message))
}
