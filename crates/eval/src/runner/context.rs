//! What the caller gives to every run.

use tokio_util::sync::CancellationToken;
use uncut_config::Config;

/// The settings for the runs, and the ways to follow and stop them.
pub struct Runner<'a> {
    pub config: &'a Config,
    pub flags: UserFlags,
    /// Cancelling it ends the turn or check under way, and the work then returns an error.
    pub stop: CancellationToken,
    pub progress: &'a dyn Fn(Progress),
}

/// What the user chose on the command line.
pub struct UserFlags {
    /// Those to give to each run, as `uncut` takes them.
    pub arguments: Vec<String>,
    pub profile: Option<String>,
    /// Only a flag lifts the sandbox. A setting in a file was not made with runs that nobody watches in mind.
    pub lifts_sandbox: bool,
}

/// A line for the person who waits.
pub enum Progress {
    Heading(String),
    Note(String),
    Warning(String),
}

impl Runner<'_> {
    pub(crate) fn heading(&self, text: impl Into<String>) {
        (self.progress)(Progress::Heading(text.into()));
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        (self.progress)(Progress::Note(text.into()));
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        (self.progress)(Progress::Warning(text.into()));
    }
}
