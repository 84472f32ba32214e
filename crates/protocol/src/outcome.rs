//! The facts that a finished call gives about its output.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{FileRead, Image, OutputId, PipeReport};

/// What a finished call says about its output.
#[derive(Debug, Default)]
pub struct Outcome {
    pub kind: OutputKind,
    /// Set by tools that run commands. The result is then what the process wrote since it was last shown.
    pub process: Option<Process>,
    /// How many bytes of a process's output the result covers, if not all that there are by then.
    pub ends_at: Option<u64>,
    /// Lines of uncut's own about the process. They follow its status, whatever the gate does with the output.
    pub notes: Vec<String>,
    /// Set if a command prints logs as well as its document, as `cat plan.md; pytest` does.
    pub mixed: Option<Arc<dyn Mixed>>,
    pub images: Vec<Image>,
    pub changes: Vec<FileChange>,
    pub plan: Option<Vec<PlanStep>>,
    /// What a script gets in place of the text.
    pub structured: Option<Value>,
    /// The output tells of a failure. Unlike that of a [`ToolError`](crate::ToolError), it keeps its kind and its images.
    pub failed: bool,
}

/// What the gate needs to tell a command's document from its logs. It asks only if the output is over the limit.
pub trait Mixed: fmt::Debug + Send + Sync {
    /// The contents of the files whose lines the command prints. `None` if its document cannot be found by them.
    fn files(&self) -> Option<Vec<Vec<u8>>>;

    fn prints_diff(&self) -> bool;

    /// Whether a log comes after the last of the document.
    fn ends_in_log(&self) -> bool;
}

#[derive(Debug, Clone, PartialEq)]
pub enum OutputKind {
    /// Something the model set out to read. It is paged, never digested.
    Document(Document),
    /// What a search found: `path:line:text` lines, or one path a line. Too many are counted by file, not digested.
    Search,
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
    /// The parts of files that it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<FileRead>,
    /// If set, the model sees a number in front of each line, counted from this one. The stored bytes have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_line: Option<u64>,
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
    /// What the command's own pipes have kept out of its output and its exit code so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pipes: Vec<PipeReport>,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    /// The network, and not a file, seems to be what the command wanted.
    pub network: bool,
    /// The user can be asked for more.
    pub can_escalate: bool,
    /// What the model is told: what was refused, and what would allow it.
    #[serde(default)]
    pub advice: String,
}

impl ProcessState {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Exited(0) | Self::Detached(0))
    }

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
