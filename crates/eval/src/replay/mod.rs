//! Live replay: a session's prompts again, each time in a scratch copy of the files that it began with.

mod project;
mod row;
mod runs;
mod script;
mod start;

pub use row::Row;
pub use runs::{Plan, Replay};
pub use script::{Script, ScriptReader};
