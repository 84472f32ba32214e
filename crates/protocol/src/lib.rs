//! The vocabulary that uncut's crates share. Nothing here performs I/O.
//!
//! Every type that derives `Deserialize` is stored in session logs or sent to another process, so it may gain fields that
//! have a default, and may never lose or rename one.

mod approval;
mod as_json;
mod checkpoint;
mod control;
mod cost;
mod describe;
mod dialect;
mod effort;
mod event;
mod extension;
mod file_read;
pub mod front_end;
mod goal;
mod item;
mod model;
mod other_names;
mod outcome;
mod output_id;
mod pipe;
mod polls;
mod refusals;
mod setup;
mod team;
mod tool;
mod update;
mod usage;
mod wire;
mod worktree;

pub use approval::{Action, ApprovalRequest, Approver, Decision, Question, StandIn};
pub use checkpoint::{Checkpoints, RecordedWork, TurnChanges, Work};
pub use control::{Command, Input};
pub use cost::{Billing, Budget, CacheMiss, Cost, MissCause, PriceTier, Prices, Spending};
pub use describe::{AgentCall, CallKind, CallSummary, HookCall, ModelTraits, ScriptResult, ScriptTool, text_argument};
pub use dialect::{ChatDialect, EnforcesSchema};
pub use effort::{EFFORTS, nearest_effort};
pub use event::{Event, Events, FileTexts, TurnEnd, Unread};
pub use extension::{
    Addition, CALL_TOOL, Dispatch, Extension, ExtensionContext, Moment, Reaction, Returned, ToolSource,
};
pub use file_read::{FileRead, FileSource, FileSpan};
pub use goal::Goal;
pub use item::{Call, Content, Image, Item, Message, Origin, Reply, ReplyPart, Role, Search, ToolResult};
pub use model::{Delta, Fault, FaultKind, Model, Rejected, Request, Response, Stop};
pub use other_names::{OtherNames, is_same_name};
pub use outcome::{
    ChangeKind, Denial, Document, FileChange, Mixed, Outcome, OutputKind, PlanStep, Process, ProcessState, StepStatus,
};
pub use output_id::{OutputId, READ_OUTPUT};
pub use pipe::{Amount, FailedStage, PipeCut, PipeProgress, PipeReport};
pub use polls::{LONGEST_WAIT, Polls};
pub use refusals::Refusals;
pub use setup::{Capabilities, Freeform, RemoteCompaction, Setup, ToolMode, ToolSpec, WebSearch};
pub use team::{AgentCost, AgentState, AgentStatus};
pub use tool::{CallContext, Capture, LoadImage, Tool, ToolError, parse_arguments};
pub use update::{Format, Update};
pub use usage::Usage;
pub use wire::Wire;
pub use worktree::Worktree;

/// Limits count a token as four bytes, so that no tokenizer is needed.
pub const BYTES_PER_TOKEN: u64 = 4;
