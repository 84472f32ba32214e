//! How many tokens each kind of output may take.

/// Each result is sent again with every later request, so the kinds that are seldom read to the end get less.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OutputLimits {
    pub document: u64,
    pub log: u64,
    pub search: u64,
}

impl OutputLimits {
    /// The limits under a `tool_output_token_limit`, which holds for every kind if it is set.
    pub fn new(configured: Option<u64>) -> Self {
        match configured {
            Some(tokens) => Self { document: tokens, log: tokens, search: tokens },
            None => Self { document: 40_000, log: 10_000, search: 4000 },
        }
    }
}

/// A limit in a model's window, before the room left in it lowers it further.
pub fn output_token_limit(tokens: u64, context_window: u64) -> u64 {
    tokens.min(context_window / 4).max(1)
}
