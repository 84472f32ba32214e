//! Sends prompts to uncut in scratch copies, checks the files that it leaves, and counts what that took.
//!
//! One [`Runner`] serves [`Eval`], which takes its prompts from a [`Suite`], and [`replay`], which takes them from a log.
//! The runner starts the current executable again, so that must be `uncut` itself. This crate prints nothing and handles
//! no signal.

mod attempt;
mod compare;
mod eval;
mod interval;
pub mod replay;
mod report;
mod results;
mod runner;
mod settings;
mod suite;
mod task_runner;

pub use attempt::{Attempt, Outcome, Spent};
pub use compare::{Comparison, Measure};
pub use eval::{Eval, Verified, verify};
pub use report::Report;
pub use runner::{Check, Progress, Runner, UserFlags};
pub use settings::Settings;
pub use suite::Suite;
