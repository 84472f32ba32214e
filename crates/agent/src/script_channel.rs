//! The channel through which a script asks the agent to run a call.

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Call, Dispatch, Returned, ScriptResult, ScriptTool, ToolError};

use crate::tools::{Finished, Resolved, Tools};

pub(crate) type AnswerSender = oneshot::Sender<Result<Returned, ToolError>>;

pub(crate) struct NestedRequest {
    pub call: Call,
    pub resolved: Resolved,
    pub cancel: CancellationToken,
    pub answer: AnswerSender,
}

/// The agent's end of the channel, and the calls from it that are running.
pub(crate) struct NestedCalls {
    pub requests: mpsc::UnboundedReceiver<NestedRequest>,
    pub running: JoinSet<(Call, Finished, AnswerSender)>,
}

impl NestedCalls {
    pub fn new(requests: mpsc::UnboundedReceiver<NestedRequest>) -> Self {
        Self { requests, running: JoinSet::new() }
    }
}

/// The script's end of the channel.
pub(crate) struct Dispatcher {
    pub tools: Tools,
    pub agent: mpsc::UnboundedSender<NestedRequest>,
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
        let ready = found.ok_or_else(|| ToolError("Not run: the script ended first.".into()))??;
        if ready.runner.script_result().is_none() {
            return Err(ToolError(format!("A script cannot call {name}. Call it directly.")));
        }
        let resolved = Ok(ready);
        let (answer, answered) = oneshot::channel();
        // If the agent is gone, the answer's sender is dropped with the message.
        let _ = self.agent.send(NestedRequest { call, resolved, cancel, answer });
        answered.await.unwrap_or_else(|_| Err(ToolError("The call ended with no result: outcome unknown.".into())))
    }
}
