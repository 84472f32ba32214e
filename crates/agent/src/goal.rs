//! Working until a goal's check passes. A round is the work up to an answer, and the check after it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use uncut_protocol::{CallContext, Event, Goal, Moment, ProcessState, TurnEnd, Work};
use uncut_session::{CompactionCause, Error, Keep, Section, Summary};

use crate::agent::{Agent, GoalRunner};
use crate::step::{EarlyEnd, Step};

const MAX_IDLE_ROUNDS: u32 = 3;

impl Agent {
    /// Without one, the session's goal rests.
    #[must_use]
    pub fn with_goal_runner(self, runner: Arc<dyn GoalRunner>) -> Self {
        Self { goal_runner: Some(runner), ..self }
    }

    /// Tells the model of the goal, or that there is none any more.
    pub(crate) async fn begin_goal(&mut self) -> Step<()> {
        let Some((goal, runner)) = self.goal() else {
            return Ok(self.session.set_context(Section::Goal, String::new())?);
        };
        self.session.set_context(Section::Goal, instructions(&goal))?;
        if goal.attempts <= 1 {
            runner.note_files(BTreeSet::new()).await;
        }
        Ok(())
    }

    /// Has sub-agents do the turn's work, if the goal asks for several attempts.
    pub(crate) async fn run_attempts(&mut self, request: &str) -> Step<Option<TurnEnd>> {
        let Some((goal, runner)) = self.goal().filter(|(goal, _)| goal.attempts > 1) else { return Ok(None) };
        self.log_additions().await?;
        let context = self.context_for_goal().await?;
        let end = runner.run_attempts(&goal, request, &context).await;
        if let Some(answer) = end.answer() {
            self.events.emit(Event::Message(answer.to_owned()));
            self.session.set_goal(None)?;
        }
        Ok(Some(end))
    }

    /// Returns true if the check failed, and the model has been shown that.
    pub(crate) async fn misses_goal(&mut self, answer: &str) -> Step<bool> {
        let Some((goal, runner)) = self.goal() else { return Ok(false) };
        let edited: BTreeSet<PathBuf> = self.turn.edited_files.clone();
        let has_changed = runner.has_changed_files(edited.clone()).await;
        self.turn.idle_rounds = if has_changed { 0 } else { self.turn.idle_rounds + 1 };
        self.turn.rounds += 1;

        let context = self.context_for_goal().await?;
        let checked = self.serve_scripts_during(runner.check(&goal, &context)).await?;
        drop(context);
        let process =
            checked.map_err(|error| EarlyEnd(TurnEnd::Failed(format!("the goal's check could not start: {error}"))))?;
        let (state, round) = (process.state, self.turn.rounds);
        if self.handle.cancel_token().is_cancelled() || state == ProcessState::Interrupted {
            return Err(EarlyEnd(TurnEnd::Interrupted));
        }
        let has_stalled = self.turn.idle_rounds >= MAX_IDLE_ROUNDS;
        if goal.is_fresh && !state.is_success() && !has_stalled {
            self.start_fresh_context(answer).await?;
        }
        let showing = self.on_blocking_pool(|session| session.add_check(process)).await?;
        self.report_showing(&showing);
        let result = if state.is_success() { "passed" } else { "failed" };
        self.events.emit(Event::Notice(format!("The check {result} after round {round}.")));
        if state.is_success() {
            self.session.set_goal(None)?;
            return Ok(false);
        }
        if has_stalled {
            return Err(EarlyEnd(TurnEnd::NotAccepted(format!(
                "`{}` still fails, and the model has changed no file in {MAX_IDLE_ROUNDS} rounds. Resume with a hint to \
                 go on. Its last answer: {}",
                goal.check,
                answer.trim()
            ))));
        }
        runner.note_files(edited).await;
        self.turn.had_invalid_answer = false;
        Ok(true)
    }

    /// The last answer is the hand-over, so this costs no request.
    async fn start_fresh_context(&mut self, answer: &str) -> Step<()> {
        self.announce_or_end(Moment::BeforeCompaction { requested: true }).await?;
        self.replace_history(CompactionCause::Requested, Summary::Written(answer.to_owned()), Keep::Usual).await?;
        self.announce_or_end(Moment::AfterCompaction { requested: true }).await?;
        self.log_additions().await
    }

    /// What is done in it counts as the turn's work.
    async fn context_for_goal(&mut self) -> Step<CallContext> {
        self.checkpoint_before_change().await?;
        let (cancel, mut work) = (self.handle.cancel_token(), Work::default());
        if let Some(checkpoints) = self.checkpoints.clone() {
            work = cancel.run_until_cancelled(checkpoints.begin_work()).await.ok_or(Error::Interrupted)?;
        }
        Ok(CallContext {
            call_id: String::new(),
            output: self.session.store().create(),
            events: self.events.clone(),
            cancel,
            message_waits: CancellationToken::new(),
            approver: self.approver(""),
            work,
        })
    }

    pub(crate) fn goal(&self) -> Option<(Goal, Arc<dyn GoalRunner>)> {
        self.session.state().goal().cloned().zip(self.goal_runner.clone())
    }
}

fn instructions(goal: &Goal) -> String {
    let hand_over = match goal.is_fresh {
        true => {
            " The next round then starts with a new context, and your answer is all that it knows of this one. So say in \
             it what you did, what you learned, what failed and what to try next."
        }
        false => "",
    };
    format!(
        "<goal>\nThe work is done when this check exits with 0:\n{}\nIt runs each time you answer. Make it pass by doing \
         the task, never by weakening it. If it fails, you get its output and go on.{hand_over}\n</goal>",
        goal.check
    )
}
