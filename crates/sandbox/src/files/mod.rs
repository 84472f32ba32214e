//! The one route by which tools touch the workspace.
//!
//! A path is first resolved to a [`Location`], which holds no symlinks. Every operation then walks
//! that path from the root and refuses to follow any, so a link swapped in afterwards fails
//! instead of leading somewhere else.

mod location;

use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::FileType;

use self::location::not_a_file;
pub use self::location::{Access, Entry, Location};
use crate::Policy;
use crate::links::{join, real_path};

/// File access for tools. Relative paths start at the working folder, and `~/` at the home folder.
#[derive(Debug)]
pub struct Files {
    cwd: PathBuf,
    policy: Arc<Policy>,
    editing: tokio::sync::Mutex<()>,
    edit_journals: Option<PathBuf>,
}

impl Files {
    /// `cwd` must be absolute.
    pub fn new(cwd: impl Into<PathBuf>, policy: Arc<Policy>) -> Self {
        Self { cwd: cwd.into(), policy, editing: tokio::sync::Mutex::default(), edit_journals: None }
    }

    /// Edits note each step in this folder before they take it, so that one which is killed can be rolled back.
    #[must_use]
    pub fn with_edit_journals(self, folder: PathBuf) -> Self {
        Self { edit_journals: Some(folder), ..self }
    }

    pub fn edit_journals(&self) -> Option<&Path> {
        self.edit_journals.as_deref()
    }

    /// Held from staging to commit, so that edits which a script makes at once each build on the one before.
    pub async fn turn_to_edit(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.editing.lock().await
    }

    /// Access for an edit that the user approved: it may write anywhere, and what is hidden stays so.
    #[must_use]
    pub fn approved(&self) -> Self {
        let policy = Policy { writable: vec!["/".into()], protected: Vec::new(), ..Policy::clone(&self.policy) };
        Self { edit_journals: self.edit_journals.clone(), ..Self::new(&self.cwd, Arc::new(policy)) }
    }

    /// The absolute form of `path` with `.` and `..` folded away. It names a file and is never opened.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        let mut absolute = PathBuf::new();
        for component in join(&self.cwd, path).components() {
            match component {
                Component::ParentDir => {
                    absolute.pop();
                }
                other => absolute.push(other),
            }
        }
        absolute
    }

    /// Where `path` leads, whether or not anything is there yet.
    pub fn locate(&self, path: &Path, access: Access) -> io::Result<Location> {
        self.admit(real_path(&join(&self.cwd, path))?, access)
    }

    /// Like [`Self::locate`], but if `path` is itself a symlink, this is the link.
    pub fn locate_link(&self, path: &Path, access: Access) -> io::Result<Location> {
        let path = join(&self.cwd, path);
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !path.as_os_str().as_bytes().ends_with(b"/") => {
                self.admit(real_path(folder)?.join(name), access)
            }
            _ => Err(not_a_file(FileType::Directory)),
        }
    }

    /// Whether a path that holds no symlinks may not be read, nor shown in a listing.
    pub fn is_hidden(&self, real: &Path) -> bool {
        self.policy.check(real, false).is_err()
    }

    /// Whether commands see a layer of their own over this path.
    pub fn is_layered(&self, path: &Path) -> bool {
        self.policy.caches.iter().any(|cache| self.absolute(path).starts_with(cache))
    }

    /// Every location that a caller asks for is made here.
    fn admit(&self, real: PathBuf, access: Access) -> io::Result<Location> {
        let allowed = self.policy.check(&real, access == Access::Write);
        allowed.map_err(|denied| io::Error::new(ErrorKind::PermissionDenied, denied))?;
        Ok(Location { real, access })
    }
}

/// Whether this process, which no sandbox confines, may write `path` or create it.
pub fn is_writable(path: &Path) -> bool {
    let nearest = path.ancestors().find(|path| path.exists());
    nearest.is_some_and(|path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn workspace() -> (tempfile::TempDir, PathBuf, Files) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        fs::write(root.join("a/b/file"), "text").unwrap();
        (folder, root.clone(), Files::new(root, Arc::default()))
    }

    #[test]
    fn a_path_resolves_to_its_real_location() {
        let (_folder, root, files) = workspace();
        symlink("a/b", root.join("folder")).unwrap();
        symlink(root.join("folder/file"), root.join("chain")).unwrap();
        symlink("./a/new/file", root.join("dangling")).unwrap();
        for (path, real) in [
            ("./a/../a/b/file", "a/b/file"),
            ("chain", "a/b/file"),
            ("folder/../x", "a/x"),
            ("folder/new/deeper/x", "a/b/new/deeper/x"),
            ("new/../folder/file", "a/b/file"),
            ("dangling", "a/new/file"),
        ] {
            assert_eq!(files.locate(path.as_ref(), Access::Read).unwrap().path(), root.join(real), "{path}");
        }
        assert_eq!(files.locate_link("chain".as_ref(), Access::Read).unwrap().entry().unwrap(), Entry::Symlink);
        assert_eq!(files.absolute("./folder/../x".as_ref()), root.join("x"));
    }

    #[test]
    fn a_symlink_swapped_in_later_is_not_followed() {
        for swapped in ["a", "a/b", "a/b/file"] {
            let (_folder, root, files) = workspace();
            let location = files.locate("a/b/file".as_ref(), Access::Write).unwrap();
            assert!(location.open(Access::Write).is_ok());
            fs::rename(root.join(swapped), root.join("elsewhere")).unwrap();
            symlink(root.join("elsewhere"), root.join(swapped)).unwrap();
            assert!(location.open(Access::Read).is_err() && location.create().is_err(), "{swapped}");
        }
    }

    #[test]
    fn only_regular_files_open() {
        let (_folder, root, files) = workspace();
        assert!(std::process::Command::new("mkfifo").arg(root.join("pipe")).status().unwrap().success());
        symlink("loop", root.join("loop")).unwrap();
        for (path, want) in [("pipe", "a FIFO"), ("a", "a folder"), ("loop", "links"), ("a/b/file/x", "not a folder")] {
            let error = files.locate(path.as_ref(), Access::Read).and_then(|at| at.open(Access::Read)).unwrap_err();
            assert!(error.to_string().contains(want), "{path}: {error}");
        }
    }

    #[test]
    fn a_location_for_reading_changes_nothing() {
        let (_folder, _, files) = workspace();
        let location = files.locate("a/b/file".as_ref(), Access::Read).unwrap();
        assert!(
            location.open(Access::Write).is_err()
                && location.remove().is_err()
                && location.rename(&location.aside()).is_err()
        );
    }
}
