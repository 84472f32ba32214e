//! Asking a model.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Item, Refusals, RemoteCompaction, ReplyPart, Setup, Usage};

#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one attempt. Retries are the caller's, and dropping the future cancels the request.
    async fn respond(&self, request: &Request, on_delta: &(dyn Fn(Delta) + Sync)) -> Result<Response, Fault>;
}

/// An unchanged setup or item is the same `Arc` from one request to the next, so a wire can encode it once.
#[derive(Debug, Clone)]
pub struct Request {
    pub setup: Arc<Setup>,
    pub items: Vec<Arc<Item>>,
    /// How many items at the start are the layers of the prompt, which a project's sessions share.
    pub preamble: usize,
    /// Asks for the provider's own compaction of the items, in place of a reply.
    pub compact: bool,
}

impl Request {
    pub fn new(setup: Arc<Setup>, items: Vec<Arc<Item>>) -> Self {
        Self { setup, items, preamble: 0, compact: false }
    }

    /// The kind of compaction that this request asks for: `Unsupported` if it is an ordinary one.
    pub fn compaction(&self) -> RemoteCompaction {
        if self.compact { self.setup.capabilities.remote_compaction } else { RemoteCompaction::Unsupported }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delta {
    Text(String),
    Reasoning(String),
}

/// A reply whose stream reached its end. It holds only calls that arrived whole.
#[derive(Debug, Clone)]
pub struct Response {
    pub parts: Vec<ReplyPart>,
    pub stop: Stop,
    pub usage: Option<Usage>,
    /// A hash of the request's bytes, against which a rebuilt request can be checked.
    pub request_hash: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Finished,
    /// The provider ended the reply early, as at its output limit.
    CutShort,
    /// The provider paused amid its own tools, and goes on when it is sent the reply back.
    Paused,
}

/// A failed request, classified once by the wire that saw it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    /// For the user: the cause and, where there is one, the next step. Never holds a key.
    pub message: String,
    /// How long the server asked us to wait.
    pub retry_after: Option<Duration>,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// No connection, or a server error.
    Unavailable,
    RateLimited,
    /// The stream dropped, stalled or failed after it began.
    BrokenStream,
    /// The request does not fit the model's window.
    Overflow,
    /// The request has more bytes than the server, or a gateway ahead of it, accepts. That says nothing of the window.
    TooLarge,
    KeyRefused,
    QuotaSpent,
    PolicyBlock,
    /// Something in the history is refused, and would fail every later request too.
    Rejected(Rejected),
    /// The request would do without these parts, and the server does not take them.
    Unsupported(Refusals),
    /// Any other refusal. Sending the same request again cannot help.
    Invalid,
}

impl FaultKind {
    /// Whether the same request may work later, with nothing changed.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unavailable | Self::RateLimited | Self::BrokenStream)
    }

    /// Whether the user's key or account needs attention.
    pub fn is_about_the_account(&self) -> bool {
        matches!(self, Self::KeyRefused | Self::QuotaSpent)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejected {
    /// Encrypted or signed parts of replies.
    Sealed,
    Image,
    /// The item at this index of `Request::items`.
    Item(usize),
}
