//! An open session's turn, with its signals, its late input and its output.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use uncut_protocol::front_end::Update;
use uncut_protocol::{Event, Input, TurnEnd};
use uncut_runtime::review::{Review, findings};
use uncut_runtime::{Opened, SessionHandle};

use super::arguments::ExecArguments;
use super::stdin::Stdin;
use crate::exit::Exit;
use crate::print::report::Report;
use crate::print::terminal::{DIM, RED};
use crate::signals::Signals;

/// How long a reader has to take the last output, once a signal has come or the time is up.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(2);

pub struct Run {
    client: Client,
    opened: Opened,
    stdin: Stdin,
    /// When `--max-time` runs out.
    deadline: Option<Instant>,
}

/// Follows the session, and turns a signal into its closing.
struct Client {
    session: SessionHandle,
    updates: UnboundedReceiver<Update>,
    signals: Signals,
    report: Report,
    first_signal: Option<Exit>,
    /// Input that comes just as a turn ends starts another, so the last one counts.
    last_end: Option<TurnEnd>,
    returned: Vec<Input>,
}

impl Run {
    pub fn new(
        session: SessionHandle,
        opened: Opened,
        updates: UnboundedReceiver<Update>,
        report: Report,
        stdin: Stdin,
    ) -> anyhow::Result<Self> {
        let signals = Signals::listen()?;
        let status = &opened.status;
        report.say(DIM, format!("model: {} ({})  session id: {}", status.model, status.provider, status.session_id));
        report.begin(&status.session_id);
        let client =
            Client { session, updates, signals, report, first_signal: None, last_end: None, returned: Vec::new() };
        Ok(Self { client, opened, stdin, deadline: None })
    }

    /// Does the work and prints its result. From here on a signal does not kill the process, so nothing may wait for a
    /// reader without watching for one.
    pub async fn finish(
        mut self,
        arguments: &ExecArguments,
        compacts: bool,
        input: Option<Input>,
        review: Option<Review>,
    ) -> Exit {
        let worked = self.work(compacts, input, review).await;
        self.client.session.close();
        self.client.follow(pending::<Infallible>()).await;
        let Self { client, opened, stdin, deadline } = self;
        for event in stdin.leftovers(&opened.store, &client.returned) {
            client.report.on(event);
        }

        let first_signal = client.first_signal;
        let mut exit = match &worked {
            Ok(TurnEnd::Interrupted) => first_signal.unwrap_or(Exit::Interrupted),
            Ok(end) => end.into(),
            Err(error) => Exit::of_error(error),
        };
        let can_resume = matches!(exit, Exit::TryAgain | Exit::Interrupted | Exit::Terminated | Exit::OverBudget);
        let Client { report, mut signals, .. } = client;
        let print = async {
            let printed = match worked {
                Ok(end) => {
                    report
                        .finish(&end, arguments.output_last_message.as_deref(), arguments.output_schema.is_some())
                        .await
                }
                Err(error) => Err(error),
            };
            if let Err(error) = printed {
                report.say(RED, format!("error: {error:#}"));
                exit = Exit::of_error(&error);
            }
            if can_resume && !arguments.ephemeral {
                report.say(
                    DIM,
                    format!("The session is saved. To go on: uncut exec resume {}", opened.status.session_id),
                );
            }
            report.flush_stderr().await;
        };
        let cut_short = tokio::select! {
            () = print => return exit,
            cause = end_of_waiting(&mut signals, first_signal, deadline) => cause,
        };
        let id = &opened.status.session_id;
        let saved = if arguments.ephemeral {
            String::new()
        } else {
            format!(" `uncut sessions show {id}` prints the session.")
        };
        report.say(RED, format!("error: the output is incomplete, because its reader stopped reading.{saved}"));
        let _ = timeout(LAST_OUTPUT_WAIT / 4, report.flush_stderr()).await;
        cut_short
    }

    async fn work(&mut self, compacts: bool, input: Option<Input>, review: Option<Review>) -> anyhow::Result<TurnEnd> {
        let session = self.client.session.clone();
        if compacts {
            self.start_clock();
            match self.client.follow(session.compact()).await.transpose()? {
                Some(Ok(())) => {}
                Some(Err(end)) => return Ok(end),
                None => return Ok(TurnEnd::Interrupted),
            }
        }
        let Some(mut input) = input else { return Ok(TurnEnd::Answered(String::new())) };
        if self.client.first_signal.is_some() {
            return Ok(TurnEnd::Interrupted);
        }
        let (store, window) = (self.opened.store.clone(), self.opened.status.window);
        let events = self.client.report.events();
        tokio::select! {
            attached = self.stdin.attach(&mut input, &store, window, &events) => attached?,
            exit = self.client.signals.next() => self.client.first_signal = Some(exit),
        }

        self.start_clock();
        let Some(review) = review else {
            let reply = session.run_turn(input);
            self.follow_turn().await;
            let first_end = reply.await?;
            return Ok(self.client.last_end.take().unwrap_or(first_end));
        };
        let reply = session.review(review, input);
        self.follow_turn().await;
        let coverage = reply.await?;
        let mut end = self.client.last_end.take().unwrap_or(TurnEnd::Interrupted);
        if let TurnEnd::Answered(answer) | TurnEnd::LeftUnread(answer) = &mut end {
            *answer = format!("{}\n\n{coverage}", findings::render(answer));
        }
        Ok(end)
    }

    /// Follows the turn that was just ordered, until the session has closed.
    async fn follow_turn(&mut self) {
        let session = self.client.session.clone();
        // After a signal the turn still begins, so that its prompt is in the log.
        if self.client.first_signal.is_some() {
            session.close()
        } else {
            session.close_when_idle()
        }
        let events = self.client.report.events();
        self.client.follow(self.stdin.forward_late_input(&self.opened.store, &session, events)).await;
    }

    fn start_clock(&mut self) {
        self.deadline = self.opened.time_left.and_then(|left| Instant::now().checked_add(left));
    }
}

impl Client {
    /// Reports the session's updates until `work` is done. Returns `None` if the session closes first.
    async fn follow<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                exit = self.signals.next() => self.on_signal(exit),
                done = &mut work => return Some(done),
                update = self.updates.recv() => self.on_update(update?),
            }
        }
    }

    /// Hooks at the session's end still run after a signal that stops the turn, but not after a later one.
    fn on_signal(&mut self, exit: Exit) {
        if self.first_signal.is_some() || self.last_end.is_some() {
            self.session.close_now()
        } else {
            self.session.close()
        }
        self.first_signal.get_or_insert(exit);
    }

    fn on_update(&mut self, update: Update) {
        match update {
            Update::Event(event) => {
                if let Event::TurnEnded { end, .. } = &event {
                    self.last_end = Some(end.clone());
                }
                self.report.on(event);
            }
            Update::Returned(input) => self.returned.push(input),
            Update::Refused(why) => self.last_end = Some(TurnEnd::Failed(why)),
            _ => {}
        }
    }
}

/// Returns the exit status, a short while after a signal or the deadline. With neither, a reader may take its time.
async fn end_of_waiting(signals: &mut Signals, first_signal: Option<Exit>, deadline: Option<Instant>) -> Exit {
    let exit = tokio::select! {
        biased;
        Some(exit) = async { first_signal } => exit,
        exit = signals.next() => exit,
        () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => Exit::OverBudget,
    };
    sleep(LAST_OUTPUT_WAIT).await;
    exit
}
