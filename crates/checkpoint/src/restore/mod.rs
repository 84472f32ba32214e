//! Taking changes back, all or nothing.

mod apply;
mod plan;
mod planner;
mod run;
mod write_out;

pub use plan::{Plan, Selection};
