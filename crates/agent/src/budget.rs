//! Reporting what requests cost, and ending a turn when a budget runs out.

use std::time::Duration;

use tokio::task::JoinHandle;
use uncut_protocol::{Cost, Event, MissCause, Response, Spending, TurnEnd};

use crate::SharedSpending;
use crate::agent::Agent;
use crate::step::{EarlyEnd, Step};

impl Agent {
    /// The budget then counts what every agent that is given the same one spends.
    #[must_use]
    pub fn with_shared_spending(self, shared_spending: SharedSpending) -> Self {
        Self { shared_spending, ..self }
    }

    /// By this agent and those that share its spending.
    pub fn spent(&self) -> Spending {
        self.shared_spending.total_with(self.session.id(), self.session.state().spent())
    }

    /// Comes before each request, so one that starts within the budget may end past it.
    pub(crate) fn check_budget(&self) -> Step<()> {
        let (budget, spent) = (self.session.state().budget(), self.spent());
        if self.turn.unmetered && (budget.dollars.is_some() || budget.tokens.is_some()) {
            let message = "the provider reports no usage, so a budget of cost or tokens cannot be kept. Start a \
                           session with --max-steps or --max-time instead.";
            return Err(EarlyEnd(TurnEnd::OverBudget(message.into())));
        }
        let end = if let Some(limit) = budget.dollars.filter(|limit| spent.cost.known_dollars >= *limit) {
            ran_out("cost", format!("{} of {}", spent.cost, Cost::from(Some(limit))))
        } else if let Some(limit) = budget.tokens.filter(|limit| spent.usage.total() >= *limit) {
            ran_out("tokens", format!("{} of {limit}", spent.usage.total()))
        } else if let Some(limit) = budget.steps.filter(|limit| spent.steps >= *limit) {
            ran_out("steps", format!("{} of {limit}", spent.steps))
        } else if self.time_left() == Some(Duration::ZERO) {
            self.out_of_time()
        } else {
            return Ok(());
        };
        Err(EarlyEnd(end))
    }

    /// Starts a task that interrupts the turn when its time is up. The task ends only by doing so.
    pub(crate) fn start_timer(&self) -> Option<JoinHandle<()>> {
        let (left, cancel) = (self.time_left()?, self.handle.cancel_token());
        Some(tokio::spawn(async move {
            tokio::time::sleep(left).await;
            cancel.cancel();
        }))
    }

    pub(crate) fn out_of_time(&self) -> TurnEnd {
        ran_out("time", format!("{:?}", self.session.state().budget().time.unwrap_or_default()))
    }

    fn time_left(&self) -> Option<Duration> {
        Some(self.session.state().budget().time?.saturating_sub(self.session.state().spent().time))
    }

    pub(crate) fn report_usage(&mut self, response: &Response) {
        let billing = self.session.state().setup().map(|setup| setup.billing).unwrap_or_default();
        let cost = response.usage.and_then(|usage| billing.price(&usage)).into();
        self.turn.unmetered |= response.usage.is_none();
        self.events.emit(Event::Spent(Spending {
            usage: response.usage.unwrap_or_default(),
            cost,
            ..Spending::default()
        }));
    }

    pub(crate) fn report_cache_miss(&mut self) {
        let miss = self.session.state().last_cache_miss();
        let is_unexplained = miss.is_some_and(|miss| miss.cause == MissCause::Provider);
        let repeated = is_unexplained && self.turn.is_missing_cache;
        self.turn.is_missing_cache = is_unexplained;
        if let Some(miss) = miss {
            self.events.emit(Event::CacheMiss { miss, repeated });
        }
    }
}

fn ran_out(name: &str, used: String) -> TurnEnd {
    TurnEnd::OverBudget(format!(
        "the session's budget of {name} ran out ({used}). To go on, resume with a higher --max-{name}."
    ))
}
