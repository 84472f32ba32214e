//! The loop: ask the model, act on its reply, and go round again until there is no reason to.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use uncut_protocol::{Call, Content, Event, Input, Moment, Response, Stop, TurnEnd, Unread};
use uncut_session::{CompactionCause, NoteKind};

use crate::agent::{Agent, Turn};
use crate::messages::MessageWatch;
use crate::step::{EarlyEnd, Step};

/// Long enough for the first request to be on its way.
const WARM_UP_DELAY: Duration = Duration::from_millis(10);
const MAX_CUT_ANSWERS: u32 = 3;
const MAX_PAUSES: u32 = 25;

/// What follows a reply. All but the last are reasons to send another request.
enum Next {
    RunCalls(Vec<Call>),
    /// The provider paused in its own searches, and goes on when it gets its reply back.
    ResumeAfterPause,
    /// The provider cut the answer off.
    RepeatCutAnswer,
    /// The user said more while the model answered.
    AnswerNewInput,
    /// The model wrote a call or a change as text, and has been told that it did nothing.
    ActForReal,
    /// The answer lacks the required form, and has been sent back.
    CorrectAnswer,
    /// The model answered before a script ended, and has been shown what became of it.
    ReadLateOutput,
    /// The model answered from part of a document, and has been given the rest or a reminder.
    ReadUnread,
    /// An extension has given the model more to do.
    ContinueForExtension,
    /// The goal's check has failed, and the model has been shown that.
    WorkTowardsGoal,
    End(TurnEnd),
}

impl Agent {
    /// Works on `input` until the model answers or the turn fails. Needs a tokio runtime, of either flavour.
    pub async fn run_turn(&mut self, input: Input) -> TurnEnd {
        self.turn = Turn::default();
        self.events.emit(Event::TurnStarted);
        let (warm_up, timer) = (self.start_warm_up(), self.start_timer());
        let mut end = self.work(input).await.unwrap_or_else(|EarlyEnd(end)| end);
        warm_up.abort();
        if let Some(timer) = timer {
            if end == TurnEnd::Interrupted && timer.is_finished() {
                end = self.out_of_time();
            }
            timer.abort();
        }
        self.end_turn(end).await
    }

    /// Compacts the context between turns. Returns false if there was nothing to compact.
    pub async fn compact(&mut self) -> Result<bool, TurnEnd> {
        let compacted = self.compact_for(CompactionCause::Requested).await;
        self.handle.finish_turn();
        compacted.map_err(|EarlyEnd(end)| end)
    }

    async fn work(&mut self, input: Input) -> Step<TurnEnd> {
        if let Err(end) = self.start_turn().await {
            self.events.emit(Event::Unused(input));
            return Err(end);
        }
        let request = input.text.clone();
        if let Some(refusal) = self.add_input(input).await? {
            return Ok(TurnEnd::Failed(refusal));
        }
        if let Some(end) = self.run_attempts(&request).await? {
            return Ok(end);
        }
        // The last run was killed between an answer and the end of its check.
        if let Some(answer) = self.goal().and(self.session.state().last_answer()).map(str::to_owned)
            && !self.misses_goal(&answer).await?
        {
            self.events.emit(Event::Message(answer.clone()));
            return self.judge_reading(answer).await;
        }
        loop {
            self.prepare_request().await?;
            let response = self.ask().await?;
            match self.decide_next(response).await? {
                Next::RunCalls(calls) => self.dispatch(&calls).await?,
                Next::ResumeAfterPause => self.count_pause()?,
                Next::RepeatCutAnswer => self.ask_for_whole_answer()?,
                // What the model must see next is in the history already, or `prepare_request` adds it.
                Next::AnswerNewInput
                | Next::ActForReal
                | Next::CorrectAnswer
                | Next::ReadLateOutput
                | Next::ReadUnread
                | Next::ContinueForExtension
                | Next::WorkTowardsGoal => {}
                Next::End(end) => return Ok(end),
            }
        }
    }

    async fn start_turn(&mut self) -> Step<()> {
        self.on_blocking_pool(|session| session.start_turn()).await?;
        self.begin_goal().await?;
        self.announce_or_end(Moment::TurnStarted).await?;
        self.log_additions().await
    }

    async fn prepare_request(&mut self) -> Step<()> {
        self.add_ended_work().await?;
        self.add_waiting_inputs().await?;
        self.announce_or_end(Moment::BeforeRequest).await?;
        if !self.additions.is_empty() {
            self.log_additions().await?;
            self.active_extensions().tell(&Moment::Added).await;
        }
        self.turn.messages = MessageWatch::start(self.handle.clone(), self.extensions.clone());
        self.compact_if_due().await
    }

