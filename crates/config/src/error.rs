//! The error for a mistake that the user can correct.

/// A mistake in the flags or the configuration. It travels inside an [`anyhow::Error`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// An [`anyhow::Error`] that holds a [`UsageError`] with this formatted message.
#[macro_export]
macro_rules! usage {
    ($($argument:tt)*) => { anyhow::Error::from($crate::UsageError(format!($($argument)*))) };
}
