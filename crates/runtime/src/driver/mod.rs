//! The one driver. It owns the configuration and the open session, and carries out its clients' requests in order.

mod answers;
mod lists;
mod open;
mod past;
mod place;
mod queue;
mod relaunch;
mod review;
mod settings;
mod shell;
mod state;
mod turn;
mod undo;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::bail;
use futures_util::FutureExt;
use uncut_config::Config;
use uncut_protocol::Command;
use uncut_protocol::front_end::{Order, Topic, Update};

use self::queue::OrderQueue;
use self::settings::Settings;
use self::state::Driver;
use self::undo::Scope;
use crate::handle::{DriverEnd, Request, SessionHandle};
use crate::model_choice::ModelChoice;
use crate::options::{Opening, SessionOptions};
use crate::team::SubAgent;

/// Starts a driver on the current tokio runtime. It opens nothing until the handle asks for something.
pub fn start(config: Config, options: SessionOptions) -> SessionHandle {
    spawn_driver(config, options, None)
}

fn start_sub_agent(config: Config, choice: ModelChoice, opening: Opening, sub_agent: SubAgent) -> SessionHandle {
    let options = SessionOptions { opening, attended: sub_agent.parent.attended, ..SessionOptions::default() };
    spawn_driver(config, options, Some((sub_agent, Arc::new(choice))))
}

fn spawn_driver(
    config: Config,
    options: SessionOptions,
    sub_agent: Option<(SubAgent, Arc<ModelChoice>)>,
) -> SessionHandle {
    let (handle, DriverEnd { requests, updates, stored_id, stop_waiting }) = SessionHandle::new();
    let driver = Driver {
        queue: OrderQueue::new(requests, updates.clone()),
        updates: updates.clone(),
        settings: Settings::new(config.clone(), options.for_review),
        given: config,
        options,
        open: None,
        sub_agent,
        start_sub_agent,
        stop_waiting,
        searches: Arc::default(),
        undone: Vec::new(),
    };
    tokio::spawn(async move {
        // Even after a panic, the clients must learn that the session is gone.
        let id = AssertUnwindSafe(Box::pin(driver.serve())).catch_unwind().await.unwrap_or_default();
        updates.close();
        stored_id.send_replace(id);
    });
    handle
}

impl Driver {
    /// Returns the id of the last session, if that is stored.
    async fn serve(mut self) -> Option<String> {
        while let Some(request) = self.queue.next().await {
            self.handle_request(request).await;
        }
        self.open.take()?.close(&self.given, &self.stop_waiting).await
    }

    /// A client that has stopped waiting for its reply gets none.
    async fn handle_request(&mut self, request: Request) {
        match request {
            Request::Order(order) => {
                let outcome = self.handle_order(order).await;
                self.report(outcome);
            }
            Request::OpenDraft => {
                let outcome = self.ensure_open().await;
                self.report(outcome);
            }
            Request::Open(reply) => self.open_for_client(reply).await,
            Request::Turn(input, reply) => drop(reply.send(self.turn(input).await)),
            Request::Review(review, request, reply) => drop(reply.send(self.review(&review, request).await)),
            Request::Compact(reply) => drop(reply.send(self.compact().await)),
            // The queue acts on these.
            Request::CloseWhenIdle | Request::KeepOpen | Request::Close => {}
        }
    }

    async fn handle_order(&mut self, order: Order) -> anyhow::Result<()> {
        match order {
            Order::Submit(input) | Order::Control(Command::Steer(input)) => self.turn(input).await.map(drop),
            Order::Control(Command::Compact) => self.compact_and_report().await,
            // The work that it was meant for has ended.
            Order::Control(Command::Interrupt | Command::TakeBack) | Order::CancelWaiting => Ok(()),
            Order::Control(answer @ Command::Decide { .. }) => {
                self.current()?.launched.agent.handle().send(answer);
                Ok(())
            }
            Order::Shell(command) => self.run_command(command).await,
            Order::SetModel(name) => self.set_model(&name).await,
            Order::SetEffort(effort) => self.change(self.settings.with_effort(&effort)?, None).await,
            Order::SetPermissions(id) => self.change(self.settings.with_permissions(&id)?, None).await,
            Order::SetPlanning(planning) => self.change(Settings { planning, ..self.settings.clone() }, None).await,
            Order::SetGoal(goal) => self.set_goal(goal).await,
            Order::Init => {
                let request = include_str!("../../prompts/init.md").trim_end();
                self.updates.send(Update::Said(request.into()));
                self.turn(request.into()).await.map(drop)
            }
            Order::Review(name) => {
                self.review_named(&name).await;
                Ok(())
            }
            Order::CarryOutPlan { fresh } => self.carry_out_plan(fresh).await,
            Order::Undo { files, conversation, force } => {
                self.undo(Scope { from: None, files, conversation, force }).await
            }
            Order::Rewind { turn, files, conversation } => {
                self.undo(Scope { from: Some(turn), files, conversation, force: false }).await
            }
            Order::Redo => self.redo().await,
            Order::Rename(name) => self.rename(&name).await,
            Order::New => self.switch_to(Opening::New).await,
            Order::Resume(id) => self.resume(&id).await,
            Order::Fork(id) => self.fork(id.as_deref()).await,
            // Its answer may wait for servers.
            Order::Ask(topic) if topic != Topic::Commands => {
                Ok(self.view().answer(topic, self.updates.clone()).await?)
            }
            other => match self.view().take_at_once(other, &self.updates) {
                None => Ok(()),
                Some(other) => bail!("this order is not known: {other:?}"),
            },
        }
    }
}
