//! Keeping one odd entry from costing a whole list or result, on either transport.

use rmcp::RoleClient;
use rmcp::model::{ContentBlock, Resource, ResourceTemplate, ServerJsonRpcMessage, ServerResult, Tool};
use rmcp::service::TxJsonRpcMessage;
use rmcp::transport::Transport;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uncut_protocol::{Event, Events};

pub(crate) struct Mending<T> {
    pub transport: T,
    pub server: String,
    pub events: Events,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Mending<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.transport.send(item)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let mut message = self.transport.receive().await?;
        // This is what the SDK makes of a result that fits none of its types.
        if let ServerJsonRpcMessage::Response(response) = &mut message
            && let ServerResult::CustomResult(odd) = &response.result
            && let Ok(mended) = serde_json::from_value(self.mend(odd.0.clone()))
        {
            response.result = mended;
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}

impl<T> Mending<T> {
    fn mend(&self, mut result: Value) -> Value {
        for block in entries(&mut result, "content").filter(|block| !is::<ContentBlock>(block)) {
            *block = json!({ "type": "text", "text": block.to_string() });
        }
        for tool in entries(&mut result, "tools").filter(|tool| !is::<Tool>(tool)) {
            let schema = tool.get("inputSchema").filter(|schema| schema.is_object());
            let schema = schema.cloned().unwrap_or_else(|| json!({ "type": "object" }));
            *tool = json!({ "name": tool["name"], "description": tool["description"].as_str(), "inputSchema": schema });
        }
        self.drop_unusable::<Tool>(&mut result, "tools");
        self.drop_unusable::<Resource>(&mut result, "resources");
        self.drop_unusable::<ResourceTemplate>(&mut result, "resourceTemplates");
        result
    }

    fn drop_unusable<Entry: DeserializeOwned>(&self, result: &mut Value, list: &str) {
        let Some(entries) = result.get_mut(list).and_then(Value::as_array_mut) else { return };
        let unusable: Vec<_> = entries.extract_if(.., |entry| !is::<Entry>(entry)).collect();
        if let Some(first) = unusable.first() {
            let (server, count, first) =
                (&self.server, unusable.len(), uncut_text::first_line(&first.to_string(), 200));
            let warning =
                format!("MCP server `{server}`: {count} of its `{list}` are malformed and left out, such as {first}");
            self.events.emit(Event::Warning(warning));
        }
    }
}

fn entries<'a>(result: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    result.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

fn is<T: DeserializeOwned>(value: &Value) -> bool {
    T::deserialize(value).is_ok()
}
