//! Shows the root's hooks what a sub-agent does: its start, its calls and its answer.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use uncut_protocol::{Extension, ExtensionContext, Moment, Reaction, Tool};

pub struct RootHooks {
    pub hooks: Arc<dyn Extension>,
    pub name: String,
    pub role: Option<String>,
}

#[async_trait]
impl Extension for RootHooks {
    async fn on(&self, moment: &Moment<'_>, context: &ExtensionContext) -> Reaction {
        let (name, role) = (&*self.name, self.role.as_deref());
        match *moment {
            Moment::BeforeCall { .. } | Moment::AfterCall { .. } | Moment::AfterBackground { .. } => {
                self.hooks.on(moment, context).await
            }
            Moment::TurnStarted => self.hooks.on(&Moment::SubAgentStarted { name, role }, context).await,
            Moment::Answer { text, sent_back } => {
                self.hooks.on(&Moment::SubAgentAnswer { name, role, text, sent_back }, context).await
            }
            _ => Reaction::default(),
        }
    }

    fn may_rewrite(&self, tool: &dyn Tool, arguments: &Value) -> bool {
        self.hooks.may_rewrite(tool, arguments)
    }
}
