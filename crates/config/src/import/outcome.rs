//! What an import did.

use std::path::Path;

#[derive(Default)]
pub struct Outcome {
    pub carried: Vec<String>,
    /// Each with its reason.
    pub left: Vec<String>,
}

impl Outcome {
    /// Notes those of these names that `source` has, each with why it is not copied.
    pub(super) fn leave_present(&mut self, source: &Path, reasons: &[(&str, &str)]) {
        let present = reasons.iter().filter(|(name, _)| source.join(name).exists());
        self.left.extend(present.map(|(name, why)| format!("{name}: {why}")));
    }
}
