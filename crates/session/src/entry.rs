//! The lines of a session log. `docs/reference/storage.md` describes the format.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uncut_protocol::{
    Budget, FaultKind, FileChange, Goal, Item, Message, OutputId, PlanStep, Process, Rejected, Reply, Setup, Stop,
    ToolResult, TurnEnd, Unread, Update, Usage,
};

use crate::facts::Facts;
use crate::history_item::{CompactedItem, HistoryItem, RecordRef, Source};
use crate::ledger::{FileCopy, Ledger};
use crate::{Ranges, Section, Showing};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub seq: u64,
    pub at: Timestamp,
    pub entry: Entry,
    /// Where the record starts in its log.
    #[serde(skip)]
    pub offset: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    Start(Header),
    /// `damaged` holds the offsets of the damaged lines that this run reported.
    Resumed {
        uncut_version: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        damaged: Vec<u64>,
    },
    /// Everything before this record is from that session's log.
    Forked {
        from: String,
    },
    /// The session is a sub-agent's. What was spent before this record is not its own.
    Spawned {
        parent: String,
        /// The id of the workspace's state at that time.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        files: Option<String>,
    },
    Setup(Arc<Setup>),
    /// Comes ahead of a setup with which the next request cannot extend the last.
    CacheBreak(BreakCause),
    /// Settings that differ from the setup's, until the next cache break.
    Update(Update),
    Budget(Budget),
    /// Without a goal, the earlier one is reached or dropped.
    Goal {
        goal: Option<Goal>,
    },
    TurnStarted {
        cwd: PathBuf,
    },
    /// A layer of the prompt. `lead` says that it replaces an earlier version.
    Context {
        section: Section,
        text: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        lead: String,
    },
    /// The user's own words.
    User(Message),
    /// uncut's words to the model.
    Note {
        kind: NoteKind,
        text: String,
    },
    /// Gated output that answers no call: piped input, an extension's addition, the rest of a document, or the last of a background command.
    Delivery {
        text: String,
        showing: Showing,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        process: Option<Process>,
    },
    Reply {
        reply: Reply,
        stop: Stop,
        usage: Option<Usage>,
        request_hash: String,
    },
    /// A reply that was paid for and is not part of the history.
    Aside {
        purpose: AsidePurpose,
        usage: Option<Usage>,
        request_hash: String,
        /// For a compaction, what was asked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        asked: Option<SummaryRequest>,
    },
    /// A request that failed.
    Fault {
        kind: FaultKind,
        message: String,
    },
    /// From here on, requests leave out what the provider rejected.
    SetAside {
        rejected: Rejected,
    },
    Compacted(Box<Compaction>),
    Rewound(Box<Rewind>),
    /// Written before the call runs.
    CallStarted {
        call_id: String,
        output: OutputId,
    },
    Result {
        result: ToolResult,
        showing: Showing,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        process: Option<Process>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changes: Vec<FileChange>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        plan: Option<Vec<PlanStep>>,
    },
    /// A script's call, written before it runs.
    NestedCall {
        name: String,
        input: String,
        output: OutputId,
    },
    /// `new` is the part of the output that went to the script. The model saw none of it.
    NestedResult {
        name: String,
        output: OutputId,
        /// The `output` of its `NestedCall`, which differs for a call that polls a command.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<OutputId>,
        new: Range<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        process: Option<Process>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changes: Vec<FileChange>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        plan: Option<Vec<PlanStep>>,
    },
    /// These parts of a document were seen in, or are owed by, another output.
    Settled {
        output: OutputId,
        ranges: Ranges,
        /// Set if the output is a new copy of a file, of which all but these ranges is owed. It replaces any earlier one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        copy: Option<FileCopy>,
    },
    /// The id of the workspace's state before a turn's first change.
    Checkpoint(String),
    Changes(Changes),
    /// Why what the turn changes from here on is not known.
    Unrecorded(String),
    TurnEnded {
        end: TurnEnd,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unread: Vec<Unread>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub id: String,
    pub uncut_version: String,
    pub cwd: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoteKind {
    UnreadReminder(Vec<OutputId>),
    Interrupted,
    CutShort,
    EmptyReply,
    RepeatedFailure,
    CallAsText,
    NothingChanged,
    InvalidAnswer,
    AnsweredBeforeScript,
    Undo,
}

/// What a turn, or an undo, did to the workspace between two checkpoints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub before: String,
    pub after: String,
    pub files: Vec<FileChange>,
    /// For an undo, the `seq` of the record that it took back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<u64>,
    /// The paths that an undo was limited to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<PathBuf>,
    /// What changed beside files, in words such as `git branch main`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreakCause {
    ModelChanged,
    /// A setting changed that the provider cannot take as an appended item.
    SettingChanged,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AsidePurpose {
    Compaction,
    /// An ordinary request that got nothing usable back.
    Discarded,
}

/// The conversation as it was before a turn. It stands alone, so applying it needs no record from before a compaction.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rewind {
    /// The `seq` of that turn's start. The records from there to here are no longer part of the conversation.
    pub to: u64,
    /// How many items stay, from the history's start.
    pub(crate) kept: usize,
    /// The items after those, if something such as a compaction has changed them since.
    pub(crate) restored: Vec<HistoryItem>,
    /// The layers of the prompt that may differ.
    pub(crate) sections: BTreeMap<Section, String>,
    pub(crate) plan: Vec<PlanStep>,
    pub(crate) ledger: Ledger,
    pub(crate) is_unfinished: bool,
    pub(crate) compacted_tokens: u64,
}

/// How a summary was asked for. With the history, this is enough to rebuild the request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SummaryRequest {
    /// The provider's own compaction.
    Provider,
    /// The history, and then this prompt.
    Whole(String),
    /// The same without the older half of the work, for a provider that refuses the whole.
    RecentHalf(String),
}

/// A new live context. It names the records that it keeps, so that content is stored once.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compaction {
    pub cause: CompactionCause,
    pub tokens_before: u64,
    pub(crate) setup: RecordRef,
    pub(crate) history: Vec<CompactedItem>,
    pub(crate) facts: Facts,
}

impl Compaction {
    /// The summary, or for a provider's opaque one the digest that stands in for it.
    pub fn summary(&self) -> Option<&str> {
        self.history.iter().find_map(|piece| match piece {
            CompactedItem::New(HistoryItem { source: Source::OpaqueSummary(text), .. }) => Some(text.as_str()),
            CompactedItem::New(HistoryItem { source: Source::Summary, item, .. }) => match &**item {
                Item::Message(message) => Some(message.text.as_str()),
                _ => None,
            },
            _ => None,
        })
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = RecordRef> {
        let kept = self.history.iter().filter_map(|piece| match piece {
            CompactedItem::Kept(place) => Some(*place),
            CompactedItem::New(_) => None,
        });
        kept.chain([self.setup])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompactionCause {
    Limit,
    Overflow,
    Requested,
}
