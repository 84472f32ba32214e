//! Reads the limits that a model sets on a call to a command.

use std::time::Duration;

pub const MIN_WAIT: Duration = Duration::from_millis(250);
/// The longest wait after typing, and the longest that a message for the model waits for a command that was just started.
pub const MAX_WAIT: Duration = Duration::from_secs(30);

/// Reads `yield_time_ms`, which models send as any kind of number.
pub fn wait_time(milliseconds: Option<f64>, default: Duration, max: Duration) -> Duration {
    milliseconds.map_or(default, |milliseconds| Duration::from_millis(milliseconds as u64)).clamp(MIN_WAIT, max)
}

/// Reads `max_output_tokens`.
pub fn token_limit(tokens: Option<f64>) -> Option<u64> {
    tokens.map(|tokens| tokens as u64).filter(|tokens| *tokens > 0)
}
