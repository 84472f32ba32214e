use serde::{Deserialize, Serialize};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    pub on_unread: OnUnread,
    /// Someone answers `ApprovalNeeded` events. If not, every request for approval is refused at once.
    pub attended: bool,
    /// The model is apt to describe work in place of doing it, and is then told that nothing has changed.
    pub is_weak_model: bool,
    /// The server may be silent for minutes while it reads a prompt, so the user is told that the request is under way.
    pub is_slow_server: bool,
    /// Retries of a request that the server did not accept.
    pub request_max_retries: u32,
    /// Retries of a reply that broke off.
    pub stream_max_retries: u32,
    /// Compaction starts here, or at four fifths of the window if that is less.
    pub auto_compact_tokens: Option<u64>,
    /// Replaces the request for a summary.
    pub compact_prompt: Option<String>,
    /// Those of the agent's role, and of the roles of the agents above it.
    pub cost_limits: Vec<CostLimit>,
}

/// What the agent with a role may spend, together with the agents below it.
#[derive(Debug, Clone)]
pub struct CostLimit {
    pub role: String,
    pub session_id: String,
    pub dollars: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            on_unread: OnUnread::default(),
            attended: false,
            is_weak_model: false,
            is_slow_server: false,
            request_max_retries: 6,
            stream_max_retries: 5,
            auto_compact_tokens: None,
            compact_prompt: None,
            cost_limits: Vec::new(),
        }
    }
}

/// What happens when the model answers with part of a document unread.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnUnread {
    /// Tell the model, once per document, and take its next answer.
    #[default]
    Remind,
    /// Append the rest while it fits.
    Deliver,
    /// Remind, and fail the turn if anything stays unread.
    Fail,
    /// Only tell the user.
    Allow,
}
