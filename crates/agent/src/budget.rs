//! Reporting what requests cost, and ending a turn when a budget runs out.

use std::time::Duration;

use tokio::task::JoinHandle;
use uncut_protocol::{Billing, Budget, Cost, Event, MissCause, Response, Spending, TurnEnd, Usage};
use uncut_session::Error;

use crate::agent::Agent;
use crate::shared_spending::Reservation;
use crate::step::{EarlyEnd, Step};
use crate::{CostLimit, SharedSpending};

/// Few replies are longer. Reserving a model's maximum would make agents take turns under any usual budget.
const RESERVED_OUTPUT_TOKENS: u64 = 16_000;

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

    /// Comes before each request. It waits while the requests of other agents could use the budget up, so only the last
    /// request of all can end past it.
    pub(crate) async fn reserve_budget(&mut self) -> Step<Reservation> {
        let (shared, cancel) = (self.shared_spending.clone(), self.handle.cancel_token());
        loop {
            let released = shared.next_release();
            self.check_budget()?;
            let budget = self.session.state().budget();
            let is_used_up = |spent| exhausted(budget, spent).is_some();
            if let Some(reservation) = shared.reserve(self.session.id(), self.cautious_cost(), is_used_up) {
                return Ok(reservation);
            }
            self.serve_scripts_during(cancel.run_until_cancelled(released)).await?.ok_or(Error::Interrupted)?;
        }
    }

    /// What the next request costs if nothing is cached and the reply is long.
    fn cautious_cost(&self) -> Spending {
        let (input, billing) = (self.session.state().context_tokens(), self.billing());
        let plain = Usage { input, output: RESERVED_OUTPUT_TOKENS, ..Usage::default() };
        let for_an_hour = self.session.state().setup().is_some_and(|setup| setup.caches_for_an_hour).then_some(input);
        let prices = [plain, Usage { cache_write: input, cache_write_hour: for_an_hour, ..plain }]
            .map(|usage| billing.price(&usage));
        let cost = prices.into_iter().flatten().reduce(f64::max).into();
        Spending { usage: plain, cost, steps: 1, ..Spending::default() }
    }

    fn billing(&self) -> Billing {
        self.session.state().setup().map(|setup| setup.billing).unwrap_or_default()
    }

    fn check_budget(&self) -> Step<()> {
        let budget = self.session.state().budget();
        let counts_usage = budget.dollars.is_some() || budget.tokens.is_some() || !self.settings.cost_limits.is_empty();
        if self.turn.unmetered && counts_usage {
            let message = "the provider reports no usage, so a budget of cost or tokens cannot be kept. Start a \
                           session with --max-steps or --max-time instead.";
            return Err(EarlyEnd(TurnEnd::OverBudget(message.into())));
        }
        let spent = self.spent();
        for CostLimit { role, session_id, dollars } in &self.settings.cost_limits {
            let (cost, limit) = (self.shared_spending.of_tree(session_id).cost, Cost::from(Some(*dollars)));
            if cost.known_dollars >= *dollars {
                return Err(EarlyEnd(TurnEnd::OverBudget(format!(
                    "the budget of the role {role} ran out ({cost} of {limit}). To go on, raise `max_cost` in its file."
                ))));
            }
        }
        match exhausted(budget, spent) {
            Some(end) => Err(EarlyEnd(end)),
            None if self.time_left() == Some(Duration::ZERO) => Err(EarlyEnd(self.out_of_time())),
            None => Ok(()),
        }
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

    pub(crate) fn report_usage(&mut self, response: &Response) -> Spending {
        let cost = response.usage.and_then(|usage| self.billing().price(&usage)).into();
        self.turn.unmetered |= response.usage.is_none();
        let spent = Spending { usage: response.usage.unwrap_or_default(), cost, ..Spending::default() };
        self.events.emit(Event::Spent(spent));
        spent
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

fn exhausted(budget: Budget, spent: Spending) -> Option<TurnEnd> {
    if let Some(limit) = budget.dollars.filter(|limit| spent.cost.known_dollars >= *limit) {
        Some(ran_out("cost", format!("{} of {}", spent.cost, Cost::from(Some(limit)))))
    } else if let Some(limit) = budget.tokens.filter(|limit| spent.usage.total() >= *limit) {
        Some(ran_out("tokens", format!("{} of {limit}", spent.usage.total())))
    } else {
        let limit = budget.steps.filter(|limit| spent.steps >= *limit)?;
        Some(ran_out("steps", format!("{} of {limit}", spent.steps)))
    }
}

fn ran_out(name: &str, used: String) -> TurnEnd {
    TurnEnd::OverBudget(format!(
        "the session's budget of {name} ran out ({used}). To go on, resume with a higher --max-{name}."
    ))
}
