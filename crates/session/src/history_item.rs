//! An item of the history and where it came from. Compactions and rewinds log these.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uncut_protocol::{Item, OutputId};

use crate::Section;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HistoryItem {
    pub item: Arc<Item>,
    pub source: Source,
    /// The record that this item can be rebuilt from. `None` if there is none, or if the item has changed since.
    #[serde(skip)]
    pub place: Option<RecordRef>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Context(Section),
    User,
    Note,
    Update,
    Model,
    Output(OutputId),
    Summary,
    /// A provider's own compaction, with text to take its place for any other model.
    OpaqueSummary(String),
}

/// An item of the history that a compaction leaves: one that an earlier record holds, or a new one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CompactedItem {
    Kept(RecordRef),
    New(HistoryItem),
}

/// An earlier record. The offset is a hint, which a reader checks against `seq`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RecordRef {
    pub seq: u64,
    pub offset: u64,
}
