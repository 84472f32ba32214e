//! The cost that a gateway adds to a reply's usage, on any wire.

use serde_json::Value;

pub(crate) fn nanodollars(usage: &Value) -> Option<u64> {
    // With the user's own key, OpenRouter's `cost` is only its fee. Otherwise it holds the upstream's part already.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    let dollars = usage["cost"].as_f64()? + upstream.unwrap_or_default();
    // A gateway may report 0 for a model that it has no price for, and a budget would then never run out.
    (dollars > 0.0).then(|| (dollars * 1e9).round() as u64)
}
