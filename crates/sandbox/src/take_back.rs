//! Taking back a change to a file that names programs to run. The changed version is kept beside it, where nothing runs it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::git_config;
use crate::links::real_path;

const DISABLED: &str = "disabled";
/// Of a larger file, no copy is held.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, PartialEq)]
pub(crate) enum Content {
    Absent,
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(PathBuf),
    /// Too large, unreadable or of another kind.
    Unknown,
}

impl Content {
    /// A folder counts as absent.
    pub fn read(path: &Path) -> Self {
        let read = |mode| {
            let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
            let mut bytes = Vec::new();
            File::options().read(true).custom_flags(flags).open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
            io::Result::Ok(Self::File { bytes, mode })
        };
        let content = match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => fs::read_link(path).map(Self::Link),
            Ok(found) if found.is_file() && found.len() < MAX_BYTES => read(found.permissions().mode()),
            Ok(found) if !found.is_dir() => Ok(Self::Unknown),
            _ => Ok(Self::Absent),
        };
        content.unwrap_or(Self::Unknown)
    }
}

/// What `git init` puts among the hooks never runs, and nor does what was taken back.
pub(crate) fn is_inert(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sample" || extension == DISABLED)
}

/// For a hook or a file of settings in one of git's folders, with what it held before a command changed it. Returns what
/// the user should hear.
pub fn take_back(path: &Path, before: Option<Vec<u8>>) -> Option<String> {
    let is_config = path.ends_with("config") || path.ends_with("config.worktree");
    let mode = if is_config { 0o644 } else { 0o755 };
    let (before, now) = (before.map_or(Content::Absent, |bytes| Content::File { bytes, mode }), Content::read(path));
    match (&before, &now) {
        (_, Content::Absent) => None,
        (Content::File { bytes: old, .. }, Content::File { bytes: new, .. }) if old == new && is_config => None,
        _ => restore(path, &before, &now, is_config),
    }
}

pub(crate) fn restore(path: &Path, before: &Content, now: &Content, is_git_config: bool) -> Option<String> {
    let wanted = match (before, now) {
        _ if is_inert(path) || (before == now && *now != Content::Unknown) => return None,
        // The whole repository has gone, and only an undo can bring that back.
        (_, Content::Absent) if !path.parent()?.is_dir() => return None,
        (Content::File { .. } | Content::Absent, Content::File { bytes: new, mode }) if is_git_config => {
            let old = if let Content::File { bytes, .. } = before { &bytes[..] } else { &[] };
            Content::File { bytes: git_config::without_new_programs(old, new)?, mode: *mode }
        }
        _ => before.clone(),
    };
    let (name, aside) = (path.display(), path.with_added_extension(DISABLED));
    let why = "It can make git, a shell or uncut run a program outside the sandbox";
    Some(match replace(path, &aside, &wanted) {
        Ok(()) if *now == Content::Absent => {
            format!("{name} was deleted while a sandboxed command ran, and is put back.")
        }
        Ok(()) => format!(
            "a change to {name}, made while a sandboxed command ran, is taken back. {why}. If you want the change, it is in {}.",
            aside.display()
        ),
        Err(error) => {
            format!("{name} changed while a sandboxed command ran, and cannot be put back: {error}. {why}, so read it.")
        }
    })
}

fn replace(path: &Path, aside: &Path, wanted: &Content) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    if real_path(folder)? != folder {
        return Err(io::Error::other("a symlink has replaced its folder"));
    }
    // A command may have put anything in the way, such as a folder.
    let free = std::iter::successors(Some(aside.to_owned()), |taken| Some(taken.with_added_extension(DISABLED)));
    for name in free.take(20) {
        if fs::rename(path, name).is_ok() || path.symlink_metadata().is_err() {
            break;
        }
    }
    if path.symlink_metadata().is_ok() {
        fs::remove_file(path)?;
    }
    match wanted {
        Content::File { bytes, mode } => {
            File::options().write(true).create_new(true).mode(*mode).open(path)?.write_all(bytes)
        }
        Content::Link(target) => symlink(target, path),
        Content::Absent | Content::Unknown => Ok(()),
    }
}
