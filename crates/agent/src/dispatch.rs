//! Running a reply's calls. Every call gets a result, in call order, whatever happens.

use std::future::ready;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use uncut_protocol::{Call, Event, TurnEnd};
use uncut_session::{NoteKind, Session};

use crate::agent::Agent;
use crate::step::{EarlyEnd, Step};
use crate::tools::{Finished, ReadyCall, Resolved, Runner, not_run};

const MAX_CONCURRENT_CALLS: usize = 16;
/// Counts of the same failure.
const TOLD_AT: u32 = 3;
const STOPPED_AT: u32 = 6;

enum Ran {
    Tool(Box<Finished>),
    /// Waits for its turn, because it depends on the results before it.
    ReadOutput(Value),
}

impl Agent {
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
            let only_reads = self.is_read_only(&first.1);
            if !only_reads {
                self.checkpoint_before_change().await?;
            }
            let mut batch = vec![first];
            while only_reads && batch.len() < MAX_CONCURRENT_CALLS {
                let Some(next) = waiting.next_if(|(_, resolved)| self.is_read_only(resolved)) else { break };
                batch.push(next);
            }
            self.run_together(batch, !only_reads).await?;
        }
        if cancel.is_cancelled() { Err(EarlyEnd(TurnEnd::Interrupted)) } else { self.check_repeats() }
    }

    async fn run_together(&mut self, batch: Vec<(&Call, Resolved)>, may_change: bool) -> Step<()> {
        let mut running = FuturesOrdered::new();
        for (call, resolved) in batch {
            running.push_back(self.start(call, resolved).await?.map(move |ran| (call, ran)));
        }
        while let Some((call, ran)) = self.serve_scripts_during(running.next()).await? {
            match ran {
                Ran::Tool(finished) => self.log_result(call, *finished, may_change).await?,
                Ran::ReadOutput(arguments) => self.read_output(call, arguments).await?,
            }
        }
        Ok(())
    }

    async fn log_result(&mut self, call: &Call, finished: Finished, may_change: bool) -> Step<()> {
        let (output, outcome) = self.report_end(call, finished);
        let owned = call.clone();
        let showing = self.on_blocking_pool(move |session| session.finish_call(&owned, output, outcome)).await?;
        self.report_showing(&showing);
        let state = self.session.state();
        if let (Some(result), Some(setup)) = (state.last_result(), state.setup()) {
            self.turn.repeats.observe(call, result, may_change, setup.tool_mode);
        }
        Ok(())
    }

    async fn read_output(&mut self, call: &Call, arguments: Value) -> Step<()> {
        let owned = call.clone();
        match self.on_blocking_pool(move |session| session.read_output(&owned, arguments)).await? {
            Ok(showing) => {
                self.events.emit(Event::CallEnded { id: call.id.clone(), failed: false });
                self.report_showing(&showing);
                Ok(())
            }
            Err(error) => {
                let output = self.log_start(call, Session::start_call).await?.id();
                self.log_result(call, Finished { output, outcome: Err(error), additions: Vec::new() }, false).await
            }
        }
    }

    async fn start(&mut self, call: &Call, resolved: Resolved) -> Step<BoxFuture<'static, Ran>> {
        self.note_unused_arguments(&resolved);
        if let Ok(ReadyCall { runner: Runner::ReadOutput, arguments, .. }) = &resolved {
            self.report_start(call, &resolved, None);
            return Ok(ready(Ran::ReadOutput(arguments.clone())).boxed());
        }
        let output = self.log_start(call, Session::start_call).await?;
        Ok(self.run(call, resolved, output, self.handle.cancel_token()).map(Box::new).map(Ran::Tool).boxed())
    }

    /// Tells a model that keeps making the same failing call, and stops it if it goes on.
    fn check_repeats(&mut self) -> Step<()> {
        match self.turn.repeats.finish_step() {
            Some((count @ STOPPED_AT.., name)) => Err(EarlyEnd(TurnEnd::Failed(format!(
                "the model repeated the same failing call to {name} {count} times, although it was told. \
                 Resume with a hint, or with another model."
            )))),
            Some((TOLD_AT, name)) => {
                self.events
                    .emit(Event::Notice(format!("The model keeps repeating a failing call to {name}. Telling it so.")));
                let text = format!(
                    "[You have repeated the same call to {name} {TOLD_AT} times, and it failed the same way each time. Read \
                     the error and do something else, or tell the user what blocks you. At {STOPPED_AT} the turn is stopped.]"
                );
                Ok(self.session.add_note(NoteKind::RepeatedFailure, text)?)
            }
            _ => Ok(()),
        }
    }
}
