//! Asking the user before a tool acts.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

#[async_trait]
pub trait Approver: Send + Sync {
    /// Refuses at once when nobody is there to ask, and when the turn is interrupted.
    async fn ask(&self, request: ApprovalRequest) -> Decision;
}

/// Gets each request ahead of the user, and may answer in their place.
#[async_trait]
pub trait StandIn: Send + Sync {
    async fn answer(&self, request: &ApprovalRequest) -> Option<Decision>;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub action: Action,
    /// The model's justification, or the rule or policy that wants a question.
    pub reason: String,
    /// The command prefix that [`Decision::Always`] would allow. Without one, that answer counts once.
    pub prefix: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    Command {
        command: String,
        #[serde(with = "crate::as_json::path")]
        cwd: PathBuf,
        outside_sandbox: bool,
    },
    Edit {
        #[serde(with = "crate::as_json::paths")]
        paths: Vec<PathBuf>,
        diff: String,
    },
    /// A tool of an MCP server. [`Decision::Always`] allows that tool for the rest of the run.
    ServerCall { server: String, tool: String, arguments: serde_json::Value },
    /// A connection from the sandbox, to a `HOST:PORT`. [`Decision::Always`] adds that to `network.allow`.
    Host(String),
    /// A command that stays in the sandbox, and may also write in this folder.
    Folder {
        #[serde(with = "crate::as_json::path")]
        folder: PathBuf,
        command: String,
    },
    /// No action, but a question of the model's or a server's. The request's `reason` names who asks.
    Question(Question),
}

/// The user picks an option or writes an answer, which comes back as [`Decision::Answered`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// Each has a label and a description. There may be none.
    pub options: Vec<(String, String)>,
}

impl Question {
    /// So that each has a digit for a key.
    pub const MAX_OPTIONS: usize = 9;

    /// The error says why there is no answer.
    pub async fn ask(self, asker: &str, approver: &dyn Approver) -> Result<String, String> {
        match approver.ask(ApprovalRequest { action: Action::Question(self), reason: asker.into(), prefix: None }).await
        {
            Decision::Answered(answer) => Ok(answer),
            Decision::Refused(why) => Err(why),
            _ => Err("the front end cannot show a question".into()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Once,
    /// For a host or a folder, until uncut ends. For anything else it counts once.
    Session,
    Always,
    /// The reason goes to the model.
    Refused(String),
    /// Only for a question. For anything else it counts as a refusal.
    Answered(String),
}
