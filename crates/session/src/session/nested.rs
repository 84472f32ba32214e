//! Calls that a script makes. They are logged and stored, and none of their output joins the history.

use std::sync::Arc;

use uncut_protocol::{Call, Capture, Outcome, OutputId, OutputKind, Returned, ToolError};

use super::Session;
use crate::error::IoContext;
use crate::gate::Frame;
use crate::{Entry, Error};

/// A script gets a result whole, or else an error.
const MAX_RETURNED_BYTES: u64 = 32 << 20;

impl Session {
    pub fn start_nested_call(&mut self, call: &Call) -> Result<Arc<dyn Capture>, Error> {
        let capture = self.store.create();
        self.append(Entry::NestedCall { name: call.name.clone(), input: call.input.clone(), output: capture.id() })?;
        Ok(capture)
    }

    /// An inner error is the script's.
    pub fn finish_nested_call(
        &mut self,
        call: &Call,
        own_output: OutputId,
        outcome: Result<Outcome, ToolError>,
    ) -> Result<Result<Returned, ToolError>, Error> {
        let error = outcome.as_ref().err().map(|ToolError(message)| message.clone());
        let outcome = outcome.unwrap_or_default();
        let output = outcome.process.as_ref().map_or(own_output, |process| process.output);
        let still_growing = outcome.process.as_ref().is_some_and(|process| process.state.is_live());
        let path = self.store.path(output);
        let (stored, new) = self.new_part(output, still_growing).at("read", &path)?;
        self.append(Entry::NestedResult {
            name: call.name.clone(),
            output,
            call: Some(own_output),
            new: new.clone(),
            error: error.clone(),
            process: outcome.process.clone(),
            changes: outcome.changes.clone(),
            plan: outcome.plan.clone(),
        })?;
        let bytes = new.end - new.start;
        if bytes > MAX_RETURNED_BYTES {
            return Ok(Err(ToolError(format!(
                "The call ran, but its result has {bytes} bytes, and a script can take {MAX_RETURNED_BYTES}. All of it is \
                 stored as {output}, for read_output. Or filter it in the command."
            ))));
        }
        let text = match stored.read(new).at("read", &path) {
            Err(Error::Interrupted) => {
                let message = format!("The call ran, but the turn was interrupted. Its result is stored as {output}.");
                return Ok(Err(ToolError(message)));
            }
            read => String::from_utf8_lossy(&read?).into_owned(),
        };
        Ok(match error {
            Some(error) => Err(ToolError(format!("{text}\n{error}").trim().to_owned())),
            None => Ok(Returned { output, text, outcome }),
        })
    }

    /// Tells the model of the calls that a kill left open, and what they had printed.
    pub(super) fn close_lost_nested_calls(&mut self) -> Result<(), Error> {
        for (id, call) in self.state.facts.open_nested_calls.clone() {
            let heading = format!(
                "[A script's call `{call}` was running when uncut was stopped: outcome unknown. Its output so far:]"
            );
            let gated = self.gate(OutputId(id), false, OutputKind::default(), &Frame::headed(&heading))?;
            self.deliver(gated, None)?;
        }
        Ok(())
    }
}
