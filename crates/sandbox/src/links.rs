//! Where a path leads.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Follows every symlink in an absolute path. Names that do not exist are kept as they are.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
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

/// `path` as seen from `folder`. As in a shell, a first component `~` is the home folder.
pub fn join(folder: &Path, path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    folder.join(in_home.as_deref().unwrap_or(path))
}
