//! How any part of a turn ends the whole turn.

use uncut_protocol::{Fault, TurnEnd};
use uncut_session::Error;

/// The result of a part of a turn. The error is a reason to end the turn early.
pub(crate) type Step<T> = Result<T, EarlyEnd>;

pub(crate) struct EarlyEnd(pub TurnEnd);

impl From<Error> for EarlyEnd {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted => Self(TurnEnd::Interrupted),
            error => Self(TurnEnd::Failed(error.to_string())),
        }
    }
}

impl From<Fault> for EarlyEnd {
    fn from(Fault { kind, message, .. }: Fault) -> Self {
        Self(TurnEnd::Fault { kind, message })
    }
}
