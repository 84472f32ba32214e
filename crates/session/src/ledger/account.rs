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
        Unread { output, name, unread_bytes: self.owed.bytes(), total_bytes: self.size }
    }

    pub(super) fn may_share_text_with(&self, other: &Self) -> bool {
        let (mine, theirs) = (&self.document.files, &other.document.files);
        mine.is_empty() || theirs.is_empty() || mine.iter().any(|file| theirs.contains(file))
    }
}
