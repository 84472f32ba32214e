//! Telling the extensions of each moment, and logging what they add.

use std::sync::Arc;

use serde_json::Value;
use uncut_protocol::{
    Addition, CallContext, Event, Extension, ExtensionContext, Moment, Outcome, Reaction, Tool, ToolError, TurnEnd,
};

use crate::Agent;
use crate::turn::{Ended, Step};

/// The extensions and their context, in a form that a running call can take along.
pub(crate) struct Extensions(Option<(Vec<Arc<dyn Extension>>, ExtensionContext)>);

impl Agent {
    #[must_use]
    pub fn with_extension(mut self, extension: Arc<dyn Extension>) -> Self {
        self.extensions.push(extension);
        self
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

    /// Keeps the additions for the next request, and returns any refusal. An interrupt counts only if it cuts an
    /// extension short.
    pub(crate) async fn announce(&mut self, moment: Moment<'_>) -> Step<Option<String>> {
        let (extensions, cancel) = (self.active_extensions(), self.handle.cancel_token());
        let told = async {
            tokio::select! {
                biased;
                reaction = extensions.tell(&moment) => Some(reaction),
                () = cancel.cancelled() => None,
            }
        };
        let is_about_input = matches!(moment, Moment::TurnStarted | Moment::Prompt(_));
        let Some(Reaction { refusal, additions, .. }) = self.serving(told).await? else {
            if is_about_input {
                self.events.emit(Event::Warning("the message was not kept, since hooks had not passed it yet".into()));
            }
            return Err(Ended(TurnEnd::Interrupted));
        };
        if !(is_about_input && refusal.is_some()) {
            self.additions.extend(additions);
        }
        Ok(refusal)
    }

    /// For moments at which a refusal ends the turn.
    pub(crate) async fn announce_or_end(&mut self, moment: Moment<'_>) -> Step<()> {
        self.announce(moment).await?.map_or(Ok(()), |refusal| Err(Ended(TurnEnd::Failed(refusal))))
    }

    /// Whether the model has more to do after its answer.
    pub(crate) async fn is_sent_back(&mut self, end: &TurnEnd) -> Step<bool> {
        let moment = Moment::Answer { text: end.answer().unwrap_or_default(), sent_back: self.turn.sent_back };
        let waiting = self.additions.len();
        if let Some(refusal) = self.announce(moment).await? {
            // Whoever resumes the session finds there what is left to do.
            self.log_additions()?;
            return Err(Ended(TurnEnd::NotAccepted(refusal)));
        }
        self.turn.sent_back += u32::from(self.additions.len() > waiting);
        Ok(!self.additions.is_empty() || self.handle.has_inputs())
    }

    /// Must not come between a call and its result.
    pub(crate) fn log_additions(&mut self) -> Result<(), uncut_session::Error> {
        for addition in std::mem::take(&mut self.additions) {
            let showing = self.session.add_addition(addition)?;
            if let Some(document) = &showing.document {
                self.events.emit(Event::Delivered { output: showing.output, name: document.name.clone() });
            }
            self.report_showing(&showing);
        }
        Ok(())
    }
}

impl Extensions {
    pub async fn tell(&self, moment: &Moment<'_>) -> Reaction {
        let mut all = Reaction::default();
        let Some((extensions, extension_context)) = &self.0 else { return all };
        for extension in extensions {
            let Reaction { refusal, additions, arguments } = extension.on(moment, extension_context).await;
            all.arguments = arguments.or(all.arguments);
            all.additions.extend(additions);
            all.refusal = refusal;
            if all.refusal.is_some() {
                break;
            }
        }
        all
    }

    /// Calls a tool between its two moments.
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
        let before = before.ok_or_else(|| ToolError("Not run: the turn was interrupted first.".into()))?;
        additions.extend(before.additions);
        before.refusal.map_or(Ok(()), |refusal| Err(ToolError(refusal)))?;

        let arguments = before.arguments.as_ref().unwrap_or(arguments);
        let outcome = tool.call(arguments.clone(), context).await?;
        let after =
            Moment::AfterCall { call_id, name, tool, arguments, output: context.output.path(), outcome: &outcome };
        additions.extend(context.cancel.run_until_cancelled(self.tell(&after)).await.unwrap_or_default().additions);
        Ok(outcome)
    }
}
