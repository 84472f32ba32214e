//! The requests that ask for a summary.

use std::sync::Arc;

use uncut_protocol::{Item, Message, Request, Role};

use super::{History, State};
use crate::SummaryRequest;
use crate::history_item::{CompactedItem, Source};

impl State {
    /// `None` if the model has done too little since the last compaction for `asked` to make sense.
    pub fn summary_request(&self, asked: &SummaryRequest) -> Option<Request> {
        let (mut request, prompt) = match asked {
            SummaryRequest::Provider => return Some(Request { compact: true, ..self.history_to_summarise(false)? }),
            SummaryRequest::Whole(prompt) => (self.history_to_summarise(false)?, prompt),
            SummaryRequest::RecentHalf(prompt) => (self.history_to_summarise(true)?, prompt),
        };
        request.items.push(Arc::new(Item::Message(Message::new(Role::User, prompt))));
        Some(request)
    }

    /// The history as it was in the last request that worked. A request that extends it fits, and is cached.
    fn history_to_summarise(&self, recent_half: bool) -> Option<Request> {
        let live = &self.history.live[..self.unseen_start()];
        let replies: Vec<_> = (0..live.len()).filter(|&at| live[at].source == Source::Model).collect();
        let from = *replies.get(if recent_half { replies.len().div_ceil(2) } else { 0 })?;
        if !recent_half {
            return self.request_with(live.iter().map(|live| Arc::clone(&live.item)).collect());
        }
        let is_sent =
            |&at: &usize| at >= from || !matches!(live[at].source, Source::Model | Source::Output(_) | Source::Note);
        let pieces = (0..live.len()).filter(is_sent).map(|at| CompactedItem::New(live[at].clone())).collect();
        self.request_with(History::default().rebuilt(pieces).items().cloned().collect())
    }

    /// Where the items begin that were in no working request: at the last reply if it made calls, else after it.
    pub(crate) fn unseen_start(&self) -> usize {
        let live = &self.history.live;
        match live.iter().rposition(|live| live.source == Source::Model) {
            Some(at) if matches!(&*live[at].item, Item::Reply(reply) if reply.calls().next().is_some()) => at,
            Some(at) => at + 1,
            // After a summary comes its report.
            None => live
                .iter()
                .rposition(|live| matches!(live.source, Source::Summary | Source::OpaqueSummary(_)))
                .map_or(0, |at| (at + 2).min(live.len())),
        }
    }
}
