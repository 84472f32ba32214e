//! What a session has spent, and whether the provider's cache is doing its part.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uncut_protocol::{Billing, Budget, CacheMiss, MissCause, Spending, Usage};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Meter {
    pub spent: Spending,
    pub budget: Budget,
    /// The time of the latest record, while a turn is under way.
    clock: Option<Timestamp>,
    /// The end and the input of the latest request.
    previous: Option<(Timestamp, u64)>,
    /// Why the next request will not extend that one.
    broken_by: Option<MissCause>,
    /// Some servers never report cached tokens, so their zeros mean nothing.
    reports_cache: bool,
    #[serde(skip)]
    pub last_miss: Option<CacheMiss>,
}

impl Meter {
    pub fn start_clock(&mut self, at: Timestamp) {
        self.clock = Some(at);
    }

    pub fn stop_clock(&mut self) {
        self.clock = None;
    }

    pub fn tick(&mut self, at: Timestamp) {
        if let Some(clock) = &mut self.clock {
            self.spent.time = self.spent.time.saturating_add(between(*clock, at));
            *clock = at;
        }
    }

    pub fn note_break(&mut self, cause: MissCause) {
        self.broken_by.get_or_insert(cause);
        self.reports_cache &= cause != MissCause::ModelChanged;
    }

    pub fn add_aside(&mut self, billing: &Billing, usage: Option<Usage>) {
        self.spent.usage += usage.unwrap_or_default();
        self.spent.cost += usage.and_then(|usage| billing.price(&usage)).into();
    }

    pub fn add_step(&mut self, billing: &Billing, usage: Option<Usage>, at: Timestamp) {
        self.add_aside(billing, usage);
        self.spent.steps += 1;
        let broken_by = self.broken_by.take();
        self.last_miss = usage.and_then(|usage| self.find_miss(billing, &usage, broken_by, at));
        self.previous = usage.map(|usage| (at, usage.input));
    }

    fn find_miss(
        &mut self,
        billing: &Billing,
        usage: &Usage,
        cause: Option<MissCause>,
        at: Timestamp,
    ) -> Option<CacheMiss> {
        self.reports_cache |= usage.cached > 0 || usage.cache_write > 0;
        let (ended, input) =
            self.previous.filter(|_| self.reports_cache || billing.cache_lifetime_minutes.is_some())?;
        // The record before the reply was written just as the request went out.
        billing.find_miss(input, usage, between(ended, self.clock.unwrap_or(at)), cause)
    }
}

/// Zero if the clock was set back.
fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
