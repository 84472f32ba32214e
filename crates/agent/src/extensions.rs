//! Calling an agent's extensions, one after another.

use std::sync::Arc;

use serde_json::Value;
use uncut_protocol::{Addition, CallContext, Extension, ExtensionContext, Moment, Outcome, Reaction, Tool, ToolError};

use crate::agent::Agent;
use crate::tools::{ReadyCall, Resolved, Runner, not_run};

/// The extensions and their context, in a form that a running call can take along.
pub(crate) struct Extensions(Option<(Vec<Arc<dyn Extension>>, ExtensionContext)>);

impl Agent {
    #[must_use]
    pub fn with_extension(mut self, extension: Arc<dyn Extension>) -> Self {
        self.extensions.push(extension);
        self
    }

    pub(crate) fn is_read_only(&self, resolved: &Resolved) -> bool {
        let Ok(ReadyCall { runner: Runner::Tool(_, tool), arguments, .. }) = resolved else { return true };
        tool.is_read_only(arguments)
            && !self.extensions.iter().any(|extension| extension.may_rewrite(&**tool, arguments))
    }

    pub(crate) fn active_extensions(&self) -> Extensions {
        let extension_context = || ExtensionContext {
            session_id: self.session.id().to_owned(),
            log: self.session.log_path(),
            cwd: self.session.cwd().to_owned(),
            model: self.session.state().setup().map(|setup| setup.origin.model.clone()).unwrap_or_default(),
            events: self.events.clone(),
        };
        Extensions((!self.extensions.is_empty()).then(|| (self.extensions.clone(), extension_context())))
    }
}

impl Extensions {
    pub async fn tell(&self, moment: &Moment<'_>) -> Reaction {
        let mut all = Reaction::default();
        let Some((extensions, extension_context)) = &self.0 else { return all };
        for extension in extensions {
            let Reaction { refusal, additions, whole_files, arguments, prompt } =
                extension.on(moment, extension_context).await;
            all.arguments = arguments.or(all.arguments);
            all.prompt = prompt.or(all.prompt);
            all.additions.extend(additions);
            all.whole_files.extend(whole_files);
            all.refusal = refusal;
            if all.refusal.is_some() {
                break;
            }
        }
        all
    }

    /// Calls a tool, and tells the extensions before and after.
    pub async fn call(
        &self,
        (name, tool): (&str, &dyn Tool),
        arguments: Value,
        context: &CallContext,
        additions: &mut Vec<Addition>,
    ) -> Result<Outcome, ToolError> {
        if self.0.is_none() {
            return tool.call(arguments, context).await;
        }
        let (call_id, arguments) = (context.call_id.as_str(), &arguments);
        let before =
            context.cancel.run_until_cancelled(self.tell(&Moment::BeforeCall { call_id, name, tool, arguments })).await;
        let before = before.ok_or_else(not_run)?;
        additions.extend(before.additions);
        if let Some(refusal) = before.refusal {
            return Err(ToolError(refusal));
        }

        let arguments = before.arguments.as_ref().unwrap_or(arguments);
        let outcome = tool.call(arguments.clone(), context).await?;
        let after =
            Moment::AfterCall { call_id, name, tool, arguments, output: context.output.path(), outcome: &outcome };
        additions.extend(context.cancel.run_until_cancelled(self.tell(&after)).await.unwrap_or_default().additions);
        Ok(outcome)
    }
}
