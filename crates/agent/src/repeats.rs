//! Noticing a model that makes the same failing call again and again.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use uncut_protocol::{Call, ToolMode, ToolResult};

use crate::counters::counters;

/// Failures since a call last changed something. A test that fails again after an edit is progress, not a loop, and so
/// is a poll that goes from `3 of 9 ready` to `4 of 9 ready`.
#[derive(Default)]
pub(crate) struct Repeats {
    failures: HashMap<u64, Failure>,
    /// This step's failures, each counted once however many copies of it the reply held, with their tool and counters.
    in_step: HashMap<u64, (String, Vec<f64>)>,
}

#[derive(Default)]
struct Failure {
    /// Since the last progress.
    count: u32,
    trends: Vec<Trend>,
}

/// One counter of a result, over the repeats of its call.
struct Trend {
    furthest: f64,
    /// The way it first moved. A number that only jumps about soon stops setting records in it.
    direction: Ordering,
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
            self.in_step.insert(hasher.finish(), (call.name.clone(), counters(&result.text)));
        } else if may_have_changed {
            self.failures.clear();
        }
    }

    /// The tool of this step's most repeated failure, and its count.
    pub fn finish_step(&mut self) -> Option<(u32, String)> {
        let mut most_repeated = None;
        for (key, (name, counters)) in self.in_step.drain() {
            let failure = self.failures.entry(key).or_default();
            failure.add(&counters);
            most_repeated = most_repeated.max(Some((failure.count, name)));
        }
        most_repeated
    }
}

impl Failure {
    fn add(&mut self, counters: &[f64]) {
        for (trend, &value) in self.trends.iter_mut().zip(counters) {
            let moved = value.total_cmp(&trend.furthest);
            if moved.is_ne() && (trend.direction.is_eq() || trend.direction == moved) {
                *trend = Trend { furthest: value, direction: moved };
                self.count = 0;
            }
        }
        let new = counters.iter().skip(self.trends.len());
        self.trends.extend(new.map(|&furthest| Trend { furthest, direction: Ordering::Equal }));
        self.count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The highest count over 20 failures of one call.
    fn highest_count(output: impl Fn(u32) -> String) -> u32 {
        let call = Call { id: "c".into(), name: "exec_command".into(), input: "{}".into(), freeform: false };
        let (mut repeats, mut highest) = (Repeats::default(), 0);
        for round in 0..20 {
            let text = format!("Process exited with code 1 after 0.{round} s\nOutput:\n{}", output(round));
            repeats.observe(
                &call,
                &ToolResult { failed: true, ..ToolResult::new(&call, text) },
                true,
                ToolMode::Function,
            );
            highest = highest.max(repeats.finish_step().unwrap().0);
        }
        highest
    }

    #[test]
    fn a_counter_that_moves_on_is_progress() {
        assert_eq!(
            highest_count(|n| format!("Waiting for rollout to finish: {n} of 20 updated replicas are available")),
            1
        );
        assert_eq!(highest_count(|n| format!("NAME READY AGE\nweb {}/9 {n}s", n / 2)), 2);
        assert_eq!(highest_count(|n| format!(r#"{{"state":"importing","left":{}}}"#, 900 - 7 * n)), 1);
        assert_eq!(highest_count(|n| format!("progress={n}.5%")), 1);
    }

    #[test]
    fn times_ids_and_numbers_that_jump_about_are_not() {
        assert_eq!(
            highest_count(|n| format!("1 failed, 3 passed in 0.{n}s\nrootdir: /tmp/pytest-of-me/pytest-{n}")),
            20
        );
        assert_eq!(
            highest_count(|n| format!("thread 'main' ({n}) panicked at src/main.rs:2:5\n(node:{n}) Warning")),
            20
        );
        assert_eq!(highest_count(|n| format!("2025-01-02 10:11:{n:02},{n:03} ERROR pid {n} at 17000000{n:02}")), 20);
        assert_eq!(highest_count(|n| format!("  duration_ms: 8.{n}\nCompleted in {n} ms, see o{n}, cell ID {n}")), 20);
        assert!(highest_count(|n| format!("only {} bytes are free", n * 7 % 10)) >= 6);
    }
}
