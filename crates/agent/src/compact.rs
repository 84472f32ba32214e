//! When to compact, and getting a summary: the provider's own, else the model's, else none.

use uncut_protocol::{Content, Event, Fault, FaultKind, Moment, RemoteCompaction, Response, Setup, Stop, ToolMode};
use uncut_session::{CompactionCause, Keep, Summary, SummaryRequest};

use crate::agent::Agent;
use crate::step::Step;

const SUMMARY_REQUEST: &str = "The context is about to be replaced by your summary of it, so write a hand-over note to \
    yourself. Make no tool call. Cover what has been done and how it was checked, what you learned that was hard to find \
    (with exact paths, names and error messages), decisions and their reasons, what was tried and failed, and the next \
    steps. Leave out the user's messages, the plan and the list of changed files: those are kept for you.";

enum Attempt {
    Replied(Response),
    TooLong,
    Failed,
}

impl Agent {
    pub(crate) async fn compact_if_due(&mut self) -> Step<()> {
        if self.handle.take_compaction_request() {
            self.compact_for(CompactionCause::Requested).await?;
        } else if self.session.state().context_tokens() >= self.compaction_threshold() {
            self.compact_for(CompactionCause::Limit).await?;
        }
        Ok(())
    }

    fn compaction_threshold(&self) -> u64 {
        let limit = self.session.compaction_limit();
        // What a compaction must keep can be over the limit by itself. Compacting again at once would gain nothing.
        let floor = self.session.state().compacted_tokens().max(self.turn.futile_compaction_at);
        limit.max(floor.saturating_add(limit / 8))
    }

    /// Makes room after one request has been too long or too large `count` times, or ends the turn if that cannot be done.
    pub(crate) async fn compact_after_overflow(&mut self, mut fault: Fault, count: u32) -> Step<()> {
        if fault.kind == FaultKind::Overflow {
            self.session.note_overflow();
        }
        let shrank = match count {
            1 if self.compact_for(CompactionCause::Overflow).await? => true,
            1 | 2 => self.replace_history(CompactionCause::Overflow, Summary::None, Keep::Least).await?,
            _ => false,
        };
        if shrank {
            return Ok(());
        }
        fault.message += " Compaction cannot make it fit: the instructions and your last message are too large by \
                          themselves. The log is intact. Go on with a shorter message, or a model with a larger window.";
        Err(fault.into())
    }

    /// Returns whether the context got shorter.
    pub(crate) async fn compact_for(&mut self, cause: CompactionCause) -> Step<bool> {
        let Some(history) = self.session.state().summary_request(&SummaryRequest::Provider) else { return Ok(false) };
        self.events.emit(Event::Notice("Compacting the context.".into()));
        let requested = cause == CompactionCause::Requested;
        self.announce_or_end(Moment::BeforeCompaction { requested }).await?;
        let summary = self.summarise(&history.setup).await?;
        let shrank = self.replace_history(cause, summary, Keep::Usual).await?;
        self.announce_or_end(Moment::AfterCompaction { requested }).await?;
        self.log_additions().await?;
        Ok(shrank)
    }

    pub(crate) async fn replace_history(&mut self, cause: CompactionCause, summary: Summary, keep: Keep) -> Step<bool> {
        let tokens_before = self.session.state().context_tokens();
        let shrank = self.on_blocking_pool(move |session| session.compact(cause, summary, keep)).await?;
        if shrank {
            self.events.emit(Event::Compacted { tokens_before, tokens_after: self.session.state().context_tokens() });
        } else {
            self.turn.futile_compaction_at = tokens_before;
        }
        Ok(shrank)
    }

    async fn summarise(&mut self, setup: &Setup) -> Step<Summary> {
        // A model that needs constrained decoding writes a worse summary than none.
        if setup.tool_mode == ToolMode::Constrained {
            return Ok(Summary::None);
        }
        if setup.capabilities.remote_compaction != RemoteCompaction::Unsupported
            && let Attempt::Replied(Response { mut parts, .. }) = self.attempt(SummaryRequest::Provider).await?
        {
            parts.retain(|part| part.content == Content::Compaction);
            if !parts.is_empty() {
                return Ok(Summary::Opaque(parts));
            }
        }
        let prompt = self.settings.compact_prompt.clone().unwrap_or_else(|| SUMMARY_REQUEST.into());
        let mut attempt = self.attempt(SummaryRequest::Whole(prompt.clone())).await?;
        if matches!(attempt, Attempt::TooLong) {
            attempt = self.attempt(SummaryRequest::RecentHalf(prompt)).await?;
        }
        if let Attempt::Replied(response) = attempt
            && let Some(text) = summary_in(&response)
        {
            return Ok(Summary::Written(text));
        }
        self.events.emit(Event::Warning("the model gave no summary, so a digest of the log takes its place".into()));
        Ok(Summary::None)
    }

    async fn attempt(&mut self, asked: SummaryRequest) -> Step<Attempt> {
        let Some(request) = self.session.state().summary_request(&asked) else { return Ok(Attempt::Failed) };
        match self.send(&request, false).await? {
            Ok(response) => {
                self.session.add_aside(Some(asked), &response)?;
                Ok(Attempt::Replied(response))
            }
            Err(fault) => match fault.kind {
                FaultKind::KeyRefused | FaultKind::QuotaSpent => Err(fault.into()),
                FaultKind::Overflow | FaultKind::TooLarge => Ok(Attempt::TooLong),
                FaultKind::Unsupported(refusals) if asked != SummaryRequest::Provider => {
                    self.leave_out(&refusals, &fault.message)?;
                    Box::pin(self.attempt(asked)).await
                }
                // The provider's own compaction has the model's summary to fall back on, and that has only loss.
                _ if fault.kind.is_passing() && asked != SummaryRequest::Provider => Err(fault.into()),
                _ => Ok(Attempt::Failed),
            },
        }
    }
}

/// A reply with a call in it is the model going on with its work, and one that was cut off lacks the next steps.
fn summary_in(response: &Response) -> Option<String> {
    let mut text = String::new();
    for part in &response.parts {
        match &part.content {
            Content::Text(more) => text.push_str(more),
            Content::Call(_) => return None,
            _ => {}
        }
    }
    (response.stop == Stop::Finished && !text.trim().is_empty()).then_some(text)
}
