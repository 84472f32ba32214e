//! Taking part in a turn from outside the loop, as hooks, skills and tool servers do.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Events, Outcome, OutputId, OutputKind, ScriptResult, ScriptTool, Tool, ToolError, TurnEnd, Unread};

#[async_trait]
pub trait Extension: Send + Sync {
    /// Is called at every moment, so it must be quick about those that it ignores. An interrupt drops the future.
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction;

    /// Whether it may replace this call's arguments. The call is then taken to change files, whatever it looks like.
    fn may_rewrite(&self, _tool: &dyn Tool, _arguments: &Value) -> bool {
        false
    }

    /// What others have left unread on this agent's behalf. It counts as the agent's own.
    fn unread(&self) -> Vec<Unread> {
        Vec::new()
    }

    /// Returns once this has a message for the model, which it adds before the next request.
    async fn message_arrives(&self) {
        std::future::pending().await
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub enum Moment<'a> {
    /// Additions go ahead of the user's message. A refusal ends the turn.
    TurnStarted,
    /// The user has said this. A refusal keeps it from the model.
    Prompt(&'a str),
    /// A refusal fails the turn.
    BeforeRequest,
    /// The additions so far are in the log, and a request follows. It takes no reaction, and is left out if there were none.
    Added,
    /// A refusal becomes the call's result.
    BeforeCall {
        call_id: &'a str,
        name: &'a str,
        tool: &'a dyn Tool,
        arguments: &'a Value,
    },
    /// `output` is the file with all that the call wrote. It is missing if that is nothing.
    AfterCall {
        call_id: &'a str,
        name: &'a str,
        tool: &'a dyn Tool,
        arguments: &'a Value,
        output: &'a std::path::Path,
        outcome: &'a Outcome,
    },
    /// The model is about to hear of a command or script that an earlier call left running, and has not asked.
    AfterBackground {
        outcome: &'a Outcome,
    },
    /// A refusal ends the turn, here and after.
    BeforeCompaction {
        requested: bool,
    },
    AfterCompaction {
        requested: bool,
    },
    /// The model has answered. An addition sends it back to work, which has happened `sent_back` times this turn.
    /// A refusal ends the turn as unfinished.
    Answer {
        text: &'a str,
        sent_back: u32,
    },
    /// These two reach the extensions of the agent at the top. Their reactions count as at `TurnStarted` and `Answer`.
    SubAgentStarted {
        name: &'a str,
        role: Option<&'a str>,
    },
    SubAgentAnswer {
        name: &'a str,
        role: Option<&'a str>,
        text: &'a str,
        sent_back: u32,
    },
    /// Whatever still changes files must stop now, ahead of the turn's last checkpoint.
    TurnEnding,
    TurnEnded(&'a TurnEnd),
}

/// Where a moment takes place.
#[derive(Clone)]
pub struct ExtensionContext {
    pub session_id: String,
    pub log: PathBuf,
    pub cwd: PathBuf,
    pub model: String,
    pub events: Events,
}

#[derive(Debug, Default)]
pub struct Reaction {
    /// Counts where the moment says so.
    pub refusal: Option<String>,
    /// Appended before the next request.
    pub additions: Vec<Addition>,
    /// Required reading, which passes the limit on output if it fits the window. It does not count around a call.
    pub whole_files: Vec<Addition>,
    /// Before a call, replaces its arguments.
    pub arguments: Option<Value>,
    /// At a prompt, is sent in place of what the user wrote.
    pub prompt: Option<String>,
}

/// Text for the model. It is stored, and passes the gate as any output does.
#[derive(Debug)]
pub struct Addition {
    /// A line of uncut's own that says what follows.
    pub heading: String,
    pub bytes: Vec<u8>,
    pub kind: OutputKind,
}

/// The tool that reaches a [`ToolSource`] where a model can call only what the request offers.
pub const CALL_TOOL: &str = "call_tool";

/// Tools that come and go, and so cannot be among those that a request offers.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// Sorted by name. Waits, with a bound, for those that are on their way.
    async fn tools(&self) -> Vec<Arc<dyn Tool>>;

    /// Waits, with a bound, only if this tool may be on its way. `Ok(None)` if the name is none of this source's.
    async fn find(&self, name: &str) -> Result<Option<Arc<dyn Tool>>, ToolError>;
}

/// Lets a script call tools, under the same policy, hooks and log as the model's own calls.
#[async_trait]
pub trait Dispatch: Send + Sync {
    /// What a script gets from this tool, if it is one of those that are always there.
    fn script_result(&self, name: &str) -> Option<ScriptResult>;

    /// The tools of each [`ToolSource`].
    async fn deferred_tools(&self) -> Vec<ScriptTool>;

    /// `arguments` is an object, or a string for a tool that takes plain text.
    async fn call(&self, name: &str, arguments: Value, cancel: CancellationToken) -> Result<Returned, ToolError>;
}

/// A call's whole result, for a script.
#[derive(Debug)]
pub struct Returned {
    pub output: OutputId,
    /// From a process, what it wrote since it was last asked.
    pub text: String,
    pub outcome: Outcome,
}
