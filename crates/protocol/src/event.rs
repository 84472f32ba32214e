//! What the agent tells a front end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    ApprovalRequest, CacheMiss, CallSummary, Delta, FaultKind, FileChange, OutputId, PlanStep, ProcessState, Spending,
};

/// Text in an event comes from models and tools, so a front end must treat it as untrusted.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    TurnStarted,
    /// This input is in the log.
    Heard(String),
    /// All the sub-agents, parents first, whenever one of them changes.
    Team(Vec<crate::AgentStatus>),
    /// An event of the sub-agent with this name. What streams is left out.
    OfAgent {
        name: String,
        event: Box<Event>,
    },
    /// What each agent of a tree has spent, the root first. It comes just ahead of the turn's end.
    AgentCosts(Vec<crate::AgentCost>),
    /// Part of a reply that is still streaming. A `Retrying` event takes back the ones before it.
    Delta(Delta),
    Reasoning(String),
    Message(String),
    /// The tokens and cost of one request.
    Spent(Spending),
    /// `repeated` says that the request before missed too, and for no known reason either.
    CacheMiss {
        miss: CacheMiss,
        repeated: bool,
    },
    /// How full the window is after a reply.
    Context {
        tokens: u64,
        window: u64,
    },
    Retrying {
        attempt: u32,
        of: u32,
        wait: Duration,
        cause: String,
    },
    /// A call of the model's or of a script's. `summary` says how to show it, and `output` is where it writes.
    CallStarted {
        id: String,
        name: String,
        input: String,
        summary: CallSummary,
        output: Option<OutputId>,
    },
    CallEnded {
        id: String,
        failed: bool,
    },
    /// A document that no call returned is on its way to the model, such as a sub-agent's report.
    Delivered {
        output: OutputId,
        name: String,
    },
    /// These bytes of an output are in the model's context.
    Shown {
        output: OutputId,
        ranges: Vec<std::ops::Range<u64>>,
    },
    /// Comes just before the call's `CallEnded`.
    CallFailed {
        name: String,
        error: String,
    },
    /// A script threw, or passed a limit. The call that started it may have returned before.
    ScriptFailed(String),
    CommandStarted {
        output: OutputId,
        command: String,
    },
    CommandOutput {
        output: OutputId,
        #[serde(with = "crate::as_json::bytes")]
        bytes: Vec<u8>,
    },
    /// Comes when the shell ends, which may be after its call returned. `path` holds all it printed.
    CommandEnded {
        output: OutputId,
        #[serde(with = "crate::as_json::path")]
        path: PathBuf,
        state: ProcessState,
    },
    /// A call to an MCP server. Both names are as the user and the server spell them.
    ServerCallStarted {
        output: OutputId,
        server: String,
        tool: String,
        arguments: serde_json::Value,
    },
    /// The server's `{content, structuredContent, isError}`, or why there is none.
    ServerCallEnded {
        output: OutputId,
        result: Result<serde_json::Value, String>,
    },
    /// What a call is about to change. It comes before any question about the change.
    EditStaged {
        output: OutputId,
        /// Left out for a client in another process.
        #[serde(skip)]
        files: Vec<FileTexts>,
    },
    FilesChanged {
        changes: Vec<FileChange>,
        /// In the unified format, with absolute paths. Empty if nothing was applied, and in a session's past.
        diff: String,
        applied: bool,
    },
    /// The files that the turn changed, whether by an edit or a command.
    WorkspaceChanged(Vec<FileChange>),
    /// What else it changed, in words such as `git branch main`.
    OthersChanged(Vec<String>),
    /// What the turn changes is not known, and cannot be undone.
    Unrecorded,
    /// A command or a tool has connected to this `HOST:PORT` through the sandbox's gateway.
    HostReached(String),
    /// The call waits for a `Decide` command with this id. A sub-agent's has no `call_id`.
    ApprovalNeeded {
        id: u64,
        call_id: String,
        request: ApprovalRequest,
    },
    /// The question with this id is answered, or its call has stopped waiting.
    ApprovalEnded(u64),
    /// A rule, the policy or the user kept a command from running.
    CommandDeclined {
        command: String,
        reason: String,
    },
    Plan(Vec<PlanStep>),
    Searched(crate::Search),
    /// The gate held back part of an output: of a document if it has a `name`, else of a log.
    Withheld {
        output: OutputId,
        name: Option<String>,
        shown_bytes: u64,
        total_bytes: u64,
    },
    Compacted {
        tokens_before: u64,
        tokens_after: u64,
    },
    /// Input that the turn took and did not log, as when a hook refuses it.
    Unused(crate::Input),
    /// Something that happened and is no cause for worry.
    Notice(String),
    Warning(String),
    /// `spent` is the whole session's, with its sub-agents.
    TurnEnded {
        end: TurnEnd,
        spent: Spending,
        unread: Vec<Unread>,
    },
}

/// A file before and after an edit. `None` where there is no file.
#[derive(Debug, Clone, PartialEq)]
pub struct FileTexts {
    pub path: PathBuf,
    pub old: Option<Arc<Vec<u8>>>,
    pub new: Option<Arc<Vec<u8>>>,
}

/// Where events go. The receiver runs on the agent's thread, so it should be quick.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub fn new(receiver: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receiver))
    }

    pub fn emit(&self, event: Event) {
        (self.0)(event);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnd {
    Answered(String),
    /// The model answered with a document unread, under `on_unread = "fail"`.
    LeftUnread(String),
    /// The model answered, and an extension such as a `Stop` hook did not accept that. Holds the reason.
    NotAccepted(String),
    Interrupted,
    OverBudget(String),
    Fault {
        kind: FaultKind,
        message: String,
    },
    Failed(String),
}

impl TurnEnd {
    pub fn answer(&self) -> Option<&str> {
        match self {
            Self::Answered(answer) | Self::LeftUnread(answer) => Some(answer),
            _ => None,
        }
    }

    /// In one word, for programs.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Answered(_) => "finished",
            Self::LeftUnread(_) | Self::NotAccepted(_) => "check_failed",
            Self::Interrupted => "interrupted",
            Self::OverBudget(_) => "over_budget",
            Self::Fault { .. } | Self::Failed(_) => "failed",
        }
    }

    /// Why the turn counts as failed, if it does.
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Answered(_) => None,
            Self::LeftUnread(_) => Some("the model answered with part of a document unread, and on_unread is \"fail\""),
            Self::Interrupted => Some("the turn was interrupted"),
            Self::Fault { message, .. }
            | Self::Failed(message)
            | Self::NotAccepted(message)
            | Self::OverBudget(message) => Some(message),
        }
    }
}

/// A document with parts that the model never saw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub output: OutputId,
    pub name: String,
    pub unread_bytes: u64,
    pub total_bytes: u64,
    /// The sub-agent that left it unread, and whose session holds `output`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}
