//! Commands and scripts that a call left running, and whose end no call has asked for.

use uncut_protocol::{Outcome, OutputId};

use super::Session;
use crate::gate::Frame;
use crate::{Error, Showing, State};

impl State {
    /// The commands that the model, or a script, last saw running.
    pub fn running_commands(&self) -> Vec<OutputId> {
        self.facts.running.iter().filter(|(_, running)| !running.is_cell).map(|(id, _)| OutputId(*id)).collect()
    }

    /// The scripts that the model last saw running.
    pub fn running_scripts(&self) -> Vec<OutputId> {
        self.facts.running.iter().filter(|(_, running)| running.is_cell).map(|(id, _)| OutputId(*id)).collect()
    }
}

impl Session {
    /// Shows the model the state of a process, and what it printed since the model last looked. `None` if `outcome` is
    /// of no process.
    pub fn add_background_outcome(&mut self, outcome: Outcome) -> Result<Option<Showing>, Error> {
        let Some(process) = outcome.process else { return Ok(None) };
        let frame = Frame::background(&process).with_notes(&outcome.notes);
        let gated = self.gate_up_to(
            outcome.ends_at,
            process.output,
            process.state.is_live(),
            outcome.kind,
            outcome.mixed.as_deref(),
            &frame,
        )?;
        self.deliver(gated, Some(process)).map(Some)
    }
}
