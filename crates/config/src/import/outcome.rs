//! What an import did.

#[derive(Default)]
pub struct Outcome {
    pub carried: Vec<String>,
    /// Each with its reason.
    pub left: Vec<String>,
}
