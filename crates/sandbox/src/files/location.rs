//! What can be done at a path that the policy has admitted.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

/// Opens a folder only to pass through it, which on Linux needs no right to list it.
#[cfg(target_os = "linux")]
const TRAVERSE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const TRAVERSE: OFlags = OFlags::RDONLY;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reading, changing, creating and removing.
    Write,
}

/// A real path, and what may be done there.
#[derive(Debug, Clone)]
pub struct Location {
    pub(super) real: PathBuf,
    pub(super) access: Access,
}

/// What a location holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Missing,
    File,
    Symlink,
}

impl Location {
    pub fn path(&self) -> &Path {
        &self.real
    }

    /// Fails on a folder, FIFO, socket or device.
    pub fn entry(&self) -> io::Result<Entry> {
        match self.parent().and_then(|(folder, name)| file_type(&folder, name)) {
            Ok(FileType::RegularFile) => Ok(Entry::File),
            Ok(FileType::Symlink) => Ok(Entry::Symlink),
            Ok(other) => Err(not_a_file(other)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Entry::Missing),
            Err(error) => Err(error),
        }
    }

    /// Opens a regular file that exists, with no more access than the location has.
    pub fn open(&self, access: Access) -> io::Result<File> {
        let ((folder, name), flags) = match access {
            Access::Read => (self.parent()?, OFlags::RDONLY),
            Access::Write => (self.writable()?.parent()?, OFlags::RDWR),
        };
        // Opening a device can have effects, so look first. The second look covers a swap in between.
        require_file(file_type(&folder, name)?)?;
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = rustix::fs::openat(&folder, name, flags, Mode::empty())?;
        require_file(FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode))?;
        Ok(file.into())
    }

    /// The names in this folder.
    pub fn list(&self) -> io::Result<impl Iterator<Item = OsString> + use<>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = rustix::fs::openat(walk(&self.real)?, ".", flags, Mode::empty())?;
        let entries = Dir::new(folder)?.map_while(Result::ok);
        let names = entries.map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
        Ok(names.filter(|name| name != "." && name != ".."))
    }

    /// Makes a new, empty file. Fails if anything is there.
    pub fn create(&self) -> io::Result<File> {
        let (folder, name) = self.writable()?.parent()?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(folder, name, flags, Mode::from_raw_mode(0o666))?.into())
    }

    /// Makes the missing folders above this location, and reports each one, outermost first.
    pub fn create_folders(&self, created: &mut dyn FnMut(Location)) -> io::Result<()> {
        let mut real = PathBuf::from("/");
        let mut folder = walk(&real)?;
        for name in self.writable()?.real.parent().into_iter().flatten().skip(1) {
            real.push(name);
            folder = match enter(&folder, name) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    rustix::fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777))?;
                    created(Self { real: real.clone(), access: self.access });
                    enter(&folder, name)?
                }
                entered => entered?,
            };
        }
        Ok(())
    }

    /// Removes a file, a symlink or an empty folder.
    pub fn remove(&self) -> io::Result<()> {
        let (folder, name) = self.writable()?.parent()?;
        let is_folder = file_type(&folder, name)? == FileType::Directory;
        Ok(rustix::fs::unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
    }

    /// Fails if anything is at `target`.
    pub fn rename(&self, target: &Self) -> io::Result<()> {
        let (folder, name) = self.writable()?.parent()?;
        let (target_folder, target_name) = target.writable()?.parent()?;
        if file_type(&target_folder, target_name).is_ok() {
            return Err(Errno::EXIST.into());
        }
        Ok(rustix::fs::renameat(folder, name, target_folder, target_name)?)
    }

    /// A new hidden name in the same folder. Renaming the entry to it is a removal that can still be taken back.
    #[must_use]
    pub fn aside(&self) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!(".uncut-removed-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        Self { real: self.real.with_file_name(name), access: self.access }
    }

    fn writable(&self) -> io::Result<&Self> {
        match self.access {
            Access::Write => Ok(self),
            Access::Read => Err(io::Error::new(ErrorKind::PermissionDenied, "it was located for reading only")),
        }
    }

    fn parent(&self) -> io::Result<(OwnedFd, &OsStr)> {
        match (self.real.parent(), self.real.file_name()) {
            (Some(folder), Some(name)) => Ok((walk(folder)?, name)),
            _ => Err(not_a_file(FileType::Directory)),
        }
    }
}

fn walk(folder: &Path) -> io::Result<OwnedFd> {
    let root = rustix::fs::open("/", TRAVERSE | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    folder.strip_prefix("/").map_err(io::Error::other)?.iter().try_fold(root, |folder, name| enter(&folder, name))
}

fn enter(folder: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    let flags = TRAVERSE | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::empty())?)
}

fn file_type(folder: &OwnedFd, name: &OsStr) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode))
}

fn require_file(file_type: FileType) -> io::Result<()> {
    if file_type == FileType::RegularFile { Ok(()) } else { Err(not_a_file(file_type)) }
}

pub(super) fn not_a_file(file_type: FileType) -> io::Error {
    let (kind, what) = match file_type {
        FileType::Directory => (ErrorKind::IsADirectory, "a folder"),
        FileType::Symlink => (ErrorKind::InvalidInput, "a symlink"),
        FileType::Fifo => (ErrorKind::InvalidInput, "a FIFO"),
        FileType::Socket => (ErrorKind::InvalidInput, "a socket"),
        _ => (ErrorKind::InvalidInput, "a device"),
    };
    io::Error::new(kind, format!("it is {what}, not a regular file"))
}
