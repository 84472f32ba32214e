//! The requests that wait for the driver, and what becomes of those that arrive during work.

use std::collections::VecDeque;
use std::pin::pin;

use anyhow::anyhow;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use uncut_protocol::front_end::{Order, Update};
use uncut_protocol::{Command, Input, TurnEnd};

use super::answers::View;
use crate::handle::Request;
use crate::updates::UpdateSender;

pub struct OrderQueue {
    incoming: UnboundedReceiver<Request>,
    /// Those that wait for the end of the work under way.
    waiting: VecDeque<Request>,
    updates: UpdateSender,
    closes_when_idle: bool,
    is_closing: bool,
}

impl OrderQueue {
    pub fn new(incoming: UnboundedReceiver<Request>, updates: UpdateSender) -> Self {
        Self { incoming, waiting: VecDeque::new(), updates, closes_when_idle: false, is_closing: false }
    }

    /// `None` when the session is to close. From then on, sending to it fails.
    pub async fn next(&mut self) -> Option<Request> {
        loop {
            let is_idle = self.waiting.is_empty() && self.incoming.is_empty();
            let clients_left = self.incoming.is_closed();
            if self.is_closing || clients_left || (self.closes_when_idle && is_idle) {
                self.close();
                return None;
            }
            let request = match self.waiting.pop_front() {
                Some(request) => request,
                None => self.incoming.recv().await.unwrap_or(Request::Close),
            };
            match request {
                Request::Close => self.is_closing = true,
                Request::CloseWhenIdle => self.closes_when_idle = true,
                Request::KeepOpen => self.closes_when_idle = false,
                request => return Some(request),
            }
        }
    }

    /// Input that came too late for a turn starts the next one if the session `goes_on`, and is otherwise given back.
    pub fn take_back_late_input(&mut self, inputs: Vec<Input>, goes_on: bool) {
        if goes_on {
            for input in inputs.into_iter().rev() {
                self.waiting.push_front(Request::Order(Order::Submit(input)));
            }
        } else {
            for input in inputs {
                self.updates.send(Update::Returned(input));
            }
        }
    }

    /// Runs `work` to its end. `control` gets each command, and gives back one that must wait. With a `view`,
    /// questions are answered at once.
    pub async fn attend<T>(
        &mut self,
        work: impl Future<Output = T>,
        view: Option<&View>,
        control: impl Fn(Command) -> Option<Command>,
    ) -> T {
        let mut work = pin!(work);
        loop {
            let request = tokio::select! {
                biased;
                done = &mut work => return done,
                request = self.incoming.recv(), if !self.is_closing => request.unwrap_or(Request::Close),
            };
            let request = match (request, view) {
                (Request::Order(order), Some(view)) => match view.take_at_once(order, &self.updates) {
                    Some(order) => Request::Order(order),
                    None => continue,
                },
                (request, _) => request,
            };
            match request {
                Request::Close => {
                    self.is_closing = true;
                    control(Command::Interrupt);
                }
                Request::CloseWhenIdle => self.closes_when_idle = true,
                Request::KeepOpen => self.closes_when_idle = false,
                Request::Order(Order::Control(Command::Interrupt)) => {
                    // Whoever interrupts does not expect the next turn to start by itself.
                    self.return_waiting_input();
                    control(Command::Interrupt);
                }
                Request::Order(Order::Control(Command::TakeBack)) => {
                    control(Command::TakeBack);
                    self.return_waiting_input();
                }
                Request::Order(Order::CancelWaiting) => {
                    self.waiting.retain(|request| is_message(request) || !matches!(request, Request::Order(_)));
                }
                // A message overtakes a change of settings, and no other message.
                Request::Order(Order::Submit(input)) if !self.waiting.iter().any(is_message) => {
                    self.keep_for_later(control(Command::Steer(input)));
                }
                Request::Order(Order::Control(command)) => self.keep_for_later(control(command)),
                request => self.waiting.push_back(request),
            }
        }
    }

    /// For work that an interrupt may drop at any point.
    pub async fn interruptible<T>(&mut self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let interrupt = Notify::new();
        let work = async {
            tokio::select! {
                done = work => done,
                () = interrupt.notified() => Err(anyhow!("interrupted")),
            }
        };
        self.attend(work, None, on_interrupt(|| interrupt.notify_one())).await
    }

    fn keep_for_later(&mut self, command: Option<Command>) {
        if let Some(command) = command {
            self.waiting.push_back(Request::Order(Order::Control(command)));
        }
    }

    fn close(&mut self) {
        self.incoming.close();
        while let Ok(request) = self.incoming.try_recv() {
            self.waiting.push_back(request);
        }
        self.return_waiting_input();
        self.waiting.clear();
    }

    fn return_waiting_input(&mut self) {
        for request in std::mem::take(&mut self.waiting) {
            match request {
                Request::Order(Order::Submit(input) | Order::Control(Command::Steer(input))) => {
                    self.updates.send(Update::Returned(input));
                }
                Request::Turn(input, reply) => {
                    self.updates.send(Update::Returned(input));
                    let _ = reply.send(Ok(TurnEnd::Interrupted));
                }
                request => self.waiting.push_back(request),
            }
        }
    }
}

fn is_message(request: &Request) -> bool {
    matches!(request, Request::Turn(..) | Request::Order(Order::Submit(_) | Order::Control(Command::Steer(_))))
}

/// A `control` for work that takes no command but an interrupt.
pub fn on_interrupt(stop: impl Fn()) -> impl Fn(Command) -> Option<Command> {
    move |command| match command {
        Command::Interrupt => {
            stop();
            None
        }
        command => Some(command),
    }
}
