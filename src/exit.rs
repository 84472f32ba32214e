//! Exit codes, and the one place where an error becomes one.

use std::process::ExitCode;

use uncut_config::UsageError;
use uncut_protocol::TurnEnd;
use uncut_providers::ConnectError;
use uncut_runtime::named::Busy;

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
            TurnEnd::Fault { kind, .. } if kind.is_about_the_account() => Self::KeyOrQuota,
            TurnEnd::Fault { kind, .. } if kind.is_passing() => Self::TryAgain,
            TurnEnd::Fault { .. } | TurnEnd::Failed(_) => Self::Failed,
        }
    }
}

impl Exit {
    pub fn of_error(error: &anyhow::Error) -> Self {
        let local = error.downcast_ref::<uncut_local::Error>();
        let is_local_usage = local.is_some_and(|error| error.kind != uncut_local::ErrorKind::Failed);
        if error.is::<Busy>() {
            Self::TryAgain
        } else if is_local_usage || error.is::<UsageError>() || error.is::<ConnectError>() {
            Self::Usage
        } else {
            Self::Failed
        }
    }
}
