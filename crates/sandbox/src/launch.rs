//! What a spawner asks its warden to run.

use std::ffi::OsString;
use std::path::PathBuf;

/// A command to start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// The program and its arguments. A bare program name is sought on the `PATH` in `env`.
    pub argv: Vec<OsString>,
    /// An absolute path.
    pub cwd: PathBuf,
    /// The whole environment. Of two entries with one name, the later wins.
    pub env: Vec<(OsString, OsString)>,
    /// Run it on a terminal of its own. Otherwise stdin is empty, and stdout and stderr share a pipe.
    pub terminal: bool,
}
