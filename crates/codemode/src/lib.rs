//! Code mode: the model writes JavaScript, and the script calls the tools.
//!
//! A cell reaches the world only through a [`Dispatch`]. What it prints is one stored output, like a command's.

mod cell;
mod engine;
mod environment;
mod failure;
mod host;
mod logs;
mod pragma;
mod provenance;
mod quoted;
mod results;
mod signature;
mod statuses;
#[cfg(test)]
mod tests;
mod tools;
mod values;
mod waiting;
mod whole_texts;

use std::sync::Arc;

use uncut_protocol::{Dispatch, LoadImage, ScriptTool, Tool};

use crate::environment::{Environment, Limits};

/// `exec` and `wait`. The model is told of the `described` tools, and a script can call any that `dispatch` has.
pub fn tools(dispatch: Arc<dyn Dispatch>, described: Vec<ScriptTool>, load_image: LoadImage) -> [Arc<dyn Tool>; 2] {
    tools::pair(Environment { dispatch, described, load_image, limits: Limits::default() })
}
