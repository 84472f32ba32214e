//! Running a tool.
//!
//! A tool has no way to hand text to the model. It writes raw bytes to a [`Capture`] and returns
//! facts about them; the session's gate makes what the model sees.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::{
    Approver, CallSummary, Events, HookCall, Image, ModelTraits, OtherNames, Outcome, OutputId, ScriptResult, ToolSpec,
    Work,
};

/// Makes an image that providers accept from a file's bytes, with a sentence on what that lost.
pub type LoadImage = fn(&[u8]) -> Result<(Image, Option<String>), ToolError>;

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// What else models call the tool and its arguments. Every other method gets the arguments under their own names,
    /// and gets none that neither this nor the spec mentions.
    fn other_names(&self) -> OtherNames {
        OtherNames::default()
    }

    /// Rewrites arguments that have another agent's shape, such as a command given as a list of words. `called_as` is
    /// the name that the model used. Like `describe`, it must be quick and must not look at files.
    fn translate(&self, _called_as: &str, _arguments: &mut Map<String, Value>) -> Result<(), ToolError> {
        Ok(())
    }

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

    /// Whether the command or script that writes to `output` has ended. `None` unless this is the tool that waits for
    /// it, and no outcome has told of that end yet.
    fn has_ended(&self, _output: OutputId) -> Option<bool> {
        None
    }

    /// What a call that waits for that command or script would give now, for a model that has made none.
    fn take_outcome(&self, _output: OutputId) -> Option<Outcome> {
        None
    }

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
    /// Fires when a message for the model has come. A call that only waits should then return, and stop nothing.
    pub message_waits: CancellationToken,
    pub approver: Arc<dyn Approver>,
    /// A call that leaves something running keeps a clone for as long as that may change files.
    pub work: Work,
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

    /// A new output of the same call, for `read_output` alone. It gets what this one and its other siblings have left
    /// of the disk quota.
    fn sibling(&self) -> Option<Arc<dyn Capture>> {
        None
    }

    /// Fails with [`io::ErrorKind::QuotaExceeded`] once the disk quota is spent, having stored what fitted.
    fn append(&self, bytes: &[u8]) -> io::Result<()>;

    /// The same, and returns the bytes as they were stored, with their secrets masked. Only those may be shown.
    fn append_and_mask<'a>(&self, bytes: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        self.append(bytes).map(|()| bytes.into())
    }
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
