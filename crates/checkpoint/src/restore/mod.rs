//! Taking changes back, all or nothing.

mod apply;
mod heads;
mod plan;
mod planner;
mod run;
mod write_out;

pub use plan::{Plan, Selection};
