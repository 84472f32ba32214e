//! Why a local model could not be made ready.

use std::path::Path;

use uncut_providers::ClientError;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The cause and, where there is one, the next step.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The address or model asked for cannot work.
    Usage,
    /// A download or install was needed, and nobody agreed to it.
    NoConsent,
    Failed,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, message: message.into() }
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into() }
    }

    pub(crate) fn at(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::failed(format!("{}: {error}", path.display()))
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        Self::usage(error.to_string())
    }
}
