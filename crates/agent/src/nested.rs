//! Calls that a script makes. They are served whenever the loop waits, since a script can outlast the call that began it.

use std::pin::pin;

use uncut_protocol::{Call, CallKind};
use uncut_session::Session;

use crate::agent::Agent;
use crate::script_channel::{AnswerSender, NestedCalls, NestedRequest};
use crate::step::Step;
use crate::tools::Finished;

/// More wait their turn.
const MAX_RUNNING: usize = 32;

impl Agent {
    /// Waits for `future`, and serves the scripts meanwhile.
    pub(crate) async fn serve_scripts_during<T>(&mut self, future: impl Future<Output = T>) -> Step<T> {
        let mut future = pin!(future);
        loop {
            let NestedCalls { requests, running } = &mut self.nested;
            let has_room = running.len() < MAX_RUNNING;
            tokio::select! {
                biased;
                Some(Ok(ended)) = running.join_next() => self.finish_nested(ended).await?,
                value = &mut future => return Ok(value),
                Some(request) = requests.recv(), if has_room => self.start_nested(request).await?,
            }
        }
    }

    /// Logs the calls that the turn's end has just stopped.
    pub(crate) async fn finish_stopped_nested_calls(&mut self) -> Step<()> {
        // Those that never began are dropped, which answers them.
        while self.nested.requests.try_recv().is_ok() {}
        while let Some(joined) = self.nested.running.join_next().await {
            if let Ok(ended) = joined {
                self.finish_nested(ended).await?;
            }
        }
        Ok(())
    }

    async fn start_nested(&mut self, NestedRequest { mut call, resolved, cancel, answer }: NestedRequest) -> Step<()> {
        if cancel.is_cancelled() {
            return Ok(());
        }
        if !self.is_read_only(&resolved) {
            self.checkpoint_before_change().await?;
        }
        let output = self.log_start(&call, Session::start_nested_call).await?;
        call.id = format!("nested_{}", output.id());
        let command = match resolved.as_ref().map(|ready| ready.runner.describe(&ready.arguments).kind) {
            Ok(CallKind::Command) => Some(output.id()),
            Ok(CallKind::CommandWait(command) | CallKind::CommandInput(command)) => command,
            _ => None,
        };
        if let Some(command) = command {
            self.turn.used_by_scripts.insert(command, cancel.clone());
        }
        self.note_unused_arguments(&resolved);
        let stop = self.handle.cancel_token().child_token();
        let mut run = self.run(&call, resolved, output, stop.clone());
        self.nested.running.spawn(async move {
            let finished = match cancel.run_until_cancelled(&mut run).await {
                Some(finished) => finished,
                None => {
                    stop.cancel();
                    run.await
                }
            };
            (call, finished, answer)
        });
        Ok(())
    }

    async fn finish_nested(&mut self, (call, finished, answer): (Call, Finished, AnswerSender)) -> Step<()> {
        let (output, outcome) = self.report_end(&call, finished);
        let returned = self.on_blocking_pool(move |session| session.finish_nested_call(&call, output, outcome)).await?;
        // A script that has ended wants no answer.
        let _ = answer.send(returned);
        Ok(())
    }
}
