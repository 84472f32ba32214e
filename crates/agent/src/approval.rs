//! Approvals, as an event to the front end and a command back.

use std::sync::Arc;

use async_trait::async_trait;
use uncut_protocol::{ApprovalRequest, Approver, Decision, Event, Events, StandIn};

use crate::Handle;
use crate::agent::Agent;

impl Agent {
    /// Sends this agent's questions to another's front end.
    #[must_use]
    pub fn with_approver(self, approver: Arc<dyn Approver>) -> Self {
        Self { approver: Some(approver), ..self }
    }

    #[must_use]
    pub fn with_stand_in(self, stand_in: Arc<dyn StandIn>) -> Self {
        Self { stand_in: Some(stand_in), ..self }
    }

    pub fn approver(&self, call_id: &str) -> Arc<dyn Approver> {
        let (attended, delegate) = (self.settings.attended, self.approver.clone());
        Arc::new(FrontEndApprover {
            attended,
            call_id: call_id.to_owned(),
            delegate,
            stand_in: self.stand_in.clone(),
            handle: self.handle(),
            events: self.events.clone(),
        })
    }
}

struct FrontEndApprover {
    attended: bool,
    call_id: String,
    delegate: Option<Arc<dyn Approver>>,
    stand_in: Option<Arc<dyn StandIn>>,
    handle: Handle,
    events: Events,
}

#[async_trait]
impl Approver for FrontEndApprover {
    async fn ask(&self, request: ApprovalRequest) -> Decision {
        if let Some(delegate) = &self.delegate {
            let decision = self.handle.cancel_token().run_until_cancelled(delegate.ask(request)).await;
            return decision.unwrap_or_else(|| Decision::Refused("the turn was interrupted".into()));
        }
        if let Some(stand_in) = &self.stand_in
            && let Some(Some(decision)) =
                self.handle.cancel_token().run_until_cancelled(stand_in.answer(&request)).await
        {
            return decision;
        }
        if !self.attended {
            return Decision::Refused("this run is unattended, so nobody can approve it".into());
        }
        let (id, answer) = self.handle.expect_decision();
        self.events.emit(Event::ApprovalNeeded { id, call_id: self.call_id.clone(), request });
        let _question = OpenQuestion { id, events: &self.events };
        match self.handle.cancel_token().run_until_cancelled(answer).await {
            Some(Ok(decision)) => decision,
            _ => Decision::Refused("the turn was interrupted".into()),
        }
    }
}

/// Takes a question back however it ends, since a script or a sub-agent that stops drops its call.
struct OpenQuestion<'a> {
    id: u64,
    events: &'a Events,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.events.emit(Event::ApprovalEnded(self.id));
    }
}
