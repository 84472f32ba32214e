//! The folder that holds the copies.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::TempDir;

const LOCK_FILE: &str = "lock";
const MAX_REUSED_FOLDERS: usize = 1000;

/// It is locked while in use. Each `uncut` in a copy waits for that lock and ends on getting it, so that none goes on
/// working after this process is killed.
pub struct Scratch {
    pub path: PathBuf,
    _lock: File,
    _cleanup: Option<TempDir>,
}

impl Scratch {
    /// A new folder, which is removed with this value unless it is to be kept.
    pub fn temporary(prefix: &str, keep: bool) -> anyhow::Result<Self> {
        let mut folder = tempfile::Builder::new().prefix(prefix).tempdir().context("cannot make a scratch folder")?;
        folder.disable_cleanup(keep);
        let path = folder.path().canonicalize()?;
        let lock = try_lock(&path)?.context("the new scratch folder is in use")?;
        Ok(Self { path, _lock: lock, _cleanup: Some(folder) })
    }

    /// The first numbered folder that is free. The working folder is part of the prompt, so using the same one each time
    /// keeps the provider's cache.
    pub fn reused(prefix: &str) -> anyhow::Result<Self> {
        let parent = std::env::temp_dir();
        let cannot = || format!("cannot make a scratch folder in {}. Set TMPDIR to another", parent.display());
        let real_parent = parent.canonicalize().with_context(cannot)?;
        for number in 1..=MAX_REUSED_FOLDERS {
            let path = real_parent.join(format!("{prefix}{number}"));
            match DirBuilder::new().mode(0o700).create(&path) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).with_context(cannot),
                _ => {}
            }
            // Another user may have got to the name first.
            let found = path.symlink_metadata()?;
            let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
            if is_ours && let Some(lock) = try_lock(&path)? {
                return Ok(Self { path, _lock: lock, _cleanup: None });
            }
        }
        bail!(cannot())
    }

    pub fn lock_file(&self) -> PathBuf {
        self.path.join(LOCK_FILE)
    }
}

fn try_lock(folder: &Path) -> anyhow::Result<Option<File>> {
    let path = folder.join(LOCK_FILE);
    let cannot = || format!("cannot lock {}", path.display());
    let file = File::create(&path).with_context(cannot)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
    }
}
