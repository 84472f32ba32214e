//! What the caller gives the interface.

use std::ffi::OsString;
use std::path::PathBuf;

use uncut_protocol::{Input, LoadImage};

pub struct Options {
    /// The file that keeps what the user has sent, across sessions.
    pub history: Option<PathBuf>,
    /// All the variables of the user's editor, and of the clipboard's programs.
    pub editor_environment: Vec<(OsString, OsString)>,
    pub load_image: LoadImage,
    /// Sent as soon as a session is ready.
    pub first_input: Option<Input>,
    /// Begins with the list of sessions. Leaving the list without a choice ends the interface.
    pub pick_session: Option<Pick>,
    /// Leaving stops the turn.
    pub owns_session: bool,
}

/// What to do with the session that the user picks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pick {
    Resume,
    Fork,
}
