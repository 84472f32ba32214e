//! How much of a result fits in the next request.

use uncut_protocol::Item;

use super::{CAUTIOUS_BYTES_PER_TOKEN, State, estimate};

/// Even a full window gets this much of a result, so that the model learns how the call ended.
pub(crate) const MIN_ROOM_BYTES: u64 = 1000;
/// What such a result takes, with its frame.
const MIN_RESULT_TOKENS: u64 = 500;

/// The size of the context at which it is to be compacted.
pub(crate) fn compaction_limit(window: u64, setting: u64) -> u64 {
    // The rest of the window is for one more result, the request for a summary, and the summary.
    setting.min(window / 5 * 4)
}

impl State {
    /// How much more text fits, leaving enough for the step's other calls and the model's reply. `compact_at` is the
    /// setting for compaction, in tokens.
    pub fn room_bytes(&self, window: u64, compact_at: u64) -> u64 {
        let (context, compact_at) = (self.context_tokens(), compaction_limit(window, compact_at));
        // A user who compacts only above the price tier has chosen to pay it.
        let tier = self.setup().and_then(|setup| setup.billing.tier).map(|tier| tier.above_input_tokens);
        let tier = tier.filter(|tier| compact_at <= *tier).unwrap_or(u64::MAX);
        let in_request = (window - (window / 10).min(16_000)).min(tier - tier / 100).saturating_sub(context);

        // A compaction keeps only a third of the window in results that the model has not seen. So a step with several
        // calls either stays within that, or brings no compaction on.
        let unseen = &self.history.live[self.unseen_start()..];
        let has_result = unseen.iter().any(|live| matches!(*live.item, Item::Result(_)));
        let unseen: u64 = unseen.iter().map(|live| estimate(&live.item)).sum();
        let waiting = self.history.open_calls.len().saturating_sub(1) as u64;
        let kept = (window.min(tier) / 3).saturating_sub(unseen);
        let in_step = kept.max(compact_at.saturating_sub(context)).saturating_sub(MIN_RESULT_TOKENS);
        let in_step = if has_result || waiting > 0 { in_step } else { u64::MAX };

        let tokens = in_request.min(in_step).saturating_sub(waiting * MIN_RESULT_TOKENS);
        tokens.saturating_mul(CAUTIOUS_BYTES_PER_TOKEN)
    }
}
