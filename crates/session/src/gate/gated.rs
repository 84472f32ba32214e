use crate::Showing;

/// The gate's work: text for the model, and the facts about it for the log.
pub(crate) struct Gated {
    pub text: String,
    pub showing: Showing,
}
