//! The `on_unread` policies.

use uncut_protocol::{Event, TurnEnd};
use uncut_session::Session;

use crate::OnUnread;
use crate::agent::Agent;
use crate::step::Step;

impl Agent {
    /// Returns how the turn ends with `answer`, or `None` after giving the model more to read.
    pub(crate) async fn apply_unread_policy(&mut self, answer: String) -> Step<Option<TurnEnd>> {
        let policy = self.settings.on_unread;
        if policy == OnUnread::Deliver && self.deliver().await? {
            self.events.emit(Event::Notice("The model answered from part of a document. Sending it the rest.".into()));
            return Ok(None);
        }
        if policy != OnUnread::Allow {
            let reminded = self.on_blocking_pool(Session::remind_of_unread).await?;
            if !reminded.is_empty() {
                let names = reminded.into_iter().map(|unread| unread.name).collect::<Vec<_>>().join(", ");
                self.events.emit(Event::Notice(format!("The model answered from part of {names}. Reminding it.")));
                return Ok(None);
            }
        }
        let fails = policy == OnUnread::Fail && !self.on_blocking_pool(Session::unread).await?.is_empty();
        Ok(Some(if fails { TurnEnd::LeftUnread(answer) } else { TurnEnd::Answered(answer) }))
    }

    /// Delivers each document once a turn. Compaction frees room, so "while it fits" alone would have no end.
    async fn deliver(&mut self) -> Step<bool> {
        let mut delivered = false;
        for unread in self.on_blocking_pool(Session::unread).await? {
            if self.turn.delivered.insert(unread.output) {
                delivered |= self.on_blocking_pool(move |session| session.deliver_unread(unread.output)).await?;
            }
        }
        Ok(delivered)
    }
}
