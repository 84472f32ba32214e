//! What an interactive front end and its host say to each other. The host owns the sessions and the configuration.

use std::path::PathBuf;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use serde::{Deserialize, Serialize};

use crate::{Command, Event, Goal, Input, OutputId, Spending, Worktree};

/// A front end's end of the line. Dropping it ends the host, which first stops the turn and all that it started.
pub struct Link {
    pub orders: UnboundedSender<Order>,
    pub updates: UnboundedReceiver<Update>,
}

/// During a turn, those that change the session wait for its end.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// Starts a turn, or steers the one under way.
    Submit(Input),
    Control(Command),
    /// Runs the user's own command, and shows the model its output.
    Shell(String),
    /// The `id` of a choice for [`Topic::Models`], or a model's name.
    SetModel(String),
    SetEffort(String),
    /// The `id` of a choice for [`Topic::Permissions`].
    SetPermissions(String),
    /// Turns the read-only mode for planning on or off.
    SetPlanning(bool),
    /// Ends planning, and has the model act on its last answer. `fresh` does that in a new session.
    CarryOutPlan {
        fresh: bool,
    },
    /// A branch or a commit. If empty, the uncommitted work.
    Review(String),
    /// Sets the check that each answer must pass from now on, or drops it.
    SetGoal(Option<Goal>),
    /// Has the model write an AGENTS.md.
    Init,
    /// Takes back the latest turn.
    Undo {
        files: bool,
        conversation: bool,
        force: bool,
    },
    /// Takes back the turn with the `id` of a choice for [`Topic::Turns`], and all that came after it.
    Rewind {
        turn: usize,
        files: bool,
        conversation: bool,
    },
    /// Puts back the files of the latest undo.
    Redo,
    /// Names the session.
    Rename(String),
    /// Kills a command that runs in the background, at once.
    StopCommand(OutputId),
    /// Drops the orders that wait for the end of the turn.
    CancelWaiting,
    /// Is answered with [`Update::Found`]. A later search ends an earlier one.
    SearchSessions(String),
    New,
    Resume(String),
    /// Without an id, the current session.
    Fork(Option<String>),
    Ask(Topic),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// These are answered with [`Update::Choices`].
    Models,
    Permissions,
    Sessions,
    Skills,
    /// The user's own slash commands. A second answer follows if MCP servers add prompts.
    Commands,
    /// The user's earlier messages, the latest first.
    Turns,
    /// The commands that run in the background.
    Running,
    /// These with [`Update::Table`].
    Context,
    Cost,
    Servers,
    /// What an undo would change in the files.
    Undo,
    /// This with [`Update::Diff`].
    Diff,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a status is rare, and each update is moved once")]
pub enum Update {
    Event(Event),
    /// Comes once a session is ready, after its past, and whenever a field may have changed. If the first session
    /// cannot be opened, `Refused` comes in its place, and the next order that needs one tries again.
    Status(Status),
    /// Another session is open from here on, or this one was rewound. Its past follows as `Said` and `Event`.
    Opened,
    /// An earlier message of the user's, or one that an order makes in their name.
    Said(String),
    /// Work has begun or ended: a turn, a compaction, the user's command.
    Busy(bool),
    Choices(Topic, Vec<Choice>),
    /// The ids of the sessions whose messages hold each word of the query.
    Found {
        query: String,
        ids: Vec<String>,
    },
    Table {
        title: String,
        rows: Vec<Vec<String>>,
    },
    /// In the unified format.
    Diff(String),
    /// Input that the model does not have, for the user to edit or send again.
    Returned(Input),
    /// An order could not be carried out. The session goes on.
    Refused(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub session_id: String,
    /// Set once the user has named it.
    pub name: Option<String>,
    /// Holds each stored output under its id.
    #[serde(with = "crate::as_json::path")]
    pub outputs: PathBuf,
    #[serde(with = "crate::as_json::path")]
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
    /// Set until its check has passed.
    pub goal: Option<Goal>,
    pub provider: String,
    pub model: String,
    pub effort: Option<String>,
    /// The `id` of the choice in force for [`Topic::Permissions`].
    pub permissions: String,
    pub planning: bool,
    pub context_tokens: u64,
    pub window: u64,
    /// The size of the context at which it is compacted.
    pub compact_at: u64,
    /// With the sub-agents. Each `Spent` event after this status adds to it.
    pub spent: Spending,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub id: String,
    pub label: String,
    pub detail: String,
    pub current: bool,
}
