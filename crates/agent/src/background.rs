//! Telling the model what became of the commands and scripts that its calls left running.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use uncut_protocol::{Event, Moment, OutputId, ProcessState, Tool};
use uncut_session::{Error, NoteKind};

use crate::agent::Agent;
use crate::step::Step;

/// How long an answer waits for the scripts that still run.
const SCRIPT_WAIT: Duration = Duration::from_secs(10);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

impl Agent {
    /// Adds each end that the model has not heard of, with the output that it has not seen.
    pub(crate) async fn add_ended_work(&mut self) -> Step<()> {
        let state = self.session.state();
        let running = [state.running_scripts(), state.running_commands()].concat();
        self.add_ends(running).await
    }

    /// The same as a turn closes, so that the next turn has the true end of a command even if uncut exits first.
    pub(crate) async fn add_ended_commands(&mut self) -> Step<()> {
        self.add_ends(self.session.state().running_commands()).await
    }

    /// The end of a turn stops its scripts, so an answer waits a little for them. Returns true if the model has been
    /// given more to read: what a script printed, how it failed, or, once, that it still runs.
    pub(crate) async fn add_late_script_output(&mut self) -> Step<bool> {
        let scripts = self.session.state().running_scripts();
        let tools: Vec<_> = scripts.into_iter().filter_map(|id| Some((id, self.tools.owner_of(id)?))).collect();
        if tools.is_empty() {
            return Ok(false);
        }
        let mut awaited = tools.clone();
        awaited.retain(|(id, _)| !self.turn.scripts_past_answer.contains(id));
        let all_end = async {
            while !awaited.iter().all(|(id, tool)| tool.has_ended(*id) == Some(true)) {
                sleep(CHECK_INTERVAL).await;
            }
        };
        let (cancel, message_waits) = (self.handle.cancel_token(), self.turn.messages.token());
        let wait = message_waits.run_until_cancelled(timeout(SCRIPT_WAIT, all_end));
        self.serve_scripts_during(cancel.run_until_cancelled(wait)).await?.ok_or(Error::Interrupted)?;

        let mut has_more = false;
        for (id, tool) in tools {
            if tool.has_ended(id) == Some(true) || self.turn.scripts_past_answer.insert(id) {
                has_more |= self.add_outcome(id, &tool).await?;
            }
        }
        if has_more {
            self.events.emit(Event::Notice("The model answered before it saw the end of a script. Showing it.".into()));
            let text =
                "[You answered before you saw this. Act on it if it matters, and then give your full answer again.]";
            self.session.add_note(NoteKind::AnsweredBeforeScript, text)?;
        }
        Ok(has_more)
    }

    async fn add_ends(&mut self, running: Vec<OutputId>) -> Step<()> {
        self.turn.used_by_scripts.retain(|_, script| !script.is_cancelled());
        for id in running {
            if let Some(tool) = self.tools.owner_of(id)
                && tool.has_ended(id) == Some(true)
                && !self.turn.used_by_scripts.contains_key(&id)
            {
                self.add_outcome(id, &tool).await?;
            }
        }
        Ok(())
    }

    /// Returns false if all that it says is that the work ended well.
    async fn add_outcome(&mut self, id: OutputId, tool: &Arc<dyn Tool>) -> Step<bool> {
        let Some(outcome) = tool.take_outcome(id) else { return Ok(false) };
        let (extensions, cancel) = (self.active_extensions(), self.handle.cancel_token());
        let ended = Moment::AfterBackground { outcome: &outcome };
        let reaction = cancel.run_until_cancelled(extensions.tell(&ended)).await.unwrap_or_default();
        self.additions.extend(reaction.additions);

        let ended_well = outcome.notes.is_empty()
            && outcome.process.as_ref().is_some_and(|process| {
                process.state == ProcessState::Exited(0) && process.pipes.iter().all(|pipe| pipe.failed.is_empty())
            });
        let Some(showing) = self.on_blocking_pool(|session| session.add_background_outcome(outcome)).await? else {
            return Ok(false);
        };
        self.report_showing(&showing);
        Ok(!ended_well || !showing.new.is_empty())
    }
}
