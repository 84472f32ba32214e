//! Code mode: the model writes JavaScript, and the script calls the tools.
//!
//! A cell reaches the world only through a [`Dispatch`]. What it prints is one stored output, like a command's.

mod cell;
mod engine;
mod failure;
mod host;
mod pragma;
mod provenance;
mod results;
mod signature;
#[cfg(test)]
mod tests;
mod tools;
mod values;

use std::sync::Arc;
use std::time::Duration;

use uncut_protocol::{Dispatch, LoadImage, ScriptTool, Tool};

/// `exec` and `wait`. The model is told of the `described` tools, and a script can call any that `dispatch` has.
pub fn tools(dispatch: Arc<dyn Dispatch>, described: Vec<ScriptTool>, load_image: LoadImage) -> [Arc<dyn Tool>; 2] {
    tools::pair(Environment { dispatch, described, load_image, limits: Limits::default() })
}

/// What every cell of a run shares.
struct Environment {
    dispatch: Arc<dyn Dispatch>,
    described: Vec<ScriptTool>,
    load_image: LoadImage,
    limits: Limits,
}

struct Limits {
    /// Time spent running the script itself. Waiting for a call or a timer does not count.
    busy_time: Duration,
    memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { busy_time: Duration::from_secs(60), memory_bytes: 512 << 20 }
    }
}
