//! Taking a checkpoint. The project's latest one serves as the cache of what need not be read again.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use crate::disk::{self, MODE_BITS};
use crate::error::at_path;
use crate::pack::Pack;
use crate::scope::Scope;
use crate::snapshot::{Entry, Node, Snapshot, Stamp};
use crate::store::{Id, Store, project_key};
use crate::{format, walk};

const MAX_THREADS: usize = 8;

impl Store {
    /// Records the files as they are now, and returns an id for that state. Stops soon after `is_abandoned` says so.
    pub fn take(&self, scope: &Scope, is_abandoned: &(dyn Fn() -> bool + Sync)) -> io::Result<String> {
        self.take_at(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64, scope, is_abandoned)
    }

    /// `now` is in seconds since 1970.
    fn take_at(&self, now: i64, scope: &Scope, is_abandoned: &(dyn Fn() -> bool + Sync)) -> io::Result<String> {
        let listed = walk::list(scope, self.limits, is_abandoned)?;

        let project = project_key(&scope.project);
        let _lock = self.lock(project, is_abandoned)?;
        let (number, pack) = self.current_pack(project)?;
        let pointer = self.folder_of(project).join("latest");
        // Losing the cache costs only time.
        let latest = fs::read_to_string(&pointer).and_then(|id| Id::parse(&id)).ok().filter(|id| id.pack == number);
        let cache = latest.and_then(|id| format::load(&pack, &id.hash).ok()).unwrap_or_default();

        let (mut entries, mut unread) = (Vec::with_capacity(listed.len()), Vec::new());
        for (path, metadata) in listed {
            match without_reading(&path, metadata.as_ref(), &cache) {
                Some(entry) => entries.push((path, entry)),
                None => unread.push((path, metadata.as_ref().map(Stamp::of))),
            }
        }
        entries.extend(self.copy(&unread, &pack, now, is_abandoned)?);
        if is_abandoned() {
            // The next checkpoint can use what was copied.
            return pack.commit().and(Err(io::ErrorKind::Interrupted.into()));
        }

        let snapshot = Snapshot { scope: scope.clone(), entries: entries.into_iter().collect() };
        if let Some(id) = latest.filter(|_| snapshot == cache) {
            return pack.commit().map(|()| id.to_string());
        }
        let id = Id { project, pack: number, hash: format::save(&snapshot, &pack)? }.to_string();
        fs::write(&pointer, &id).map_err(at_path(&pointer))?;
        Ok(id)
    }

    /// Takes a checkpoint with the scope of an earlier one.
    pub fn take_like(&self, earlier: &str) -> io::Result<String> {
        let (_, snapshot) = self.load(Id::parse(earlier)?, false)?;
        self.take(&snapshot.scope, &|| false)
    }

    fn copy(
        &self,
        files: &[(OsString, Option<Stamp>)],
        pack: &Pack,
        now: i64,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> io::Result<Vec<(OsString, Entry)>> {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut writer, mut entries) = (pack.writer()?, Vec::new());
            while let Some((path, stamp)) = files.get(next.fetch_add(1, Relaxed)).filter(|_| !is_abandoned()) {
                let node = disk::record(Path::new(path), self.limits.file_bytes, &mut writer)?;
                // A folder that has just replaced a file was not entered.
                let node = if node.is_folder() { Node::LeftOut } else { node };
                let stamp = stamp.filter(|stamp| node == Node::LeftOut || stamp.is_settled(now));
                entries.push((path.clone(), Entry { node, stamp }));
            }
            io::Result::Ok(entries)
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(files.len());
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| std::thread::Builder::new().spawn_scoped(scope, work)).collect();
            let mut entries = Vec::new();
            for worker in workers {
                entries.extend(worker?.join().map_err(|_| io::Error::other("a thread failed"))??);
            }
            Ok(entries)
        })
    }
}

fn without_reading(path: &OsString, metadata: Option<&Metadata>, cache: &Snapshot) -> Option<Entry> {
    match metadata {
        Some(folder) if folder.is_dir() => Some(Node::Folder { mode: folder.mode() & MODE_BITS }.into()),
        Some(file) => {
            let is_current = |entry: &Entry| entry.stamp == Some(Stamp::of(file)) && entry.node.blob().is_some();
            cache.entries.get(path).copied().filter(is_current)
        }
        // The stamp lets the user be told that a file changed, though it cannot be put back.
        None => Some(match fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Node::Absent.into(),
            found => Entry { node: Node::LeftOut, stamp: found.ok().filter(Metadata::is_file).as_ref().map(Stamp::of) },
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scope::Limits;

    #[test]
    fn a_rewrite_with_the_same_size_and_time_is_seen_whether_or_not_the_file_had_settled() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let store = Store::new(root.join("store"), Limits::default());
        let scope = Scope { project: root.join("project"), ..Scope::default() };
        fs::create_dir(&scope.project).unwrap();
        let path = scope.project.join("a");
        let rewrite = |text: &str| {
            fs::write(&path, text).unwrap();
            fs::File::open(&path).unwrap().set_modified(UNIX_EPOCH).unwrap();
            Stamp::of(&path.metadata().unwrap())
        };
        let take_at = |now| store.take_at(now, &scope, &|| false).unwrap();
        let stamp_in = |id: &str| store.load(Id::parse(id).unwrap(), false).unwrap().1.get(path.as_os_str()).stamp;
        let changed = |before: &str, after: &str| store.compare(before, after).unwrap().files().len();

        let fresh = take_at(rewrite("1").changed.0);
        assert_eq!(stamp_in(&fresh), None);
        let stamp = rewrite("2");
        let later = stamp.changed.0 + 3;
        let settled = take_at(later);
        assert_eq!((changed(&fresh, &settled), stamp_in(&settled)), (1, Some(stamp)));
        assert_eq!(take_at(later), settled);
        // The real clock has not moved by those three seconds, but must tick once.
        while rewrite("3") == stamp {}
        assert_eq!(changed(&settled, &take_at(later)), 1);
    }
}
