//! Running a tool.
//!
//! A tool has no way to hand text to the model. It writes raw bytes to a [`Capture`] and returns
//! facts about them; the session's gate makes what the model sees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::{Approver, CallSummary, Events, HookCall, Image, ModelTraits, ScriptResult, ToolSpec};

/// The tool that the gate's notices name, with which a model reads the rest of an output.
pub const READ_OUTPUT: &str = "read_output";

/// Makes an image that providers accept from a file's bytes, with a sentence on what that lost.
pub type LoadImage = fn(&[u8]) -> Result<(Image, Option<String>), ToolError>;

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// How front ends show a call. `arguments` is an object that nothing has checked yet. It also describes calls
    /// from the log, so it must be quick and must not look at files.
    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::plain(&self.spec().name, &arguments.to_string())
    }

    /// How the user's hooks see a call.
    fn to_hook(&self, arguments: &Value) -> HookCall {
        HookCall::new(&self.spec().name, &[], arguments.clone())
    }

    /// The arguments to run with once a hook has answered `call` with an `updatedInput`. `None` if that does not fit.
    fn apply_hook_input(&self, _call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
        Some(updated.into())
    }

    /// What a script gets from a call. `None` if scripts cannot call the tool: in code mode the model then does.
    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Text)
    }

    /// Whether this model is told of the tool. The tool answers when called, either way.
    fn suits(&self, model: &ModelTraits) -> bool {
        model.handles_many_tools()
    }

    /// Whether this call changes nothing, so that it can run beside others like it.
    fn is_read_only(&self, _arguments: &Value) -> bool {
        false
    }

    /// Starts slow preparation in the background. Called while the model works on a request.
    fn warm_up(&self) {}

    /// `arguments` is a JSON object. Must return promptly once `context.cancel` fires.
    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError>;
}

impl fmt::Debug for dyn Tool + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spec().name)
    }
}

pub struct CallContext {
    pub call_id: String,
    pub output: Arc<dyn Capture>,
    pub events: Events,
    pub cancel: CancellationToken,
    pub approver: Arc<dyn Approver>,
}

/// One stored output, written straight to disk. It stays writable after the call returns.
pub trait Capture: Send + Sync {
    fn id(&self) -> OutputId;

    /// Where the bytes are. The file does not exist until there is one.
    fn path(&self) -> &Path;

    /// Where tools may keep files for as long as the session lasts. It may not exist yet.
    fn notes_folder(&self) -> Option<PathBuf> {
        None
    }

    /// Fails with [`io::ErrorKind::QuotaExceeded`] once the disk quota is spent, having stored what fitted.
    fn append(&self, bytes: &[u8]) -> io::Result<()>;
}

/// What a finished call says about its output.
#[derive(Debug, Default)]
pub struct Outcome {
    pub kind: OutputKind,
    /// Set by tools that run commands. The result is then what the process wrote since it was last shown.
    pub process: Option<Process>,
    /// How many bytes of a process's output the result covers, if not all that there are by then.
    pub ends_at: Option<u64>,
    pub images: Vec<Image>,
    pub changes: Vec<FileChange>,
    pub plan: Option<Vec<PlanStep>>,
    /// What a script gets in place of the text.
    pub structured: Option<Value>,
    /// The output tells of a failure. Unlike that of a [`ToolError`], it keeps its kind and its images.
    pub failed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum OutputKind {
    /// Something the model set out to read. It is paged, never digested.
    Document(Document),
    /// Anything else. `max_tokens` is set if the model asked for less than the limit.
    Log { max_tokens: Option<u64> },
}

impl Default for OutputKind {
    fn default() -> Self {
        Self::Log { max_tokens: None }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// What to call it: the file names as the model wrote them, or the command.
    pub name: String,
    /// The absolute paths of the files it prints. Empty if they are not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<PathBuf>,
    /// Its lines start with a line number, as from `nl`, `cat -n` or `grep -n`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub numbered: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub command: String,
    /// The output of the call that started it. Its number is also the `session_id` for `write_stdin`.
    pub output: OutputId,
    pub state: ProcessState,
    pub wall_time: Duration,
    /// Set if the output shows that the sandbox stopped something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denial: Option<Denial>,
    /// It is a script in code mode. `command` is then its source, and the output's number its cell ID.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cell: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessState {
    Running,
    /// The exit code, or 128 plus the signal.
    Exited(i32),
    /// The shell exited with this code, and a background child still holds its output.
    Detached(i32),
    /// Stopped because the turn was interrupted.
    Interrupted,
    /// Stopped because its output passed the quota, or could not be stored.
    OutOfSpace,
    /// It was running when uncut ended, so how it ended is not known.
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    /// The network, and not a file, seems to be what the command wanted.
    pub network: bool,
    /// The user can be asked for more.
    pub can_escalate: bool,
}

/// What the model is told.
impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.network { "network access" } else { "access to a file" };
        let next = if self.can_escalate {
            "If the task needs it, run the command again with sandbox_permissions \"require_escalated\" and a justification."
        } else {
            "Nobody can approve an escalation in this run. Work within the sandbox, or tell the user what to allow."
        };
        write!(f, "The sandbox appears to have denied this command {what}. {next}")
    }
}

impl ProcessState {
    /// Whether more output may come.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Detached(_))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub kind: ChangeKind,
}

/// A file name that is not UTF-8 must not make a log entry unwritable.
fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl FileChange {
    /// Folds this change into the net effect of earlier ones.
    pub fn add_to(&self, net: &mut BTreeMap<PathBuf, ChangeKind>) {
        match (net.get(&self.path), self.kind) {
            (Some(ChangeKind::Add), ChangeKind::Delete) => net.remove(&self.path),
            (Some(ChangeKind::Add), _) => None,
            (Some(ChangeKind::Delete), ChangeKind::Add) => net.insert(self.path.clone(), ChangeKind::Update),
            _ => net.insert(self.path.clone(), self.kind),
        };
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Add,
    Delete,
    Update,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    pub step: String,
    pub status: StepStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    InProgress,
    Completed,
}

/// Why a call failed and what to do instead. It is added to the output, and passes the gate as a log.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(pub String);

impl From<io::Error> for ToolError {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

/// Reads a call's arguments, with an error that names the one at fault.
pub fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T, ToolError> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| ToolError(format!("Invalid arguments: {error}. Correct them and call the tool again.")))
}

/// Names a stored output within its session. Written as `o7`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OutputId(pub u64);

impl fmt::Display for OutputId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "o{}", self.0)
    }
}

impl FromStr for OutputId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.strip_prefix('o').unwrap_or(text).parse().map(Self)
    }
}
