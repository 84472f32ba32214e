//! The requests in another agent's log, with their cost and cache breaks.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use uncut_protocol::{Billing, MissCause, Usage};

use crate::{Prices, Session};

pub struct Meter<'a> {
    prices: Prices<'a>,
    provider: String,
    model: Option<Arc<str>>,
    billing: Billing,
    pub effort: Option<String>,
    /// Once a log has a record for each request, its running totals only repeat them.
    pub has_records: bool,
    running_total: Usage,
    last_usage: Usage,
    /// The end and the input of the latest request.
    previous: Option<(Option<Timestamp>, u64)>,
    /// When the latest input joined the history, which is about when the next request went out.
    sent: Option<Timestamp>,
    broken_by: Option<MissCause>,
    /// Some servers never report cached tokens, so their zeros mean nothing.
    reports_cache: bool,
    /// For logs with no usage at all.
    replies: u64,
    awaits_reply: bool,
}

impl<'a> Meter<'a> {
    pub fn new(prices: Prices<'a>) -> Self {
        Self {
            prices,
            provider: "openai".into(),
            model: None,
            billing: Billing::default(),
            effort: None,
            has_records: false,
            running_total: Usage::default(),
            last_usage: Usage::default(),
            previous: None,
            sent: None,
            broken_by: None,
            reports_cache: false,
            replies: 0,
            awaits_reply: false,
        }
    }

    /// The running totals of a session that `continues` another include that one's.
    pub fn start(&mut self, provider: Option<String>, continues: bool) {
        self.has_records |= continues;
        if let Some(provider) = provider {
            self.provider = provider;
        }
    }

    pub fn set_model(&mut self, session: &mut Session, name: &str) {
        if self.model.as_deref() == Some(name) {
            return;
        }
        if self.model.replace(session.use_model(name)).is_some() {
            self.note_break(MissCause::ModelChanged);
            self.reports_cache = false;
        }
        self.billing = (self.prices)(&self.provider, name);
    }

    pub fn note_break(&mut self, cause: MissCause) {
        self.broken_by.get_or_insert(cause);
    }

    pub fn forget_prefix(&mut self) {
        self.previous = None;
    }

    pub fn note_input(&mut self, at: Option<Timestamp>) {
        (self.sent, self.awaits_reply) = (at, true);
    }

    pub fn note_reply(&mut self) {
        if self.awaits_reply {
            self.replies += 1;
            self.awaits_reply = false;
        }
    }

    pub fn compact(&mut self, session: &mut Session) {
        session.note_compaction();
        // The request for a summary is sent without the tools, and is logged before its purpose is.
        if let Some(last) = session.cache_breaks.last_mut()
            && self.has_records
            && (last.request + 1, last.cause) == (session.requests.len(), MissCause::Provider)
        {
            last.cause = MissCause::Compaction;
        }
        self.note_break(MissCause::Compaction);
    }

    pub fn add_running_total(&mut self, session: &mut Session, total: Usage, at: Option<Timestamp>) {
        if total.total() == 0 || total == self.running_total {
            return;
        }
        // A total that fell began again from zero.
        let before = if total.input < self.running_total.input { Usage::default() } else { self.running_total };
        self.running_total = total;
        let usage = Usage {
            input: total.input - before.input,
            cached: total.cached.saturating_sub(before.cached),
            cache_write: total.cache_write.saturating_sub(before.cache_write),
            output: total.output.saturating_sub(before.output),
            reasoning: total.reasoning.saturating_sub(before.reasoning),
            ..Usage::default()
        };
        self.add(session, usage, at);
    }

    /// For a log that states a reply's usage again as the reply grows.
    pub fn raise_last_output(&mut self, session: &mut Session, output: u64) {
        let Some(request) = session.requests.last_mut().filter(|request| request.output < output) else { return };
        let dollars = self.billing.price(&Usage { output, ..self.last_usage });
        session.counts.output_tokens = session.counts.output_tokens.saturating_add(output - request.output);
        session.cost.known_dollars += dollars.unwrap_or(0.0) - request.dollars.unwrap_or(0.0);
        (request.output, request.dollars) = (output, dollars);
    }

    pub fn add(&mut self, session: &mut Session, usage: Usage, at: Option<Timestamp>) {
        self.last_usage = usage;
        self.reports_cache |= usage.cached > 0 || usage.cache_write > 0;
        let (previous, cause) = (self.previous.replace((at, usage.input)), self.broken_by.take());
        let previous = previous.filter(|_| self.reports_cache || self.billing.cache_lifetime_minutes.is_some());
        let miss = previous.and_then(|(ended, input)| {
            let idle =
                ended.zip(self.sent).and_then(|(ended, sent)| Duration::try_from(sent.duration_since(ended)).ok());
            self.billing.find_miss(input, &usage, idle.unwrap_or_default(), cause)
        });
        session.add_request(at, self.model.as_deref().unwrap_or("unknown"), usage, &self.billing, miss);
    }

    pub fn finish(&self, session: &mut Session) {
        if session.requests.is_empty() {
            (session.counts.model_requests, session.cost.unpriced) = (self.replies, self.replies);
        }
    }
}
