//! What is at each path, and how that changes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::scope::Scope;

/// SHA-256.
pub(crate) type Hash = [u8; 32];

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

    /// The stamp to keep for a file that was read at this time. One that was written just before can be written again
    /// within the same tick of its clock, which may last two seconds, so it gets a stamp that will not match.
    pub fn as_of(self, now_seconds: i64) -> Self {
        if self.changed.0 < now_seconds - 2 { self } else { Self { changed: (0, 0), ..self } }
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

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Change {
    pub path: PathBuf,
    pub before: Node,
    pub after: Node,
}

impl Change {
    /// Of a file that is left out, only the stamp tells that it changed.
    pub fn between(path: &OsStr, was: Entry, is: Entry) -> Option<Self> {
        let has_other_stamp = was.node == Node::LeftOut && was.stamp.zip(is.stamp).is_some_and(|(was, is)| was != is);
        (was.node != is.node || has_other_stamp).then(|| Self { path: path.into(), before: was.node, after: is.node })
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

    /// The path's own entry, and those of all that it holds.
    pub fn at_or_under(&self, path: &Path) -> impl Iterator<Item = (&OsString, &Entry)> {
        let first = path.join("").into_os_string();
        // `0` is the character after `/`.
        let mut end = OsString::from(if path.parent().is_some() { path } else { Path::new("") });
        end.push("0");
        self.entries.get_key_value(path.as_os_str()).into_iter().chain(self.entries.range(first..end))
    }

    /// `changes` has folders ahead of what they hold, as this returns them.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let added = later.entries.keys().filter(|path| !self.entries.contains_key(*path));
        let change = |path: &OsString| Change::between(path, self.get(path), later.get(path));
        let mut changes: Vec<_> = self.entries.keys().chain(added).filter_map(change).collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    pub fn apply(&mut self, changes: &[Change]) {
        for Change { path, after, .. } in changes {
            self.entries.remove(path.as_os_str());
            if self.get(path.as_os_str()).node != *after {
                self.entries.insert(path.into(), (*after).into());
            }
        }
    }
}
