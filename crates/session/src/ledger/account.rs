use serde::{Deserialize, Serialize};
use uncut_protocol::{Document, OutputId, Unread};

use crate::Ranges;

/// How much of one document the model has seen. While any of it is owed, the account is called a debt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    pub output: OutputId,
    pub document: Document,
    pub size: u64,
    /// The parts that the model has yet to see.
    pub owed: Ranges,
    pub seen: Ranges,
    pub reminded: bool,
}

impl Account {
    pub(super) fn new(output: OutputId, document: Document) -> Self {
        Self { output, document, size: 0, owed: Ranges::default(), seen: Ranges::default(), reminded: false }
    }

    pub fn unread(&self) -> Unread {
        let (output, name) = (self.output, self.document.name.clone());
        Unread { output, name, unread_bytes: self.owed.bytes(), total_bytes: self.size, agent: None }
    }

    pub(super) fn is_seen_whole(&self) -> bool {
        Ranges::from(0..self.size).without(&self.seen).is_empty()
    }

    /// Whether the model saw all of it, and it is known just which parts of this version of a file it holds.
    pub(super) fn has_exact_reads(&self, path: &str, version: u64) -> bool {
        let reads: Vec<_> = self.document.reads.iter().filter(|read| read.path == path).collect();
        self.is_seen_whole()
            && !reads.is_empty()
            && reads.iter().all(|read| read.version == version && !read.spans.is_empty())
    }

    pub(super) fn may_share_text_with(&self, other: &Self) -> bool {
        let (mine, theirs) = (&self.document.files, &other.document.files);
        mine.is_empty() || theirs.is_empty() || mine.iter().any(|file| theirs.contains(file))
    }
}
