//! The mounts that protect and hide single paths.
//!
//! The kernel drops such a mount when the file under it is replaced from outside, as `git config` and most editors do.
//! So they are checked before each command.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Statx, StatxAttributes, StatxFlags};

use super::error::during;
use super::mounts;
use super::sockets::HostSockets;
use crate::Policy;
use crate::pattern::Search;

pub struct Guards {
    sockets: HostSockets,
    /// The id of the mount that we put at each path.
    mounted: HashMap<PathBuf, u64>,
    placeholders: Vec<Placeholder>,
    layers: Vec<PathBuf>,
    /// One for each of the policy's patterns.
    searches: Vec<Search>,
}

/// An empty folder at a reserved path. Each session that relies on it holds a shared lock on it.
struct Placeholder {
    path: PathBuf,
    lock: File,
    is_ours: bool,
}

impl Guards {
    pub fn new(policy: &Policy, sockets: HostSockets, layers: Vec<PathBuf>) -> io::Result<Self> {
        let searches = policy.hidden_patterns.iter().map(|_| Search::default()).collect();
        let mut guards = Self { sockets, mounted: HashMap::new(), placeholders: Vec::new(), layers, searches };
        for path in &policy.reserved {
            let is_ours = fs::create_dir(path).is_ok();
            let Some(lock) = File::open(path).ok().filter(|_| path.is_dir()) else { continue };
            let _ = lock.try_lock_shared();
            guards.placeholders.push(Placeholder { path: path.clone(), lock, is_ours });
            if is_ours {
                guards.guard(policy, path, mount_placeholder)?;
            }
        }
        Ok(guards)
    }

    pub fn refresh(&mut self, policy: &Policy) -> io::Result<()> {
        for path in &policy.hidden {
            self.guard(policy, path, |path| hide(policy, path))?;
        }
        for path in policy.protected.iter().filter(|path| policy.is_in_writable_folder(path)) {
            // The first test is the quicker, and nearly always settles it.
            if self.lacks_mount(path) && policy.check(path, false).is_ok() {
                self.guard(policy, path, mounts::protect)?;
            }
        }
        for (index, pattern) in policy.hidden_patterns.iter().enumerate() {
            for path in self.searches[index].run(pattern) {
                self.guard(policy, &path, mounts::hide)?;
            }
        }
        for cache in &self.layers {
            // If it fails, only new downloads are missed.
            let _ = mounts::renew_layer(cache);
        }
        for path in self.sockets.list() {
            if path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()) {
                // Its owner may remove it at any moment.
                let _ = path.canonicalize().and_then(|real| mounts::hide(&real));
            }
        }
        Ok(())
    }

    pub fn release(self) {
        for Placeholder { path, lock, is_ours } in self.placeholders {
            if is_ours && lock.try_lock().is_ok() {
                while mounts::detach(&path).is_ok() {}
                // This fails, as it should, if the user has put something in it.
                let _ = fs::remove_dir(&path);
            }
        }
    }

    fn guard(&mut self, policy: &Policy, path: &Path, mount: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        if !self.lacks_mount(path) {
            return Ok(());
        }
        // Renaming a folder would carry what is in it away from its path.
        let is_movable = |folder: &&Path| folder.parent().is_some_and(|parent| policy.check(parent, true).is_ok());
        let movable: Vec<_> = path.ancestors().skip(1).filter(is_movable).collect();
        for folder in movable.into_iter().rev() {
            if !self.mounted.contains_key(folder) || !status(folder).is_some_and(|status| is_mount_point(&status)) {
                self.mount(folder, mounts::pin)?;
            }
        }
        self.mount(path, mount)
    }

    fn lacks_mount(&self, path: &Path) -> bool {
        status(path)
            .is_some_and(|status| self.mounted.get(path) != Some(&status.stx_mnt_id) || !is_mount_point(&status))
    }

    fn mount(&mut self, path: &Path, mount: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        match mount(path) {
            Ok(()) => self.mounted.extend(status(path).map(|status| (path.to_owned(), status.stx_mnt_id))),
            // The policy lists a symlink's target too, and the link itself is watched.
            Err(error) if error.raw_os_error() == Some(libc::ELOOP) || error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(during(format!("guarding {}", path.display()))(error)),
        }
        Ok(())
    }
}

fn hide(policy: &Policy, path: &Path) -> io::Result<()> {
    let mut shown: Vec<_> = policy.shown.iter().filter(|inner| inner.starts_with(path) && *inner != path).collect();
    shown.sort();
    shown.dedup_by(|inner, outer| inner.starts_with(outer));
    if shown.is_empty() || !path.is_dir() {
        return mounts::hide(path);
    }
    // What shows through keeps the rights that it has, so those are settled first.
    if policy.protected.iter().any(|protected| protected == path) {
        for inner in shown.iter().filter(|inner| inner.exists() && policy.check(inner, true).is_err()) {
            mounts::protect(inner)?;
        }
    }
    mounts::hide_all_but(path, &shown)
}

/// With its `.gitignore`, `git clean` and `git stash -u` pass it by.
fn mount_placeholder(path: &Path) -> io::Result<()> {
    mounts::memory_at(path, c"mode=755")?;
    fs::write(path.join(".gitignore"), "*\n")?;
    mounts::make_read_only(path)
}

fn status(path: &Path) -> Option<Statx> {
    rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::MNT_ID).ok()
}

fn is_mount_point(status: &Statx) -> bool {
    status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
}
