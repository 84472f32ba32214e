//! The tokens that a request took.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Tokens as the provider counted them. Cached and written tokens are part of `input`, reasoning of `output`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub cache_write: u64,
    /// The part of one request's `cache_write` that is kept for an hour. A sum of usages has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_hour: Option<u64>,
    pub output: u64,
    pub reasoning: u64,
    /// What a gateway says that one request cost, in billionths of a dollar. A sum of usages has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed_nanodollars: Option<u64>,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
        (self.cache_write_hour, self.billed_nanodollars) = (None, None);
    }
}