    async fn decide_next(&mut self, response: Response) -> Step<Next> {
        let stop = response.stop;
        let (answer, calls) = self.add_reply(response)?;
        match stop {
            _ if !calls.is_empty() => {
                self.turn.calls_as_text = 0;
                return Ok(Next::RunCalls(calls));
            }
            Stop::Paused => return Ok(Next::ResumeAfterPause),
            Stop::CutShort => return Ok(Next::RepeatCutAnswer),
            _ if self.handle.has_inputs() => return Ok(Next::AnswerNewInput),
            _ => {}
        }
        if self.correct_inaction(&answer)? {
            return Ok(Next::ActForReal);
        }
        if self.add_late_script_output().await? {
            return Ok(Next::ReadLateOutput);
        }
        if self.send_back_to_read().await? {
            return Ok(Next::ReadUnread);
        }
        self.announce_answer(&answer).await?;
        Ok(if !self.additions.is_empty() {
            Next::ContinueForExtension
        } else if self.handle.has_inputs() {
            Next::AnswerNewInput
        } else if self.send_back_invalid_answer(&answer)? {
            Next::CorrectAnswer
        } else if self.misses_goal(&answer).await? {
            Next::WorkTowardsGoal
        } else {
            Next::End(self.judge_reading(answer).await?)
        })
    }

    /// Logs a reply, and returns its last message and its calls.
    fn add_reply(&mut self, response: Response) -> Step<(String, Vec<Call>)> {
        let contents: Vec<_> = response.parts.iter().map(|part| part.content.clone()).collect();
        self.session.add_reply(response)?;
        self.shared_spending.record(self.session.id(), self.session.state().spent());
        self.report_cache_miss();
        self.events
            .emit(Event::Context { tokens: self.session.state().context_tokens(), window: self.session.window() });
        let (mut answer, mut calls) = (String::new(), Vec::new());
        for content in contents {
            match content {
                Content::Text(text) if !text.trim().is_empty() => {
                    self.events.emit(Event::Message(text.clone()));
                    answer = text;
                }
                Content::Reasoning(text) if !text.is_empty() => self.events.emit(Event::Reasoning(text)),
                Content::Call(call) => calls.push(call),
                Content::Search(search) => self.events.emit(Event::Searched(search)),
                _ => {}
            }
        }
        Ok((answer, calls))
    }

    fn count_pause(&mut self) -> Step<()> {
        self.turn.pauses += 1;
        if self.turn.pauses > MAX_PAUSES {
            return Err(EarlyEnd(TurnEnd::Failed("the provider keeps pausing its searches. Resume to go on.".into())));
        }
        Ok(())
    }

    fn ask_for_whole_answer(&mut self) -> Step<()> {
        self.turn.cut_answers += 1;
        if self.turn.cut_answers == MAX_CUT_ANSWERS {
            let message = "the provider keeps cutting the model's answer off. Ask for less at a time.";
            return Err(EarlyEnd(TurnEnd::Failed(message.into())));
        }
        self.events.emit(Event::Warning("the provider cut the model's answer off. Asking for it again.".into()));
        self.note_cut_short()
    }

    fn start_warm_up(&self) -> JoinHandle<()> {
        let (tools, checkpoints) = (self.tools.clone(), self.own_checkpoints());
        tokio::spawn(async move {
            tokio::time::sleep(WARM_UP_DELAY).await;
            tools.warm_up();
            if let Some(checkpoints) = checkpoints {
                checkpoints.warm_up();
            }
        })
    }

    async fn end_turn(&mut self, end: TurnEnd) -> TurnEnd {
        let turn_token = self.handle.cancel_token();
        let was_interrupted = turn_token.is_cancelled();
        // A script must not run on with nobody to log its calls.
        turn_token.cancel();
        self.turn.messages = MessageWatch::default();
        self.handle.finish_turn();
        // Closing the log is cut short by the interrupt that ended the turn, or by one that comes now.
        let interrupt = if was_interrupted { turn_token } else { self.handle.cancel_token() };

        self.active_extensions().tell(&Moment::TurnEnding).await;
        let (end, unread) = match self.close_log(end.clone(), &interrupt).await {
            Ok(unread) => (end, unread),
            Err(EarlyEnd(failure)) => (failure, Vec::new()),
        };
        self.active_extensions().tell(&Moment::TurnEnded(&end)).await;
        // An interrupt that came while this turn was closing must not end the next one.
        self.handle.finish_turn();
        self.events.emit(Event::TurnEnded { end: end.clone(), spent: self.spent(), unread });
        end
    }

    async fn close_log(&mut self, end: TurnEnd, interrupt: &CancellationToken) -> Step<Vec<Unread>> {
        self.finish_stopped_nested_calls().await?;
        self.log_workspace_changes().await?;
        if end.answer().is_some() {
            self.add_ended_commands().await?;
        }
        if end == TurnEnd::Interrupted {
            let note = "[The user interrupted this turn. Its work may be unfinished.]";
            self.session.add_note(NoteKind::Interrupted, note)?;
        }
        let unread_below = self.unread_below();
        Ok(self.session.lend(interrupt, |session| session.end_turn_with(end, unread_below)).await?)
    }
}
