//! The `exec_command` and `write_stdin` tools.

mod check;
pub(crate) mod classify;
mod compartment;
mod denial;
mod environment;
mod exec_arguments;
mod exec_command;
mod glob;
mod idle;
pub(crate) mod inline_patch;
mod job;
mod limits;
mod loss;
mod mixed;
mod named_files;
mod network_use;
mod other_agents;
mod permit;
mod pipes;
mod placeholders;
mod reads;
mod rules;
mod spawn;
mod state;
#[cfg(test)]
mod tests;
mod waiting;
mod write_stdin;

use std::sync::Arc;

use uncut_protocol::Tool;

use exec_command::ExecCommand;
pub use placeholders::Placeholders;
pub use rules::{Rule, Rules, Verdict, matches_glob};
pub use state::{OpenOwnFiles, Shell, ShellSettings, Widen};
use write_stdin::WriteStdin;

impl Shell {
    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(ExecCommand(self.clone())), Arc::new(WriteStdin(self.clone()))]
    }
}
