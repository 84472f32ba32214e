//! The error for settings that cannot work.

/// A mistake in a provider's settings. Never holds a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(pub(crate) String);
