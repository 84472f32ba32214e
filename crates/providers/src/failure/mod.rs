//! What went wrong with a request, as a decoder or a transport saw it.

pub(crate) mod known;
mod server;
mod wait;

use std::time::Duration;

pub(crate) use self::server::ServerError;

#[derive(Debug)]
pub(crate) enum Failure {
    Unreachable(String),
    /// A certificate or a proxy stands in the way. The text ends with the remedy.
    Blocked(String),
    Server(ServerError),
    Broken(String),
    Stalled(Duration),
    NotAStream,
    TooLarge,
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(format!("an event is malformed: {error}"))
    }
}
