//! Calling a server's tool.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};
use tokio::time::timeout;
use uncut_protocol::{
    Action, ApprovalRequest, CallContext, CallKind, CallSummary, Event, HookCall, Outcome, ScriptResult, Tool,
    ToolError, ToolSpec,
};
use uncut_tools::{ApprovalPolicy, Approved};

use crate::connection::Connection;
use crate::definition::Definition;
use crate::failure::Failure;
use crate::lock::lock;
use crate::server::Server;
use crate::{ApprovalMode, content};

pub(crate) struct ServerTool {
    pub server: Arc<Server>,
    pub definition: Arc<Definition>,
    pub always_allowed: Arc<Mutex<HashSet<String>>>,
}

#[async_trait]
impl Tool for ServerTool {
    fn spec(&self) -> ToolSpec {
        self.definition.spec.clone()
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let verb = format!("{}: {}", self.server.name, self.definition.own_name);
        CallSummary::new(CallKind::Server, &verb, &arguments.to_string())
    }

    fn to_hook(&self, arguments: &Value) -> HookCall {
        HookCall { structured_response: true, ..HookCall::new(&self.definition.spec.name, &[], arguments.clone()) }
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Server)
    }

    fn is_read_only(&self, _: &Value) -> bool {
        self.definition.read_only
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let (server, tool) = (&self.server, &self.definition.own_name);
        let call = async {
            self.get_approval(&arguments, context).await?;
            let mut request = CallToolRequestParams::new(tool.clone());
            request.arguments = arguments.as_object().cloned();
            let called = ask(server, context, |connection| async move { Ok(connection.0.call_tool(request).await?) });
            let result = called.await.map_err(|ToolError(cause)| ToolError(cause + self.caution()))?;
            let mut raw = json!({ "content": result.content });
            if let Some(content) = result.structured_content {
                raw["structuredContent"] = content;
            }
            if let Some(is_error) = result.is_error {
                raw["isError"] = is_error.into();
            }
            Ok(raw)
        };
        let raw = reported(&server.name, tool, &arguments, context, call).await?;
        content::present(format!("the result of {}", self.definition.spec.name), raw, context).await
    }
}

impl ServerTool {
    fn caution(&self) -> &'static str {
        if self.definition.read_only {
            ""
        } else {
            "\nIt may have done some of its work, so check before you repeat it."
        }
    }

    fn question(&self) -> Option<&'static str> {
        let server_context = &self.server.shared.server_context;
        let anything_goes = !server_context.sandboxed && server_context.approvals.policy != ApprovalPolicy::Untrusted;
        let settings = &self.server.settings;
        let own = settings.tools.get(&self.definition.own_name).and_then(|tool| tool.approval_mode);
        match own.unwrap_or(settings.default_tools_approval_mode) {
            _ if lock(&self.always_allowed).contains(&self.definition.spec.name) => None,
            ApprovalMode::Prompt => Some("its approval mode is `prompt`"),
            ApprovalMode::Approve => None,
            ApprovalMode::Auto if anything_goes => None,
            ApprovalMode::Auto | ApprovalMode::Writes => {
                (!self.definition.read_only).then_some("the tool is not declared read-only, and no sandbox holds it")
            }
        }
    }

    async fn get_approval(&self, arguments: &Value, context: &CallContext) -> Result<(), ToolError> {
        let Some(reason) = self.question() else { return Ok(()) };
        let (server, tool) = (self.server.name.clone(), self.definition.own_name.clone());
        let request = ApprovalRequest {
            prefix: Some(vec![server.clone(), tool.clone()]),
            action: Action::ServerCall { server, tool, arguments: arguments.clone() },
            reason: reason.into(),
        };
        match self.server.shared.server_context.approvals.ask(context, request).await {
            Ok(Approved::Once | Approved::Session) => {}
            Ok(Approved::Always) => drop(lock(&self.always_allowed).insert(self.definition.spec.name.clone())),
            Err(refusal) => {
                return Err(ToolError(format!(
                    "Not run. {refusal} Do not seek the same effect another way. The user can allow it by setting \
                     mcp_servers.{}.tools.{}.approval_mode, or the server's default_tools_approval_mode, to \"approve\".",
                    self.server.name, self.definition.own_name
                )));
            }
        }
        Ok(())
    }
}

/// Makes a request under the server's time limit. Dropping a request tells the server to stop work on it.
pub(crate) async fn ask<T, Answer: Future<Output = Result<T, Failure>>>(
    server: &Server,
    context: &CallContext,
    request: impl FnOnce(Arc<Connection>) -> Answer,
) -> Result<T, ToolError> {
    let (name, limit) = (&server.name, server.settings.tool_timeout());
    let answer = async {
        let late = || format!("no answer came within {} s (`tool_timeout_sec`)", limit.as_secs_f64());
        let _asked_here = server.askers.during_call(context.approver.clone());
        let mut request = std::pin::pin!(request(server.connection().await?));
        let answer = loop {
            let mark = server.askers.mark();
            match timeout(limit, &mut request).await {
                Ok(answer) => break answer,
                // The time that the user takes is not the server's.
                Err(_) if server.askers.asked_since(mark) => {}
                Err(_) => break Err(late().into()),
            }
        };
        answer.map_err(|failure| ToolError(format!("MCP server `{name}` failed: {}", server.explain(failure))))
    };
    context.cancel.run_until_cancelled(answer).await.unwrap_or_else(|| Err(interrupted()))
}

pub(crate) fn interrupted() -> ToolError {
    ToolError("The call was interrupted.".into())
}

/// Tells the front end of a call and its end. `call` gives `{content, structuredContent, isError}`.
pub(crate) async fn reported(
    server: &str,
    tool: &str,
    arguments: &Value,
    context: &CallContext,
    call: impl Future<Output = Result<Value, ToolError>>,
) -> Result<Value, ToolError> {
    let (output, server, tool) = (context.output.id(), server.to_owned(), tool.to_owned());
    context.events.emit(Event::ServerCallStarted { output, server, tool, arguments: arguments.clone() });
    let answer = call.await;
    let result = answer.as_ref().cloned().map_err(|ToolError(error)| error.clone());
    context.events.emit(Event::ServerCallEnded { output, result });
    answer
}
