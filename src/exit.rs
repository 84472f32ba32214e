//! Exit codes, and the one place where an error becomes one.

use std::process::ExitCode;

use uncut_protocol::{FaultKind, TurnEnd};
use uncut_providers::ConnectError;

use crate::terminal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Finished = 0,
    Failed = 1,
    Usage = 2,
    CheckFailed = 3,
    OverBudget = 4,
    KeyOrQuota = 5,
    TryAgain = 75,
    Interrupted = 130,
    Terminated = 143,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<&TurnEnd> for Exit {
    fn from(end: &TurnEnd) -> Self {
        match end {
            TurnEnd::Answered(_) => Self::Finished,
            TurnEnd::LeftUnread(_) | TurnEnd::NotAccepted(_) => Self::CheckFailed,
            TurnEnd::OverBudget(_) => Self::OverBudget,
            TurnEnd::Interrupted => Self::Interrupted,
            TurnEnd::Fault { kind: FaultKind::KeyRefused | FaultKind::QuotaSpent, .. } => Self::KeyOrQuota,
            TurnEnd::Fault {
                kind: FaultKind::Unavailable | FaultKind::RateLimited | FaultKind::BrokenStream, ..
            } => Self::TryAgain,
            TurnEnd::Fault { .. } | TurnEnd::Failed(_) => Self::Failed,
        }
    }
}

/// A mistake in the flags or the configuration.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// The same command may work later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Busy(pub String);

macro_rules! usage {
    ($($argument:tt)*) => { anyhow::Error::from($crate::exit::UsageError(format!($($argument)*))) };
}
pub(crate) use usage;

pub fn report(error: &anyhow::Error) -> Exit {
    terminal::error(&format!("{error:#}"));
    if error.is::<Busy>() {
        return Exit::TryAgain;
    }
    let local_usage =
        error.downcast_ref::<uncut_local::Error>().is_some_and(|error| error.kind != uncut_local::ErrorKind::Failed);
    if local_usage || error.is::<UsageError>() || error.is::<ConnectError>() { Exit::Usage } else { Exit::Failed }
}
