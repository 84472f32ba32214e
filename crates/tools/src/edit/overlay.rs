//! The files as they will be once a transaction's steps so far are taken.
//!
//! Files are told apart by inode, so edits that reach one file by several paths add up.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uncut_sandbox::{Access, Entry, Files, Location};

use super::commit::{Content, read_whole};

pub(super) struct Overlay {
    files: Arc<Files>,
    /// What is at each real path that a step has filled or emptied.
    slots: HashMap<PathBuf, Slot>,
    staged: Vec<Staged>,
    inodes: HashMap<(u64, u64), usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    Missing,
    /// With the file's number, which it keeps when it moves.
    File(usize),
    Symlink,
    MovedSymlink,
}

enum Staged {
    Unread(Location),
    Content(Content),
}

impl Overlay {
    pub fn new(files: Arc<Files>) -> Self {
        Self { files, slots: HashMap::new(), staged: Vec::new(), inodes: HashMap::new() }
    }

    pub fn create(&mut self, location: &Location, content: Content) {
        self.put(location, Slot::File(self.staged.len()));
        self.staged.push(Staged::Content(content));
    }

    pub fn put(&mut self, location: &Location, slot: Slot) {
        self.slots.insert(location.path().to_owned(), slot);
    }

    pub fn set_content(&mut self, file: usize, content: Content) {
        self.staged[file] = Staged::Content(content);
    }

    /// `None` if the file has been neither read nor written.
    pub fn known_content(&self, file: usize) -> Option<&Content> {
        match &self.staged[file] {
            Staged::Content(content) => Some(content),
            Staged::Unread(_) => None,
        }
    }

    pub fn content(&mut self, file: usize) -> io::Result<Content> {
        let content = match &self.staged[file] {
            Staged::Content(content) => content.clone(),
            Staged::Unread(location) => Arc::new(read_whole(&location.open(Access::Read)?)?),
        };
        self.set_content(file, content.clone());
        Ok(content)
    }

    /// Empties the slot of a file or symlink, and returns what was in it.
    pub fn take(&mut self, path: &Path) -> io::Result<(Location, Slot)> {
        let (location, slot) = self.look(path)?;
        if slot == Slot::Missing {
            return Err(ErrorKind::NotFound.into());
        }
        self.put(&location, Slot::Missing);
        Ok((location, slot))
    }

    /// What `path` leads to: a file, or nothing.
    pub fn follow(&mut self, path: &Path) -> io::Result<(Location, Slot)> {
        let (mut location, mut slot) = self.look(path)?;
        if slot == Slot::Symlink {
            location = self.files.locate(path, Access::Write)?;
            slot = self.slot(&location)?;
        }
        match slot {
            Slot::File(_) | Slot::Missing => Ok((location, slot)),
            _ => Err(io::Error::other("it is a symlink that has just moved. Change it in a call of its own")),
        }
    }

    /// What is at `path` itself.
    pub fn look(&mut self, path: &Path) -> io::Result<(Location, Slot)> {
        let location = self.files.locate_link(path, Access::Write)?;
        let slot = self.slot(&location)?;
        Ok((location, slot))
    }

    fn slot(&mut self, location: &Location) -> io::Result<Slot> {
        if let Some(slot) = self.slots.get(location.path()) {
            return Ok(*slot);
        }
        Ok(match location.entry()? {
            Entry::Missing => Slot::Missing,
            Entry::Symlink => Slot::Symlink,
            Entry::File => {
                let metadata = location.open(Access::Read)?.metadata()?;
                Slot::File(*self.inodes.entry((metadata.dev(), metadata.ino())).or_insert_with(|| {
                    self.staged.push(Staged::Unread(location.clone()));
                    self.staged.len() - 1
                }))
            }
        })
    }
}
