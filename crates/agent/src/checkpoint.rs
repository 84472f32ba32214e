//! A checkpoint before a turn's first change, and one after its last.

use std::sync::Arc;

use uncut_protocol::{Checkpoints, Event};
use uncut_session::{Changes, Error};

use crate::agent::{Agent, TurnCheckpoint};

impl Agent {
    #[must_use]
    pub fn with_checkpoints(self, checkpoints: Arc<dyn Checkpoints>) -> Self {
        Self { checkpoints: Some(checkpoints), ..self }
    }

    pub(crate) async fn checkpoint_before_change(&mut self) -> Result<(), Error> {
        let (Some(checkpoints), TurnCheckpoint::NotNeededYet) = (&self.checkpoints, &self.turn.checkpoint) else {
            return Ok(());
        };
        match self.handle.cancel_token().run_until_cancelled(checkpoints.take()).await {
            Some(Ok(id)) => {
                self.session.add_checkpoint(id.clone())?;
                self.turn.checkpoint = TurnCheckpoint::Taken(id);
            }
            Some(Err(error)) => {
                self.events
                    .emit(Event::Warning(format!("this turn cannot be undone, since no checkpoint was made: {error}")));
                self.turn.checkpoint = TurnCheckpoint::Failed;
            }
            None => {}
        }
        Ok(())
    }

    pub(crate) async fn log_workspace_changes(&mut self) -> Result<(), Error> {
        let (Some(checkpoints), TurnCheckpoint::Taken(before)) =
            (&self.checkpoints, std::mem::take(&mut self.turn.checkpoint))
        else {
            return Ok(());
        };
        let compare = async {
            let after = checkpoints.take().await?;
            let files = checkpoints.changes(&before, &after).await?;
            std::io::Result::Ok(Changes { before, after, files, undoes: None })
        };
        match compare.await {
            Ok(changes) => {
                self.events.emit(Event::WorkspaceChanged(changes.files.clone()));
                self.session.add_changes(changes)?;
            }
            Err(error) => self.events.emit(Event::Warning(format!("cannot record what this turn changed: {error}"))),
        }
        Ok(())
    }
}
