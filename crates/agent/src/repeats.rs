//! Noticing a model that makes the same failing call again and again.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use uncut_protocol::{Call, ToolMode, ToolResult};

/// Failures since a call last changed something. A test that fails again after an edit is progress, not a loop.
#[derive(Default)]
pub(crate) struct Repeats {
    counts: HashMap<u64, u32>,
    /// This step's failures, each counted once however many copies of it the reply held.
    in_step: HashMap<u64, String>,
}

impl Repeats {
    pub fn observe(&mut self, call: &Call, result: &ToolResult, may_have_changed: bool, mode: ToolMode) {
        // A constrained model has no command to wait for, and at temperature 0 it repeats a success for ever too.
        if result.failed || mode == ToolMode::Constrained {
            let mut hasher = DefaultHasher::new();
            let arguments = serde_json::from_str::<serde_json::Value>(&call.input).ok();
            (&call.name, arguments.as_ref().ok_or(&call.input)).hash(&mut hasher);
            // Times and ids differ from run to run.
            for byte in result.text.bytes().filter(|byte| !byte.is_ascii_digit()) {
                byte.hash(&mut hasher);
            }
            self.in_step.insert(hasher.finish(), call.name.clone());
        } else if may_have_changed {
            self.counts.clear();
        }
    }

    /// The tool of this step's most repeated failure, and its count.
    pub fn finish_step(&mut self) -> Option<(u32, String)> {
        let mut most_repeated = None;
        for (failure, name) in self.in_step.drain() {
            let count = self.counts.entry(failure).or_default();
            *count += 1;
            most_repeated = most_repeated.max(Some((*count, name)));
        }
        most_repeated
    }
}
