//! The `on_unread` policies.

use uncut_protocol::{Event, TurnEnd, Unread};
use uncut_session::Session;

use crate::OnUnread;
use crate::agent::Agent;
use crate::step::Step;

impl Agent {
    /// Returns true after giving a model that has answered more to read.
    pub(crate) async fn send_back_to_read(&mut self) -> Step<bool> {
        let policy = self.settings.on_unread;
        if policy == OnUnread::Deliver && self.deliver().await? {
            self.events.emit(Event::Notice("The model answered from part of a document. Sending it the rest.".into()));
            return Ok(true);
        }
        if policy != OnUnread::Allow {
            let reminded = self.on_blocking_pool(Session::remind_of_unread).await?;
            if !reminded.is_empty() {
                let names = reminded.into_iter().map(|unread| unread.name).collect::<Vec<_>>().join(", ");
                self.events.emit(Event::Notice(format!("The model answered from part of {names}. Reminding it.")));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How the turn ends with an answer that is final.
    pub(crate) async fn judge_reading(&mut self, answer: String) -> Step<TurnEnd> {
        let fails = self.settings.on_unread == OnUnread::Fail
            && !(self.unread_below().is_empty() && self.on_blocking_pool(Session::unread).await?.is_empty());
        Ok(if fails { TurnEnd::LeftUnread(answer) } else { TurnEnd::Answered(answer) })
    }

    pub(crate) fn unread_below(&self) -> Vec<Unread> {
        self.extensions.iter().flat_map(|extension| extension.unread()).collect()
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
