//! Learns what a pipeline such as `pytest | tail -5` hides: the lines that it drops, and the stages that fail.

mod rewrite;
mod watch;

pub use rewrite::{TappedScript, tap_script};
pub use watch::PipeWatch;
