//! A review, as a read-only turn of the open session.

use anyhow::Context;
use uncut_protocol::front_end::Update;
use uncut_protocol::{Input, TurnEnd};

use super::settings::Settings;
use super::state::Driver;
use crate::review::{Review, Target};

impl Driver {
    /// Returns a sentence on how much of the diff the model read.
    pub async fn review(&mut self, review: &Review, request: Input) -> anyhow::Result<String> {
        self.begin_work();
        let reviewed = self.review_read_only(review, request).await;
        self.end_work();
        Ok(reviewed?.1)
    }

    /// Reviews a branch or a commit, or with no name the uncommitted work.
    pub async fn review_named(&mut self, name: &str) {
        self.begin_work();
        let reviewed = self.gather_and_review(name).await;
        self.report(reviewed);
        self.end_work();
    }

    async fn gather_and_review(&mut self, name: &str) -> anyhow::Result<()> {
        let review =
            self.queue.interruptible(Review::of(&self.settings.config, Target::Named(name.trim().into()))).await?;
        self.updates.warn(review.warnings());
        if review.is_empty() {
            self.updates.notice(review.nothing());
            return Ok(());
        }
        let request = review.request("");
        self.ensure_stored().await?;
        self.updates.send(Update::Said(request.clone()));
        let (end, coverage) = self.review_read_only(&review, request.as_str().into()).await?;
        if end.answer().is_some() {
            self.updates.notice(coverage);
        }
        Ok(())
    }

    /// A session that is not for reviews gets another agent for the turn. Its own commands run on meanwhile.
    async fn review_read_only(&mut self, review: &Review, request: Input) -> anyhow::Result<(TurnEnd, String)> {
        self.ensure_stored().await?;
        if self.settings.reviewing {
            return self.review_turn(review, request).await;
        }
        let own_processes = self.current()?.launched.processes.clone();
        let mut settings = Settings { reviewing: true, ..self.settings.clone() };
        review.take_instructions_from_base(&mut settings.config)?;
        self.relaunch(&settings, None, None).await?;
        let reviewed = self.review_turn(review, request).await;
        self.current()?.launched.processes.shut_down().await;

        let restored = self.relaunch(&self.settings.clone(), None, Some(own_processes.clone())).await;
        if restored.is_err() {
            own_processes.shut_down().await;
            self.reopen_if_lost();
            if let Some(open) = self.open.take() {
                open.close(&self.given, &self.stop_waiting).await;
            }
        }
        restored.context("the session could not go on after the review")?;
        reviewed
    }

    async fn review_turn(&mut self, review: &Review, request: Input) -> anyhow::Result<(TurnEnd, String)> {
        self.current()?.launched.agent.attach(review.document());
        let end = self.run_agent(request).await?;
        Ok((end, review.coverage(self.current()?.session().state())))
    }
}
