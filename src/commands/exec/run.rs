//! An open session's turn, with its signals, its late input and its output.

use std::convert::Infallible;
use std::future::pending;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;
use uncut_protocol::front_end::Update;
use uncut_protocol::{Event, Input, TurnEnd, Unread};
use uncut_runtime::remote::Published;
use uncut_runtime::review::Review;
use uncut_runtime::{Opened, SessionHandle};

use super::answer_file::AnswerFile;
use super::arguments::ExecArguments;
use super::ending::Ending;
use super::review;
use super::stdin::Stdin;
use crate::background;
use crate::exit::Exit;
use crate::print::report::{Report, never_heard};
use crate::print::terminal::DIM;
use crate::signals::Signals;

pub struct Run {
    pub published: Option<Published>,
    /// The caller waits only until the work has been ordered.
    pub detaches: bool,
    client: Client,
    opened: Opened,
    stdin: Stdin,
    /// When `--max-time` runs out.
    deadline: Option<Instant>,
    failed_gate: Option<String>,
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
    unread: Vec<Unread>,
    returned: Vec<Input>,
    /// The run's own prompt. Any other text came from another client.
    first_text: Option<String>,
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
        report.begin(&status.session_id, &status.cwd, status.worktree.clone());
        let client = Client {
            session,
            updates,
            signals,
            report,
            first_signal: None,
            last_end: None,
            unread: Vec::new(),
            returned: Vec::new(),
            first_text: None,
        };
        Ok(Self { published: None, detaches: false, client, opened, stdin, deadline: None, failed_gate: None })
    }

    /// Does the work, and prints its result.
    pub async fn finish(
        mut self,
        arguments: &ExecArguments,
        compacts: bool,
        input: Option<Input>,
        review: Option<Review>,
        answer_file: &mut AnswerFile,
    ) -> Exit {
        let mut worked = self.work(compacts, input, review, arguments.fail_on()).await;
        self.client.session.close();
        self.client.follow(pending::<Infallible>()).await;
        let Self { client, opened, stdin, deadline, failed_gate, published, .. } = self;
        if let Some(published) = published {
            published.finished().await;
        }
        for input in client
            .returned
            .iter()
            .filter(|input| !input.text.is_empty() && client.first_text.as_ref() != Some(&input.text))
        {
            client.report.on(Event::Warning(never_heard(&input.text)));
        }
        if let Some(path) = stdin.unused(&opened.store, &client.returned) {
            let problem =
                format!("the model never got the input on stdin, which came late. It is in {}", path.display());
            match &mut worked {
                Ok(end) if end.answer().is_some() => *end = TurnEnd::Failed(problem),
                _ => client.report.on(Event::Warning(problem)),
            }
        } else if stdin.is_open() {
            client.report.on(Event::Notice("stdin was still open at the end, and had brought nothing.".into()));
        }

        let Client { report, signals, first_signal, .. } = client;
        let ending =
            Ending { report, signals, first_signal, deadline, session_id: opened.status.session_id, failed_gate };
        ending.print(worked, arguments, answer_file).await
    }

    async fn work(
        &mut self,
        compacts: bool,
        input: Option<Input>,
        review: Option<Review>,
        fail_on: Option<u8>,
    ) -> anyhow::Result<TurnEnd> {
        let session = self.client.session.clone();
        if compacts {
            self.start_clock();
            let compacted = session.compact();
            self.detach().await?;
            match self.client.follow(compacted).await.transpose()? {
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
        self.client.first_text = Some(input.text.clone());
        let Some(review) = review else {
            let reply = session.run_turn(input);
            self.detach().await?;
            self.follow_turn().await;
            let first_end = reply.await?;
            return Ok(self.client.last_end.take().unwrap_or(first_end));
        };
        let reply = session.review(review.clone(), input);
        self.detach().await?;
        self.follow_turn().await;
        let coverage = reply.await?;
        let mut end = self.client.last_end.take().unwrap_or(TurnEnd::Interrupted);
        self.failed_gate =
            review::conclude(&review, &coverage, &mut end, &self.client.unread, fail_on, &self.client.report);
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

    async fn detach(&mut self) -> std::io::Result<()> {
        if std::mem::take(&mut self.detaches)
            && let Some(published) = &mut self.published
        {
            published.ready().await;
            self.client.show_waiting_updates();
            self.client.report.flush_stderr().await;
            background::let_go(&self.opened.status.session_id)?;
        }
        Ok(())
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

    fn show_waiting_updates(&mut self) {
        while let Ok(update) = self.updates.try_recv() {
            self.on_update(update);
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
                if let Event::TurnEnded { end, unread, .. } = &event {
                    (self.last_end, self.unread) = (Some(end.clone()), unread.clone());
                }
                self.report.on(event);
            }
            Update::Returned(input) => self.returned.push(input),
            Update::Refused(why) => self.last_end = Some(TurnEnd::Failed(why)),
            _ => {}
        }
    }
}
