//! The sums of some sessions.

use serde::Serialize;
use uncut_protocol::Cost;

use crate::{Agent, Counts, Expense, Request, Rest, Session};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Totals {
    pub files: u64,
    pub files_with_problems: u64,
    /// Files that are logs.
    pub sessions: u64,
    pub sessions_with_cuts: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// From every kind of cut, at four bytes to a token.
    pub tokens_cut: u64,
    pub tokens_unread: u64,
    /// Cuts whose missing part was read afterwards, all of it.
    pub cuts_read_later: u64,
    pub unread_documents: u64,
    pub cost: Cost,
    pub cache_breaks: u64,
    pub cache_lost: Cost,
    /// The cache breaks again, in the terms of the next two.
    pub cache_misses: Expense,
    pub waiting: Expense,
    pub large_results: Expense,
}

impl Totals {
    pub fn expenses(&self) -> [(&'static str, Expense); 3] {
        [
            ("waiting", self.waiting),
            ("cache misses", self.cache_misses),
            ("large results, sent again and again", self.large_results),
        ]
    }

    /// The models' own cuts.
    pub fn own_cuts(&self) -> u64 {
        self.counts.files_read_in_part.saturating_add(self.counts.hidden_failures)
    }

    pub fn of<'a>(sessions: impl IntoIterator<Item = &'a Session>) -> Self {
        let mut totals = Self::default();
        for session in sessions {
            totals.add(session);
        }
        totals
    }

    pub(crate) fn add(&mut self, session: &Session) {
        self.add_all_but_requests(session);
        for request in &session.requests {
            self.add_request(request);
        }
    }

    pub(crate) fn add_all_but_requests(&mut self, session: &Session) {
        self.files += 1;
        self.files_with_problems += u64::from(!session.problems.is_empty());
        self.sessions += u64::from(session.agent != Agent::Unknown);
        self.sessions_with_cuts += u64::from(!session.cuts.is_empty());
        self.counts +=
            Counts { model_requests: 0, input_tokens: 0, cached_input_tokens: 0, output_tokens: 0, ..session.counts };
        // Logs with no usage show only that requests were made.
        let unlisted = session.counts.model_requests.saturating_sub(session.requests.len() as u64);
        self.counts.model_requests += unlisted;
        self.cost.unpriced += unlisted;
        for cut in &session.cuts {
            self.tokens_cut = self.tokens_cut.saturating_add(cut.tokens_cut());
            self.tokens_unread = self.tokens_unread.saturating_add(cut.tokens_unread());
            self.cuts_read_later += u64::from(cut.rest == Rest::Read);
            self.unread_documents += u64::from(cut.is_unread_document());
        }
        for cache_break in &session.cache_breaks {
            self.cache_breaks += 1;
            self.cache_lost += cache_break.lost;
            self.cache_misses += Expense::of_request(cache_break.tokens, cache_break.lost);
        }
        self.waiting += session.waiting;
        self.large_results += session.large_results;
    }

    pub(crate) fn add_request(&mut self, request: &Request) {
        self.counts += Counts {
            model_requests: 1,
            input_tokens: request.input,
            cached_input_tokens: request.cached,
            output_tokens: request.output,
            ..Counts::default()
        };
        self.cost += request.dollars.into();
    }
}
