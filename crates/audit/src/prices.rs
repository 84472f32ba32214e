//! What the caller knows of prices, which other agents do not log.

use uncut_protocol::Billing;

/// How a model is billed, given the provider's id and the model's name as a log has them.
pub type Prices<'a> = &'a (dyn Fn(&str, &str) -> Billing + Sync);
