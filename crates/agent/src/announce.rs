//! Telling the extensions where the turn stands, and logging what they add.

use uncut_protocol::{Event, Moment, Reaction, TurnEnd};

use crate::agent::Agent;
use crate::step::{EarlyEnd, Step};

impl Agent {
    /// Returns any refusal.
    pub(crate) async fn announce(&mut self, moment: Moment<'_>) -> Step<Option<String>> {
        Ok(self.react_to(moment).await?.refusal)
    }

    /// Keeps the additions for the next request, and returns the rest. An interrupt counts only if it cuts an
    /// extension short.
    pub(crate) async fn react_to(&mut self, moment: Moment<'_>) -> Step<Reaction> {
        let (extensions, cancel) = (self.active_extensions(), self.handle.cancel_token());
        let told = async {
            tokio::select! {
                biased;
                reaction = extensions.tell(&moment) => Some(reaction),
                () = cancel.cancelled() => None,
            }
        };
        let is_about_input = matches!(moment, Moment::TurnStarted | Moment::Prompt(_));
        let Some(Reaction { refusal, additions, whole_files, prompt, .. }) = self.serve_scripts_during(told).await?
        else {
            if is_about_input {
                self.events.emit(Event::Warning("the message was not kept, since hooks had not passed it yet".into()));
            }
            return Err(EarlyEnd(TurnEnd::Interrupted));
        };
        if !(is_about_input && refusal.is_some()) {
            self.additions.extend(additions);
        }
        for file in whole_files {
            if self.session.has_room_for(file.bytes.len()) {
                self.on_blocking_pool(|session| session.add_whole(file)).await?;
            } else {
                self.additions.push(file);
            }
        }
        Ok(Reaction { refusal, prompt, ..Reaction::default() })
    }

    /// For moments at which a refusal ends the turn.
    pub(crate) async fn announce_or_end(&mut self, moment: Moment<'_>) -> Step<()> {
        match self.announce(moment).await? {
            Some(refusal) => Err(EarlyEnd(TurnEnd::Failed(refusal))),
            None => Ok(()),
        }
    }

    /// An extension can refuse the answer, which ends the turn, or add something, which sends the model back to work.
    pub(crate) async fn announce_answer(&mut self, text: &str) -> Step<()> {
        let moment = Moment::Answer { text, sent_back: self.turn.sent_back };
        let waiting = self.additions.len();
        if let Some(refusal) = self.announce(moment).await? {
            // Whoever resumes the session finds there what is left to do.
            self.log_additions().await?;
            return Err(EarlyEnd(TurnEnd::NotAccepted(refusal)));
        }
        self.turn.sent_back += u32::from(self.additions.len() > waiting);
        Ok(())
    }

    /// Must not come between a call and its result.
    pub(crate) async fn log_additions(&mut self) -> Step<()> {
        for addition in std::mem::take(&mut self.additions) {
            let showing = self.on_blocking_pool(|session| session.add_addition(addition)).await?;
            if let Some(document) = &showing.document {
                self.events.emit(Event::Delivered { output: showing.output, name: document.name.clone() });
            }
            self.report_showing(&showing);
        }
        Ok(())
    }
}
