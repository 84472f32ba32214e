//! What evals and live replay share: scratch copies, running uncut and a check in one, and reading the session afterwards.

mod context;
mod copy;
pub(crate) mod files;
pub(crate) mod flags;
pub(crate) mod git;
mod scratch;
pub(crate) mod session;

pub use context::{Progress, Runner, UserFlags};
pub use copy::Check;
pub(crate) use copy::{Checked, Prompt, Session, WorkCopy, exit_code};
pub(crate) use scratch::Scratch;
