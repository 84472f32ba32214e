//! Running a reply's calls. Every call gets a result, in call order, whatever happens.

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Addition, Call, CallContext, Capture, Event, Outcome, OutputId, ToolError, TurnEnd};
use uncut_session::Recall;

use crate::Agent;
use crate::toolbox::{CallDescriber, Runner};
use crate::turn::{Ended, Step};

const MAX_CONCURRENT_CALLS: usize = 16;

pub(crate) type Resolved = Result<(Runner, Value), ToolError>;

pub(crate) struct Finished {
    output: OutputId,
    outcome: Result<Outcome, ToolError>,
    additions: Vec<Addition>,
}

enum Ran {
    Tool(Box<Finished>),
    /// Waits for its turn, because it depends on the results before it.
    ReadOutput(Value),
}

impl Agent {
    /// Describes the calls in this agent's log, for a front end that shows its past.
    pub fn call_describer(&self) -> CallDescriber {
        CallDescriber(self.tools.clone())
    }

    /// Neighbouring calls that change nothing run together. Any other runs alone, after the ones before it.
    pub(crate) async fn dispatch(&mut self, calls: &[Call]) -> Step<()> {
        let (setup, cancel) = (self.session.state().setup().cloned().unwrap_or_default(), self.handle.cancel_token());
        let mut resolved = Vec::new();
        for call in calls {
            let found = cancel.run_until_cancelled(self.tools.resolve(call, &setup.tools)).await;
            resolved.push((call, found.unwrap_or_else(|| Err(not_run()))));
        }
        let mut waiting = resolved.into_iter().peekable();
        while let Some(first) = waiting.next() {
            let shares = is_read_only(&first.1);
            if !shares {
                self.before_change().await?;
            }
            let mut batch = vec![first];
            while shares && batch.len() < MAX_CONCURRENT_CALLS {
                let Some(next) = waiting.next_if(|(_, resolved)| is_read_only(resolved)) else { break };
                batch.push(next);
            }
            self.run_together(batch, !shares).await?;
        }
        if cancel.is_cancelled() { Err(Ended(TurnEnd::Interrupted)) } else { self.check_repeats() }
    }

    async fn run_together(&mut self, batch: Vec<(&Call, Resolved)>, may_change: bool) -> Step<()> {
        let mut running = FuturesOrdered::new();
        for (call, resolved) in batch {
            running.push_back(self.start(call, resolved)?.map(move |ran| (call, ran)));
        }
        while let Some((call, ran)) = self.serving(running.next()).await? {
            let finished = match ran {
                Ran::Tool(finished) => *finished,
                Ran::ReadOutput(arguments) => match self.session.read_output(call, arguments)? {
                    Ok(showing) => {
                        self.events.emit(Event::CallEnded { id: call.id.clone(), failed: false });
                        self.report_showing(&showing);
                        continue;
                    }
                    Err(error) => Finished {
                        output: self.session.start_call(call)?.id(),
                        outcome: Err(error),
                        additions: Vec::new(),
                    },
                },
            };
            let (output, outcome) = self.take_in(call, finished);
            let showing = self.session.finish_call(call, output, outcome)?;
            self.report_showing(&showing);
            if let Some((result, setup)) = self.session.state().last_result().zip(self.session.state().setup()) {
                self.turn.repeats.observe(call, result, may_change, setup.tool_mode);
            }
        }
        Ok(())
    }

    fn start(&mut self, call: &Call, resolved: Resolved) -> Step<BoxFuture<'static, Ran>> {
        if let Ok((Runner::ReadOutput, arguments)) = &resolved {
            self.report_start(call, &resolved, None);
            return Ok(ready(Ran::ReadOutput(arguments.clone())).boxed());
        }
        let output = self.session.start_call(call)?;
        Ok(self.run(call, resolved, output, self.handle.cancel_token()).map(Box::new).map(Ran::Tool).boxed())
    }

    /// Runs a call that is in the log, the model's or a script's.
    pub(crate) fn run(
        &self,
        call: &Call,
        resolved: Resolved,
        output: Arc<dyn Capture>,
        cancel: CancellationToken,
    ) -> BoxFuture<'static, Finished> {
        let (id, events, extensions) = (output.id(), self.events.clone(), self.active_extensions());
        self.report_start(call, &resolved, Some(id));
        let resolved = if cancel.is_cancelled() { Err(not_run()) } else { resolved };
        let approver = self.approver(&call.id);
        let context = CallContext { call_id: call.id.clone(), output, events, cancel, approver };
        let recall = Recall::of(self.session.folder());
        Box::pin(async move {
            let mut additions = Vec::new();
            let work = async {
                match resolved? {
                    (Runner::Tool(name, tool), arguments) => {
                        extensions.call((&name, &*tool), arguments, &context, &mut additions).await
                    }
                    (_, arguments) => {
                        spawn_blocking(move || recall.search(arguments, &context)).await.map_err(|_| crashed())?
                    }
                }
            };
            let outcome = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(crashed()));
            Finished { output: id, outcome, additions }
        })
    }

    /// Reports a call's end, and keeps what the extensions added.
    pub(crate) fn take_in(&mut self, call: &Call, finished: Finished) -> (OutputId, Result<Outcome, ToolError>) {
        if let Err(ToolError(error)) = &finished.outcome {
            self.events.emit(Event::CallFailed { name: call.name.clone(), error: error.clone() });
        }
        let failed = !finished.outcome.as_ref().is_ok_and(|outcome| !outcome.failed);
        self.events.emit(Event::CallEnded { id: call.id.clone(), failed });
        self.additions.extend(finished.additions);
        (finished.output, finished.outcome)
    }

    fn report_start(&self, call: &Call, resolved: &Resolved, output: Option<OutputId>) {
        let summary = match resolved {
            Ok((runner, arguments)) => runner.describe(arguments),
            Err(_) => self.tools.describe(call),
        };
        self.events.emit(Event::CallStarted {
            id: call.id.clone(),
            name: call.name.clone(),
            input: call.input.clone(),
            summary,
            output,
        });
    }
}

pub(crate) fn is_read_only(resolved: &Resolved) -> bool {
    match resolved {
        Ok((Runner::Tool(_, tool), arguments)) => tool.is_read_only(arguments),
        Ok(_) | Err(_) => true,
    }
}

fn not_run() -> ToolError {
    ToolError("Not run: the turn was interrupted first.".into())
}

fn crashed() -> ToolError {
    ToolError("The tool crashed, and may have done part of its work.".into())
}
