//! The tools that list and read servers' resources.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use rmcp::model::ReadResourceRequestParams;
use serde::Deserialize;
use serde_json::{Value, json};
use uncut_protocol::{
    CallContext, CallKind, CallSummary, Outcome, ScriptResult, Tool, ToolError, ToolSpec, parse_arguments,
    text_argument,
};

use crate::connection::{Connection, all_pages};
use crate::content::present;
use crate::failure::Failure;
use crate::server::Server;
use crate::tool::{ask, interrupted, reported};
use crate::{Servers, State};

pub(crate) struct ListResources {
    pub servers: Arc<Servers>,
    pub templates: bool,
}

#[derive(Deserialize)]
struct ListArguments {
    server: Option<String>,
}

#[async_trait]
impl Tool for ListResources {
    fn spec(&self) -> ToolSpec {
        let (name, description) = match self.templates {
            true => ("list_mcp_resource_templates", "Lists the URI templates of one MCP server, or of all."),
            false => ("list_mcp_resources", "Lists the resources of one MCP server, or of all."),
        };
        let parameters = json!({ "type": "object", "properties": { "server": { "type": "string" } } });
        ToolSpec { name: name.into(), description: description.into(), parameters, freeform: None }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        let verb = if self.templates { "List the resource templates" } else { "List the resources" };
        CallSummary::new(CallKind::Server, verb, text_argument(arguments, &["server"]))
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Server)
    }

    fn is_read_only(&self, _: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let ListArguments { server } = parse_arguments(arguments.clone())?;
        let server = server.filter(|server| !server.is_empty());
        let list = async {
            let entries = match &server {
                Some(name) => self.entries(&*self.servers.named(name)?, context).await?,
                None => self.entries_of_all(context).await?,
            };
            let lines: Vec<_> = entries.iter().map(Value::to_string).collect();
            let text = if lines.is_empty() { "There are none.".into() } else { lines.join("\n") };
            Ok(json!({ "content": [{ "type": "text", "text": text }] }))
        };
        let raw = reported(server.as_deref().unwrap_or_default(), &self.spec().name, &arguments, context, list).await?;
        present("the list of MCP resources".into(), raw, context).await
    }
}

impl ListResources {
    async fn entries_of_all(&self, context: &CallContext) -> Result<Vec<Value>, ToolError> {
        let servers =
            context.cancel.run_until_cancelled(self.servers.settled_after_retry()).await.ok_or_else(interrupted)?;
        let entries = |server: Arc<Server>| async move {
            let listed = match server.view().state {
                State::Ready => self.entries(&server, context).await,
                State::Starting => Err(ToolError("it is still starting".into())),
                State::Failed(cause) => Err(ToolError(cause)),
            };
            listed.unwrap_or_else(|ToolError(error)| vec![json!({ "server": server.name, "error": error })])
        };
        Ok(join_all(servers.into_iter().map(entries)).await.concat())
    }

    async fn entries(&self, server: &Server, context: &CallContext) -> Result<Vec<Value>, ToolError> {
        let mut entries = ask(server, context, |connection| async move { self.list(&connection).await }).await?;
        for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
            entry.shift_insert(0, "server".into(), server.name.clone().into());
            entry.shift_remove("icons");
        }
        Ok(entries)
    }

    async fn list(&self, connection: &Connection) -> Result<Vec<Value>, Failure> {
        if connection.capabilities().resources.is_none() {
            return Ok(Vec::new());
        }
        all_pages(|page| async {
            Ok(if self.templates {
                let page = connection.0.list_resource_templates(page).await?;
                (page.resource_templates.iter().map(|entry| json!(entry)).collect(), page.next_cursor)
            } else {
                let page = connection.0.list_resources(page).await?;
                (page.resources.iter().map(|entry| json!(entry)).collect(), page.next_cursor)
            })
        })
        .await
    }
}

pub(crate) struct ReadResource(pub Arc<Servers>);

#[derive(Deserialize)]
struct ReadArguments {
    server: String,
    uri: String,
}

#[async_trait]
impl Tool for ReadResource {
    fn spec(&self) -> ToolSpec {
        let properties = json!({ "server": { "type": "string" }, "uri": { "type": "string" } });
        ToolSpec {
            name: "read_mcp_resource".into(),
            description: "Reads a resource of an MCP server.".into(),
            parameters: json!({ "type": "object", "properties": properties, "required": ["server", "uri"] }),
            freeform: None,
        }
    }

    fn describe(&self, arguments: &Value) -> CallSummary {
        CallSummary::new(CallKind::Resource, "Read", text_argument(arguments, &["uri"]))
    }

    fn script_result(&self) -> Option<ScriptResult> {
        Some(ScriptResult::Server)
    }

    fn is_read_only(&self, _: &Value) -> bool {
        true
    }

    async fn call(&self, arguments: Value, context: &CallContext) -> Result<Outcome, ToolError> {
        let ReadArguments { server, uri } = parse_arguments(arguments.clone())?;
        let (server, request) = (self.0.named(&server)?, ReadResourceRequestParams::new(uri.clone()));
        let read = ask(&server, context, |connection| async move {
            let contents = connection.0.read_resource(request).await?.contents;
            let blocks: Vec<_> = contents.iter().map(|part| json!({ "type": "resource", "resource": part })).collect();
            Ok(json!({ "content": blocks }))
        });
        present(uri, reported(&server.name, &self.spec().name, &arguments, context, read).await?, context).await
    }
}
