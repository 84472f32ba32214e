//! Reading and writing one path. Apart from `read_regular`, no symlink is followed in any part of it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Cursor};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::hashing::hash_all;
use crate::objects::{Objects, Source};
use crate::snapshot::{Hash, Node};

pub(crate) const MODE_BITS: u32 = 0o7777;
const NO_FOLLOW: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = NO_FOLLOW.union(OFlags::DIRECTORY).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = NO_FOLLOW.union(OFlags::DIRECTORY);
/// One name will do, because of the project's lock. Repeating a killed restore clears it away.
const TEMPORARY: &str = ".uncut-restoring";

/// What is at `path`, with its content given to `put`. What cannot be opened is left out.
pub(crate) fn read(path: &Path, put: &mut dyn FnMut(&mut dyn Source) -> io::Result<Hash>) -> io::Result<Node> {
    Ok(match open(path) {
        Ok(Opened::File(mode, mut file)) => Node::File { mode, content: put(&mut file)? },
        Ok(Opened::Link(target)) => Node::Link { target: put(&mut Cursor::new(target))? },
        Ok(Opened::Folder(mode)) => Node::Folder { mode },
        Err(error) if means_absent(error) => Node::Absent,
        Ok(Opened::Other) | Err(_) => Node::LeftOut,
    })
}

/// What is at `path`, without keeping its content.
pub(crate) fn node_at(path: &Path) -> io::Result<Node> {
    read(path, &mut |source| hash_all(source))
}

/// Empty unless it is a regular file, since reading a pipe would never end.
pub(crate) fn read_regular(path: &Path) -> Vec<u8> {
    if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() }
}

enum Opened {
    File(u32, File),
    Link(Vec<u8>),
    Folder(u32),
    Other,
}

fn open(path: &Path) -> Result<Opened, Errno> {
    let (folder, name) = parent(path, false)?;
    let stat = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    #[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
    let mode = u32::from(stat.st_mode) & MODE_BITS;
    Ok(match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => {
            Opened::File(mode, fs::openat(&folder, name, NO_FOLLOW | OFlags::NONBLOCK, Mode::empty())?.into())
        }
        FileType::Symlink => Opened::Link(fs::readlinkat(&folder, name, Vec::new())?.into_bytes()),
        FileType::Directory => Opened::Folder(mode),
        _ => Opened::Other,
    })
}

/// Removes a file, a link or an empty folder. A folder that still holds something stays.
pub(crate) fn remove(path: &Path, is_folder: bool) -> io::Result<()> {
    let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    match parent(path, false).and_then(|(folder, name)| fs::unlinkat(folder, name, flags)) {
        Err(error) if error == Errno::NOTEMPTY || means_absent(error) => Ok(()),
        removed => Ok(removed?),
    }
}

/// Puts a file or link in place by a rename, or makes a folder that is open to its owner.
pub(crate) fn write(path: &Path, node: Node, objects: &Objects, modified: Option<SystemTime>) -> io::Result<()> {
    let (folder, name) = parent(path, true)?;
    let Some(blob) = node.blob() else {
        return match fs::mkdirat(&folder, name, Mode::RWXU) {
            Err(Errno::EXIST) => Ok(()),
            made => Ok(made?),
        };
    };
    let place = || {
        if let Node::File { mode, .. } = node {
            let flags = NO_FOLLOW | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            let mut file = File::from(fs::openat(&folder, TEMPORARY, flags, Mode::RUSR | Mode::WUSR)?);
            objects.copy_to(blob, &mut file)?;
            if let Some(time) = modified {
                file.set_modified(time)?;
            }
            fs::fchmod(&file, Mode::from_raw_mode(mode as _))?;
        } else {
            fs::symlinkat(OsStr::from_bytes(&objects.get(blob)?), &folder, TEMPORARY)?;
        }
        Ok(fs::renameat(&folder, TEMPORARY, &folder, name)?)
    };
    let clear = || fs::unlinkat(&folder, TEMPORARY, AtFlags::empty()).unwrap_or_default();
    clear();
    place().inspect_err(|_| clear())
}

/// Does nothing if there is no folder.
pub(crate) fn set_folder_mode(path: &Path, mode: u32) -> io::Result<()> {
    let open = |(folder, name)| fs::openat(folder, name, NO_FOLLOW | OFlags::DIRECTORY, Mode::empty());
    match parent(path, false).and_then(open) {
        Err(error) if means_absent(error) => Ok(()),
        folder => Ok(fs::fchmod(folder?, Mode::from_raw_mode(mode as _))?),
    }
}

fn parent(path: &Path, creates: bool) -> Result<(OwnedFd, &OsStr), Errno> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let mut folder = fs::open("/", PASS_THROUGH, Mode::empty())?;
    for part in parent.iter().skip(1) {
        let open = || fs::openat(&folder, part, PASS_THROUGH, Mode::empty());
        folder = match open() {
            Err(Errno::NOENT) if creates => {
                fs::mkdirat(&folder, part, Mode::from_raw_mode(0o777)).and_then(|()| open())
            }
            opened => opened,
        }?;
    }
    Ok((folder, name))
}

fn means_absent(error: Errno) -> bool {
    [Errno::NOENT, Errno::NOTDIR, Errno::LOOP].contains(&error)
}
