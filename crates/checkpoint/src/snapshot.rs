//! A checkpoint's list of paths.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::pack::Hash;
use crate::scope::Scope;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Node {
    Absent,
    File {
        mode: u32,
        content: Hash,
    },
    Link {
        target: Hash,
    },
    Folder {
        mode: u32,
    },
    /// Something may be here, or below here, that was not copied.
    LeftOut,
}

impl Node {
    pub fn blob(&self) -> Option<&Hash> {
        match self {
            Self::File { content: hash, .. } | Self::Link { target: hash } => Some(hash),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// While this stays the same, so does the file. No program can set the change time back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: (i64, i64),
    pub changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// A file written just now can be written again within the same tick of its clock, which may last two seconds.
    pub fn is_settled(&self, now_seconds: i64) -> bool {
        self.changed.0 < now_seconds - 2
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Entry {
    pub node: Node,
    pub stamp: Option<Stamp>,
}

impl From<Node> for Entry {
    fn from(node: Node) -> Self {
        Self { node, stamp: None }
    }
}

/// By absolute path. A folder sorts ahead of what it holds.
pub(crate) type Entries = BTreeMap<OsString, Entry>;

#[derive(Default, PartialEq)]
pub(crate) struct Snapshot {
    pub scope: Scope,
    pub entries: Entries,
}

impl Snapshot {
    /// A path counts as absent only if what would hold it was looked at.
    pub fn get(&self, path: &OsStr) -> Entry {
        if let Some(entry) = self.entries.get(path) {
            return *entry;
        }
        let holder = Path::new(path).ancestors().find_map(|folder| self.entries.get(folder.as_os_str()));
        Entry::from(if holder.is_none_or(|holder| holder.node == Node::LeftOut) { Node::LeftOut } else { Node::Absent })
    }
}
