//! What a front end tells the agent.

use serde::{Deserialize, Serialize};

use crate::{Decision, Image, OutputId};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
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
