//! What sets one session apart from another with the same configuration.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use uncut_local::Operator;
use uncut_session::Session;

/// The default is a new, unattended session.
#[derive(Default)]
pub struct SessionOptions {
    pub opening: Opening,
    /// A client answers requests for approval, and is shown the past of a session that it opens.
    pub attended: bool,
    /// A JSON Schema for each answer.
    pub output_schema: Option<Value>,
    /// A session that has no worktree gets one.
    pub wants_worktree: bool,
    /// The session is read-only from its start, for [`SessionHandle::review`](crate::SessionHandle::review).
    pub for_review: bool,
    /// Where new sessions and forks are kept, if not in uncut's home.
    pub sessions_folder: Option<PathBuf>,
    /// The list of sessions covers every working folder.
    pub lists_all_sessions: bool,
    /// Asks for consent to set up a local model, and shows the progress. Without one, the progress comes as notices, and
    /// only `yes` in the configuration consents.
    pub operator: Option<Arc<dyn Operator>>,
}

/// The session to begin with. [`sessions::find`](crate::sessions::find) gives the folder for an id.
#[derive(Default)]
pub enum Opening {
    #[default]
    New,
    Resume(PathBuf),
    Fork(PathBuf),
    /// One that the caller has opened already, and so holds the lock of.
    Held(Box<Session>),
}

impl Opening {
    /// Takes this out for an attempt, and leaves what to try if that fails.
    pub(crate) fn take_for_attempt(&mut self) -> Self {
        let again = match self {
            Self::New => Self::New,
            Self::Resume(folder) => Self::Resume(folder.clone()),
            Self::Fork(folder) => Self::Fork(folder.clone()),
            Self::Held(session) => Self::Resume(session.folder().to_owned()),
        };
        std::mem::replace(self, again)
    }
}
