//! Calls that a script makes. They are served whenever the loop waits, since a script can outlast the call that began it.

use std::pin::pin;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Call, Dispatch, Returned, ScriptResult, ScriptTool, ToolError};

use crate::Agent;
use crate::dispatch::{Finished, Resolved, is_read_only};
use crate::toolbox::Tools;
use crate::turn::Step;

/// More wait their turn.
const MAX_RUNNING: usize = 32;

type Answer = oneshot::Sender<Result<Returned, ToolError>>;

pub(crate) struct Asked {
    call: Call,
    resolved: Resolved,
    cancel: CancellationToken,
    answer: Answer,
}

pub(crate) struct Nested {
    asked: mpsc::UnboundedReceiver<Asked>,
    running: JoinSet<(Call, Finished, Answer)>,
}

impl Nested {
    pub fn new(asked: mpsc::UnboundedReceiver<Asked>) -> Self {
        Self { asked, running: JoinSet::new() }
    }
}

pub(crate) struct Dispatcher {
    pub tools: Tools,
    pub agent: mpsc::UnboundedSender<Asked>,
}

#[async_trait]
impl Dispatch for Dispatcher {
    fn script_result(&self, name: &str) -> Option<ScriptResult> {
        self.tools.script_result(name)
    }

    async fn deferred_tools(&self) -> Vec<ScriptTool> {
        self.tools.deferred().await
    }

    async fn call(&self, name: &str, arguments: Value, cancel: CancellationToken) -> Result<Returned, ToolError> {
        let input = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        let call = Call { id: String::new(), name: name.to_owned(), input, freeform: arguments.is_string() };
        let found = cancel.run_until_cancelled(self.tools.resolve(&call, &[])).await;
        let (runner, arguments) = found.ok_or_else(|| ToolError("Not run: the script ended first.".into()))??;
        if runner.script_result().is_none() {
            return Err(ToolError(format!("A script cannot call {name}. Call it directly.")));
        }
        let resolved = Ok((runner, arguments));
        let (answer, answered) = oneshot::channel();
        // If the agent is gone, the answer's sender is dropped with the message.
        let _ = self.agent.send(Asked { call, resolved, cancel, answer });
        answered.await.unwrap_or_else(|_| Err(ToolError("The call ended with no result: outcome unknown.".into())))
    }
}

impl Agent {
    /// Waits for `future`, and serves the scripts meanwhile.
    pub(crate) async fn serving<T>(&mut self, future: impl Future<Output = T>) -> Step<T> {
        let mut future = pin!(future);
        loop {
            let Nested { asked, running } = &mut self.nested;
            let has_room = running.len() < MAX_RUNNING;
            tokio::select! {
                biased;
                Some(Ok(ended)) = running.join_next() => self.finish_nested(ended)?,
                value = &mut future => return Ok(value),
                Some(asked) = asked.recv(), if has_room => self.start_nested(asked).await?,
            }
        }
    }

    /// Logs the calls that the turn's end has just stopped.
    pub(crate) async fn wind_up_nested(&mut self) -> Result<(), uncut_session::Error> {
        // Those that never began are dropped, which answers them.
        while self.nested.asked.try_recv().is_ok() {}
        while let Some(joined) = self.nested.running.join_next().await {
            joined.into_iter().try_for_each(|ended| self.finish_nested(ended))?;
        }
        Ok(())
    }

    async fn start_nested(&mut self, Asked { mut call, resolved, cancel, answer }: Asked) -> Step<()> {
        if cancel.is_cancelled() {
            return Ok(());
        }
        if !is_read_only(&resolved) {
            self.before_change().await?;
        }
        let output = self.session.start_nested_call(&call)?;
        call.id = format!("nested_{}", output.id());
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

    fn finish_nested(
        &mut self,
        (call, finished, answer): (Call, Finished, Answer),
    ) -> Result<(), uncut_session::Error> {
        let (output, outcome) = self.take_in(&call, finished);
        // A script that has ended wants no answer.
        let _ = answer.send(self.session.finish_nested_call(&call, output, outcome)?);
        Ok(())
    }
}
