//! Reading a folder of tasks, in any of the layouts that are known.

mod load;
mod own;
mod polyglot;
mod quixbugs;
mod sources;
mod task;

pub use load::Suite;
pub(crate) use task::{Protection, Task};
