//! What commands and file tools may touch.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::path_bytes;
use crate::path_set::PathSet;
use crate::pattern::Pattern;

/// Every path is absolute. Between `hidden` and `shown`, and between `protected` and `writable`, the longer path wins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// If false, nothing below applies.
    pub confined: bool,
    #[serde(with = "path_bytes")]
    pub writable: Vec<PathBuf>,
    /// A file tool writes only what is in each of these. The kernel knows nothing of them.
    pub write_limits: Vec<PathSet>,
    /// Read-only, even inside a writable folder.
    #[serde(with = "path_bytes")]
    pub protected: Vec<PathBuf>,
    /// Protected folders that may not be created either. An empty one stands in while commands run.
    #[serde(with = "path_bytes")]
    pub reserved: Vec<PathBuf>,
    /// Neither readable nor writable.
    #[serde(with = "path_bytes")]
    pub hidden: Vec<PathBuf>,
    /// Hidden too, whatever `shown` says.
    pub hidden_patterns: Vec<Pattern>,
    /// Visible inside a hidden folder.
    #[serde(with = "path_bytes")]
    pub shown: Vec<PathBuf>,
    /// Protected paths that name programs to run. Where the kernel cannot protect one, a change to it is taken back.
    #[serde(with = "path_bytes")]
    pub watched: Vec<PathBuf>,
    /// Those of them that hold git's settings. Harmless ones may stay.
    #[serde(with = "path_bytes")]
    pub git_configs: Vec<PathBuf>,
    /// Folders in which commands see their own writes, while the real ones stay as they are. Needs namespaces.
    #[serde(with = "path_bytes")]
    pub caches: Vec<PathBuf>,
    /// Commands have the host's network. Otherwise they have at most a [`Loopback`](crate::Loopback) of their own.
    pub network: bool,
}

/// Why the policy refused a file. It is the source of an `io::Error`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Denied {
    #[error("the sandbox denied it: it is outside the folders that this sandbox mode can write in")]
    NotWritable,
    #[error("the sandbox denied it: it is kept read-only")]
    Protected,
    #[error("your role may not change it: it is not among the role's `writes`")]
    OutsideRole,
    #[error("the sandbox denied it: it is hidden, because it may hold secrets")]
    Hidden,
}

impl Denied {
    pub fn in_error(error: &std::io::Error) -> Option<Self> {
        error.get_ref()?.downcast_ref().copied()
    }
}

impl Policy {
    pub fn unconfined() -> Self {
        Self::default()
    }

    /// Judges a path that holds no symlinks.
    pub fn check(&self, real: &Path, writes: bool) -> Result<(), Denied> {
        match (closest(real, &self.writable), closest(real, &self.protected)) {
            _ if !self.confined => Ok(()),
            _ if self.is_hidden(real) || self.is_about_a_process(real) => Err(Denied::Hidden),
            _ if !writes => Ok(()),
            _ if !self.write_limits.iter().all(|limit| limit.covers(real)) => Err(Denied::OutsideRole),
            (None, _) => Err(Denied::NotWritable),
            (writable, protected) if protected >= writable => Err(Denied::Protected),
            _ => Ok(()),
        }
    }

    fn is_hidden(&self, real: &Path) -> bool {
        let hidden = closest(real, &self.hidden);
        (hidden.is_some() && hidden >= closest(real, &self.shown))
            || self.hidden_patterns.iter().any(|pattern| pattern.covers(real))
    }

    /// `hidden`, and what matches the patterns now. It searches the folders that they start in.
    pub fn hidden_now(&self) -> Vec<PathBuf> {
        self.hidden.iter().cloned().chain(self.hidden_patterns.iter().flat_map(Pattern::matches)).collect()
    }

    /// The file tools run inside uncut, whose environment and memory hold keys.
    fn is_about_a_process(&self, real: &Path) -> bool {
        let below_proc = real.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
        below_proc.is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
    }

    pub(crate) fn is_in_writable_folder(&self, path: &Path) -> bool {
        self.writable.iter().any(|root| path.starts_with(root))
    }
}

/// The depth of the deepest of `paths` that is or holds `real`.
fn closest(real: &Path, paths: &[PathBuf]) -> Option<usize> {
    paths.iter().filter(|path| is_within(real, path)).map(|path| path.components().count()).max()
}

/// The usual file system of macOS takes `.GIT` for `.git`.
fn is_within(path: &Path, folder: &Path) -> bool {
    if !cfg!(target_os = "macos") {
        return path.starts_with(folder);
    }
    let mut names = path.iter();
    folder.iter().all(|part| names.next().is_some_and(|name| name.eq_ignore_ascii_case(part)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_rule_decides() {
        let policy = Policy {
            confined: true,
            writable: vec!["/w".into(), "/w/home/tree".into()],
            protected: vec!["/w/home".into()],
            hidden: vec!["/w/key".into(), "/w/key/open/closed".into()],
            shown: vec!["/w/key/open".into()],
            hidden_patterns: Vec::from_iter(Pattern::new("/w/**/*.pem".as_ref()).unwrap()),
            ..Policy::default()
        };
        for (path, writes, expected) in [
            ("/w/a", true, Ok(())),
            ("/wide", true, Err(Denied::NotWritable)),
            ("/wide", false, Ok(())),
            ("/w/home/a", true, Err(Denied::Protected)),
            ("/w/home/tree/a", true, Ok(())),
            ("/w/key/a", false, Err(Denied::Hidden)),
            ("/w/key/open/a", false, Ok(())),
            ("/w/key/open/closed", false, Err(Denied::Hidden)),
            ("/w/key/open/a.pem", false, Err(Denied::Hidden)),
            ("/w/a.pem/inner", false, Err(Denied::Hidden)),
            ("/wide/a.pem", false, Ok(())),
            ("/proc/12/environ", false, Err(Denied::Hidden)),
            ("/proc/cpuinfo", false, Ok(())),
        ] {
            assert_eq!(policy.check(path.as_ref(), writes), expected, "{path}");
        }
    }
}
