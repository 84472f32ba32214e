//! The numbers that are kept for each session, and summed.

use std::ops::AddAssign;

use serde::Serialize;

macro_rules! counts {
    ($($(#[$about:meta])* $name:ident,)*) => {
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
        pub struct Counts {
            $($(#[$about])* pub $name: u64,)*
        }

        impl AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name = self.$name.saturating_add(other.$name);)*
            }
        }
    };
}

counts! {
    /// Turns started. Those that are not finished, failed or interrupted have no logged end.
    turns,
    turns_finished,
    turns_failed,
    turns_interrupted,
    /// Compaction requests included.
    model_requests,
    tool_outputs,
    /// Outputs of a call that failed, or of a command with a non-zero exit code.
    tool_errors,
    /// Outputs whose logged text says that it was cut.
    outputs_cut,
    tokens_reported_cut,
    /// Not part of `tokens_reported_cut`.
    chars_reported_cut,
    /// Outputs that were logged whole and cut on the way to the model. Not part of `outputs_cut`.
    outputs_cut_unmarked,
    tokens_cut_unmarked,
    /// Whole outputs that only contain text like a marker.
    lookalike_outputs,
    /// Files of which the model asked for only some lines.
    files_read_in_part,
    /// Those that a message of the user's names.
    named_files_read_in_part,
    /// Tests and builds behind `| tail` or `| head` whose text shows a failure, and whose status did not.
    hidden_failures,
    /// Those after which none of the same kind passed in that turn.
    hidden_failures_left,
    compactions,
    input_tokens,
    /// Part of `input_tokens`.
    cached_input_tokens,
    output_tokens,
    /// Failed requests that were sent again.
    retries,
    /// Faults that the session went on from.
    recoveries,
    /// Scripts run in code mode.
    cells,
    /// Those that set `max_output_tokens` in an `// @exec:` line.
    cells_with_pragma,
}

impl Counts {
    /// The share of input that came from the cache.
    pub fn cache_hit_rate(&self) -> Option<f64> {
        (self.input_tokens > 0).then(|| self.cached_input_tokens as f64 / self.input_tokens as f64)
    }

    pub fn tool_error_rate(&self) -> Option<f64> {
        (self.tool_outputs > 0).then(|| self.tool_errors as f64 / self.tool_outputs as f64)
    }

    /// Outputs that reached the model incomplete, with or without a marker in the log.
    pub fn outputs_partial(&self) -> u64 {
        self.outputs_cut.saturating_add(self.outputs_cut_unmarked)
    }
}
