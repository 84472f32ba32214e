//! What one habit cost.

use std::ops::AddAssign;

use serde::Serialize;
use uncut_protocol::Cost;

/// A result over this is sent again with every request until the next compaction, and so adds up.
pub const LARGE_RESULT_TOKENS: u64 = 5000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Expense {
    pub requests: u64,
    pub tokens: u64,
    pub cost: Cost,
}

impl Expense {
    pub(crate) fn of_request(tokens: u64, cost: Cost) -> Self {
        Self { requests: 1, tokens, cost }
    }
}

impl AddAssign for Expense {
    fn add_assign(&mut self, other: Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.cost += other.cost;
    }
}
