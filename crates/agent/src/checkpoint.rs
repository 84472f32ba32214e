//! Having a turn's changes recorded, and logging where they are.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use uncut_protocol::{Action, ApprovalRequest, Approver, CallKind, Checkpoints, Decision, Event, TurnChanges, Work};
use uncut_session::{Changes, Error};

use crate::agent::{Agent, TurnCheckpoint};
use crate::tools::Resolved;

impl Agent {
    #[must_use]
    pub fn with_checkpoints(self, checkpoints: Arc<dyn Checkpoints>) -> Self {
        Self { checkpoints: Some(checkpoints), owns_checkpoints: true, ..self }
    }

    /// For a sub-agent in another's folder. Its changes are part of that agent's turn.
    #[must_use]
    pub fn with_shared_checkpoints(self, checkpoints: Arc<dyn Checkpoints>) -> Self {
        Self { checkpoints: Some(checkpoints), owns_checkpoints: false, ..self }
    }

    pub(crate) fn own_checkpoints(&self) -> Option<Arc<dyn Checkpoints>> {
        self.checkpoints.clone().filter(|_| self.owns_checkpoints)
    }

    /// What records a call, if it can change files itself. A script's calls and a sub-agent's are recorded one by one.
    pub(crate) fn checkpoints_for(&self, resolved: &Resolved) -> Option<Arc<dyn Checkpoints>> {
        let ready = resolved.as_ref().ok().filter(|_| !self.is_read_only(resolved))?;
        match ready.runner.describe(&ready.arguments).kind {
            CallKind::Script | CallKind::ScriptWait | CallKind::Agent(_) | CallKind::Plan => None,
            _ => self.checkpoints.clone(),
        }
    }

    pub(crate) async fn checkpoint_before_change(&mut self) -> Result<(), Error> {
        let (Some(checkpoints), TurnCheckpoint::NotNeededYet) = (self.own_checkpoints(), self.turn.checkpoint) else {
            return Ok(());
        };
        match self.handle.cancel_token().run_until_cancelled(checkpoints.checkpoint()).await {
            Some(Ok(id)) => {
                self.turn.checkpoint = TurnCheckpoint::Taken;
                self.session.add_checkpoint(id)
            }
            Some(Err(error)) => self.log_unrecorded(&error),
            None => Ok(()),
        }
    }

    pub(crate) async fn log_workspace_changes(&mut self) -> Result<(), Error> {
        let Some(checkpoints) = self.own_checkpoints() else { return Ok(()) };
        match (checkpoints.end_turn().await, self.turn.checkpoint) {
            (Ok(None), _) | (_, TurnCheckpoint::Failed) => Ok(()),
            (Ok(Some(TurnChanges { before, after, files, others })), checkpoint) => {
                // A command that an earlier turn left running needs no call of this one.
                if checkpoint == TurnCheckpoint::NotNeededYet {
                    self.session.add_checkpoint(before.clone())?;
                }
                self.events.emit(Event::WorkspaceChanged(files.clone()));
                if !others.is_empty() {
                    self.events.emit(Event::OthersChanged(others.clone()));
                }
                self.session.add_changes(Changes { before, after, files, others, ..Changes::default() })
            }
            (Err(error), _) => self.log_unrecorded(&error),
        }
    }

    fn log_unrecorded(&mut self, error: &io::Error) -> Result<(), Error> {
        self.turn.checkpoint = TurnCheckpoint::Failed;
        if error.kind() != io::ErrorKind::Unsupported {
            self.events.emit(Event::Warning(format!("this turn cannot be undone, since it is not recorded: {error}")));
        }
        self.events.emit(Event::Unrecorded);
        self.session.add_unrecorded(error.to_string())
    }
}

/// What the user changes while thinking over a question is theirs.
pub(crate) struct PausingApprover {
    pub approver: Arc<dyn Approver>,
    pub work: Work,
}

#[async_trait]
impl Approver for PausingApprover {
    async fn ask(&self, request: ApprovalRequest) -> Decision {
        match request.action {
            // The command that wants it may go on changing files.
            Action::Host(_) => self.approver.ask(request).await,
            _ => self.work.paused(self.approver.ask(request)).await,
        }
    }
}
