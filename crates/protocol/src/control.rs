//! What a front end tells the agent.

use crate::{Decision, Image, OutputId};

#[derive(Debug, Clone)]
pub enum Command {
    /// Adds to the running turn at its next step.
    Steer(Input),
    /// Ends the running turn and keeps the work so far.
    Interrupt,
    /// Hands back the input that the turn has not used yet.
    TakeBack,
    /// Compacts the context before the next request.
    Compact,
    /// Answers an `ApprovalNeeded` event.
    Decide { id: u64, decision: Decision },
}

#[derive(Debug, Clone, Default)]
pub struct Input {
    pub text: String,
    pub images: Vec<Image>,
    /// Piped input, already stored. It reaches the model through the gate, as a document.
    pub piped: Option<OutputId>,
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}
