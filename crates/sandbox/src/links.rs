//! Where a path leads.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Follows every symlink in an absolute path. Names that do not exist are kept as they are.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if is_real_already(path) {
        return Ok(path.components().collect());
    }
    let reversed = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
    let mut pending = reversed(path);
    let mut real = PathBuf::new();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        if name == ".." {
            real.pop();
        } else if name != "." {
            real.push(name);
            match std::fs::read_link(&real) {
                Ok(_) if links == MAX_LINKS => return Err(Errno::LOOP.into()),
                Ok(target) => {
                    links += 1;
                    real.pop();
                    pending.extend(reversed(&target));
                }
                Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound) => {}
                Err(error) if error.kind() == ErrorKind::NotADirectory => {
                    let file = real.parent().unwrap_or(&real).display();
                    return Err(io::Error::new(error.kind(), format!("{file} is a file, not a folder")));
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(real)
}

/// Whether the kernel says so, which takes one call for the whole path. Each start asks about a hundred.
fn is_real_already(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    let has_no_link = || match open_without_links(path) {
        Ok(_) => true,
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    #[cfg(not(target_os = "linux"))]
    let has_no_link = || false;
    path.is_absolute() && path.components().all(|name| name != Component::ParentDir) && has_no_link()
}

/// Refuses symlinks, which a command may have swapped in since the path was resolved.
#[cfg(target_os = "linux")]
pub fn open_without_links(path: &Path) -> io::Result<std::os::fd::OwnedFd> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    Ok(openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// `path` as seen from `folder`. As in a shell, a first component `~` is the home folder.
pub fn join(folder: &Path, path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    folder.join(in_home.as_deref().unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_also_behind_missing_names_and_to_them() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("real")).unwrap();
        symlink("real", root.join("link")).unwrap();
        symlink("gone", root.join("dangling")).unwrap();
        for (path, real) in [
            ("real/./new//file/", "real/new/file"),
            ("link", "real"),
            ("link/new", "real/new"),
            ("dangling/new", "gone/new"),
            ("missing/../link/new", "real/new"),
        ] {
            assert_eq!(real_path(&root.join(path)).unwrap().as_os_str(), root.join(real).as_os_str(), "{path}");
        }
    }
}
