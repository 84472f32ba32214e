//! Turns and compactions.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, anyhow, ensure};
use uncut_protocol::front_end::Update;
use uncut_protocol::{Command, Goal, Input, TurnEnd};
use uncut_session::Section;

use super::queue::on_interrupt;
use super::settings::Settings;
use super::state::{Driver, NOT_OPEN};
use crate::options::Opening;
use crate::{prompt, sessions};

const MAX_NAME_CHARS: usize = 200;

impl Driver {
    pub async fn turn(&mut self, input: Input) -> anyhow::Result<TurnEnd> {
        if let Err(error) = self.prepare_turn().await {
            self.updates.send(Update::Returned(input));
            return Err(error);
        }
        self.begin_work();
        let end = self.run_agent(input).await;
        self.end_work();
        end
    }

    pub async fn set_goal(&mut self, goal: Option<Goal>) -> anyhow::Result<()> {
        ensure!(goal.as_ref().is_none_or(|goal| !goal.check.trim().is_empty()), "a goal needs a command as its check");
        self.ensure_stored().await?;
        let notice = match &goal {
            Some(goal) => format!("From your next message on, work goes on until this passes: {}", goal.check),
            None => "There is no goal any more.".into(),
        };
        self.current()?.session_mut().set_goal(goal)?;
        if self.options.attended {
            self.updates.notice(notice);
        }
        self.send_status();
        Ok(())
    }

    pub async fn carry_out_plan(&mut self, is_fresh: bool) -> anyhow::Result<()> {
        self.ensure_open().await?;
        let plan = self.current()?.session().state().last_answer().context("there is no plan to carry out")?.to_owned();
        self.change(Settings { planning: false, ..self.settings.clone() }, None).await?;
        let mut request = "Carry out the plan.".to_owned();
        if is_fresh {
            self.switch_to(Opening::New).await?;
            request = format!("Carry out this plan, which was made in an earlier session.\n\n{plan}");
        }
        self.updates.send(Update::Said(request.clone()));
        self.turn(request.as_str().into()).await.map(drop)
    }

    pub async fn rename(&mut self, name: &str) -> anyhow::Result<()> {
        let name = uncut_text::first_line(name.trim(), MAX_NAME_CHARS);
        ensure!(!name.is_empty(), "give the session a name");
        self.ensure_stored().await?;
        self.updates.notice(format!("The session is now called {name}."));
        self.current()?.about.name = Some(name);
        self.save_about();
        self.send_status();
        Ok(())
    }

    /// Stores the session, and appends the project's instructions if they have changed.
    async fn prepare_turn(&mut self) -> anyhow::Result<()> {
        self.ensure_stored().await?;
        let (config, choice) = (self.settings.config.clone(), self.current()?.choice.clone());
        self.with_session(move |session| {
            Ok(session.set_context(Section::ProjectInstructions, prompt::project_instructions(&config, &choice)?)?)
        })
        .await
    }

    /// Runs the agent's loop, and passes it the commands that arrive meanwhile.
    pub async fn run_agent(&mut self, input: Input) -> anyhow::Result<TurnEnd> {
        let (updates, view, is_root) = (self.updates.clone(), self.view(), self.sub_agent.is_none());
        let agent = &mut self.open.as_mut().context(NOT_OPEN)?.launched.agent;
        let handle = agent.handle();
        let turn = async {
            tokio::select! {
                biased;
                end = agent.run_turn(input) => end,
                never = sessions::compress_old(&view.settings.config), if is_root => match never {},
            }
        };
        let was_interrupted = AtomicBool::new(false);
        let control = |command| {
            if matches!(command, Command::Interrupt) {
                was_interrupted.store(true, Ordering::Relaxed);
            }
            if matches!(command, Command::TakeBack) {
                for input in handle.take_inputs() {
                    updates.send(Update::Returned(input));
                }
            }
            handle.send(command);
            None
        };
        let end = self.queue.attend(turn, Some(&view), control).await;
        let goes_on = end.answer().is_some() && !was_interrupted.into_inner();
        self.queue.take_back_late_input(handle.take_inputs(), goes_on);
        Ok(end)
    }

    /// The inner error says what stopped the compaction.
    pub async fn compact(&mut self) -> anyhow::Result<Result<(), TurnEnd>> {
        self.ensure_open().await?;
        self.begin_work();
        let outcome = self.run_compaction().await;
        self.end_work();
        outcome
    }

    /// For a client that sent an order, and so learns of a failure from the updates.
    pub async fn compact_and_report(&mut self) -> anyhow::Result<()> {
        self.ensure_open().await?;
        self.begin_work();
        if let Err(end) = self.run_compaction().await? {
            self.updates.refuse(&anyhow!("the context was not compacted: {}", end.failure().unwrap_or_default()));
        }
        self.end_work();
        Ok(())
    }

    async fn run_compaction(&mut self) -> anyhow::Result<Result<(), TurnEnd>> {
        let view = self.view();
        let agent = &mut self.open.as_mut().context(NOT_OPEN)?.launched.agent;
        let handle = agent.handle();
        let stop = on_interrupt(|| handle.send(Command::Interrupt));
        let compacted = self.queue.attend(agent.compact(), Some(&view), stop).await;
        if compacted == Ok(false) {
            self.updates.notice("There is nothing to compact.");
        }
        Ok(compacted.map(drop))
    }
}
