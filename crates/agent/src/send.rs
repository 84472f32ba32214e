//! Sending one request, with retries.

use std::time::Duration;

use uncut_protocol::{Delta, Event, Fault, FaultKind, Request, Response, Spending, TurnEnd};

use crate::Settings;
use crate::agent::Agent;
use crate::silence::Silence;
use crate::step::{EarlyEnd, Step};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// Past this, the run ends with a code that says to try again later.
const LONGEST_STATED_WAIT: Duration = Duration::from_mins(15);

impl Agent {
    /// Sends a request, and retries it while the fault is a passing one. The inner error is the fault that ended the tries.
    pub(crate) async fn send(&mut self, request: &Request, streams: bool) -> Step<Result<Response, Fault>> {
        let reservation = self.reserve_budget().await?;
        let (cancel, events) = (self.handle.cancel_token(), self.events.clone());
        let mut attempt = 0;
        loop {
            let fault = match self.send_once(request, streams).await? {
                Ok(response) => {
                    reservation.settle(Spending { steps: streams.into(), ..self.report_usage(&response) });
                    return Ok(Ok(response));
                }
                Err(fault) => fault,
            };
            self.session.add_fault(&fault)?;
            attempt += 1;
            let of = allowed_retries(&fault.kind, &self.settings);
            let Some(wait) = wait_before(attempt, &fault, fastrand::f64()).filter(|_| attempt <= of) else {
                return Ok(Err(gave_up(fault, attempt)));
            };
            events.emit(Event::Retrying { attempt, of, wait, cause: fault.message });
            cancel.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(EarlyEnd(TurnEnd::Interrupted))?;
        }
    }

    async fn send_once(&mut self, request: &Request, streams: bool) -> Step<Result<Response, Fault>> {
        let (model, cancel, events) = (self.model.clone(), self.handle.cancel_token(), self.events.clone());
        let (silence, is_slow) =
            (Silence::begin(events.clone(), self.session.state().context_tokens()), self.settings.is_slow_server);
        let on_delta = |delta: Delta| {
            silence.output_arrived();
            if streams {
                events.emit(Event::Delta(delta))
            }
        };
        let respond = async {
            tokio::select! {
                biased;
                response = model.respond(request, &on_delta) => response,
                never = silence.report(), if is_slow => never,
            }
        };
        let Some(response) = self.serve_scripts_during(cancel.run_until_cancelled(respond)).await? else {
            silence.report_stopped();
            return Err(EarlyEnd(TurnEnd::Interrupted));
        };
        Ok(response)
    }
}

fn allowed_retries(kind: &FaultKind, settings: &Settings) -> u32 {
    match kind {
        FaultKind::Unavailable | FaultKind::RateLimited => settings.request_max_retries,
        FaultKind::BrokenStream => settings.stream_max_retries,
        _ => 0,
    }
}

/// The server's stated wait, or else a doubling one. `jitter`, from 0 to 1, keeps a fleet from retrying in step.
fn wait_before(attempt: u32, fault: &Fault, jitter: f64) -> Option<Duration> {
    match fault.retry_after {
        Some(stated) => (stated <= LONGEST_STATED_WAIT).then(|| stated + (FIRST_WAIT / 5).mul_f64(jitter)),
        None => Some(
            FIRST_WAIT
                .saturating_mul(2_u32.saturating_pow(attempt - 1))
                .min(LONGEST_BACKOFF)
                .mul_f64(1.0 - jitter / 4.0),
        ),
    }
}

fn gave_up(mut fault: Fault, attempts: u32) -> Fault {
    if let Some(stated) = fault.retry_after.filter(|stated| *stated > LONGEST_STATED_WAIT) {
        fault.message += &format!(" The server asks for a wait of {} minutes.", stated.as_secs() / 60);
    } else if attempts > 1 {
        fault.message += &format!(" Gave up after {attempts} attempts.");
    }
    fault
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_a_bound_unless_the_server_states_one() {
        let wait = |attempt, stated: Option<u64>| {
            let fault =
                Fault { retry_after: stated.map(Duration::from_secs), ..Fault::new(FaultKind::RateLimited, "") };
            wait_before(attempt, &fault, 0.0).map(|wait| wait.as_millis())
        };
        assert_eq!([1, 2, 5, u32::MAX].map(|attempt| wait(attempt, None)), [500, 1000, 8000, 8000].map(Some));
        assert_eq!([wait(1, Some(90)), wait(1, Some(u64::MAX))], [Some(90_000), None]);
    }
}
