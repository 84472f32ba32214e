//! Format 1. Users have these types on disk, so their fields and variants must stay as they are, in this order.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::scope::Scope;
use crate::snapshot::{self, Hash, Snapshot};

/// The list is cut after paths with certain hashes, so a change stores only its own piece again.
const MEAN_PIECE_ENTRIES: u64 = 256;

/// Paths are `OsString`s, since serde refuses a `Path` that is not UTF-8.
#[derive(Serialize, Deserialize)]
pub struct Head {
    project: OsString,
    other_folders: Vec<OsString>,
    excluded: Vec<OsString>,
    pub pieces: Vec<Hash>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    path: Vec<u8>,
    node: Node,
    stamp: Option<Stamp>,
}

#[derive(Serialize, Deserialize)]
pub enum Node {
    Absent,
    File { mode: u32, content: Hash },
    Link { target: Hash },
    Folder { mode: u32 },
    LeftOut,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Head {
    pub fn new(snapshot: &Snapshot, save_piece: impl FnMut(&[Entry]) -> io::Result<Hash>) -> io::Result<Self> {
        let entries: Vec<_> = snapshot.entries.iter().map(|(path, entry)| Entry::new(path, entry)).collect();
        let ends_piece = |entry: &Entry| xxhash_rust::xxh3::xxh3_64(&entry.path).is_multiple_of(MEAN_PIECE_ENTRIES);
        let pieces = entries.split_inclusive(ends_piece).map(save_piece).collect::<io::Result<_>>()?;
        let Scope { project, other_folders, excluded, .. } = &snapshot.scope;
        Ok(Self { project: project.into(), other_folders: to_raw(other_folders), excluded: to_raw(excluded), pieces })
    }

    /// A field that this format lacks gets its value here.
    pub fn migrate(self, load_piece: impl Fn(&Hash) -> io::Result<Vec<Entry>>) -> io::Result<Snapshot> {
        let mut entries = Vec::new();
        for piece in &self.pieces {
            entries.extend(load_piece(piece)?.into_iter().map(Entry::migrate));
        }
        let (other_folders, excluded) = (from_raw(self.other_folders), from_raw(self.excluded));
        let scope = Scope { project: self.project.into(), other_folders, excluded, ..Scope::default() };
        Ok(Snapshot { scope, entries: entries.into_iter().collect() })
    }
}

impl Entry {
    fn new(path: &OsString, entry: &snapshot::Entry) -> Self {
        let stamp = |snapshot::Stamp { inode, size, modified, changed }| Stamp { inode, size, modified, changed };
        Self { path: path.as_bytes().to_vec(), node: entry.node.into(), stamp: entry.stamp.map(stamp) }
    }

    pub fn migrate(self) -> (OsString, snapshot::Entry) {
        let stamp = |Stamp { inode, size, modified, changed }| snapshot::Stamp { inode, size, modified, changed };
        (OsString::from_vec(self.path), snapshot::Entry { node: self.node.into(), stamp: self.stamp.map(stamp) })
    }
}

impl From<snapshot::Node> for Node {
    fn from(node: snapshot::Node) -> Self {
        match node {
            snapshot::Node::Absent => Self::Absent,
            snapshot::Node::File { mode, content } => Self::File { mode, content },
            snapshot::Node::Link { target } => Self::Link { target },
            snapshot::Node::Folder { mode } => Self::Folder { mode },
            snapshot::Node::LeftOut => Self::LeftOut,
        }
    }
}

impl From<Node> for snapshot::Node {
    fn from(node: Node) -> Self {
        match node {
            Node::Absent => Self::Absent,
            Node::File { mode, content } => Self::File { mode, content },
            Node::Link { target } => Self::Link { target },
            Node::Folder { mode } => Self::Folder { mode },
            Node::LeftOut => Self::LeftOut,
        }
    }
}

pub fn to_raw(paths: &[PathBuf]) -> Vec<OsString> {
    paths.iter().map(OsString::from).collect()
}

pub fn from_raw(paths: Vec<OsString>) -> Vec<PathBuf> {
    paths.into_iter().map(PathBuf::from).collect()
}
