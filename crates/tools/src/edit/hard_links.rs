//! Files with several names. A write through one changes them all, also those outside the sandbox.

use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::Path;

use uncut_sandbox::{Access, Files, Location};

/// Past this many entries, the names that were not found count as outside.
const MAX_ENTRIES: usize = 200_000;

/// Whether the file has a name that is not in the working folder, or may not be written.
pub(super) fn has_twin_outside(files: &Files, location: &Location) -> bool {
    let Ok(file) = location.open(Access::Read).and_then(|file| file.metadata()) else { return false };
    if file.nlink() == 1 {
        return false;
    }
    let is_twin = |path: &Path| {
        path.symlink_metadata().is_ok_and(|other| other.dev() == file.dev())
            && files.locate(path, Access::Write).is_ok()
    };
    let (mut folders, mut missing, mut seen) = (vec![files.absolute("".as_ref())], file.nlink(), 0);
    while let Some(folder) = folders.pop().filter(|_| missing > 0 && seen < MAX_ENTRIES) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            seen += 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if entry.ino() == file.ino() && is_twin(&entry.path()) {
                missing = missing.saturating_sub(1);
            }
        }
    }
    missing > 0
}
