//! An open session's turn, with its signals, its late input and its output.

use std::convert::Infallible;
use std::future::pending;

use tokio::time::Instant;
use uncut_protocol::{Event, Input, TurnEnd};
use uncut_runtime::Opened;
use uncut_runtime::remote::Published;
use uncut_runtime::review::Review;

use super::answer_file::AnswerFile;
use super::arguments::ExecArguments;
use super::client::Client;
use super::ending::Ending;
use super::review;
use super::stdin::Stdin;
use crate::background;
use crate::exit::Exit;
use crate::print::report::never_heard;
use crate::print::terminal::DIM;

pub struct Run {
    published: Option<Published>,
    /// The caller waits only until the work has been ordered.
    detaches: bool,
    client: Client,
    opened: Opened,
    stdin: Stdin,
    /// When `--max-time` runs out.
    deadline: Option<Instant>,
    failed_gate: Option<String>,
}

impl Run {
    pub fn new(client: Client, opened: Opened, stdin: Stdin, published: Option<Published>, detaches: bool) -> Self {
        let (report, status) = (&client.report, &opened.status);
        report.say(DIM, format!("model: {} ({})  session id: {}", status.model, status.provider, status.session_id));
        report.begin(&status.session_id, &status.cwd, status.worktree.clone());
        Self { published, detaches, client, opened, stdin, deadline: None, failed_gate: None }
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
