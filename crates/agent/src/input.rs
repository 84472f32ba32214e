//! Taking the user's input into the history.

use uncut_protocol::{Event, Input, Message, Moment, Reaction, Role};

use crate::agent::Agent;
use crate::step::Step;

impl Agent {
    /// Adds what the user has sent since the last request. A refusal of it does not end the turn.
    pub(crate) async fn add_waiting_inputs(&mut self) -> Step<()> {
        while let Some(input) = self.handle.next_input() {
            if let Some(refusal) = self.add_input(input).await? {
                self.events.emit(Event::Warning(refusal));
            }
        }
        Ok(())
    }

    /// Returns the reason if an extension refuses the input.
    pub(crate) async fn add_input(&mut self, input: Input) -> Step<Option<String>> {
        let refusal = self.log_input(input.clone()).await;
        if !matches!(refusal, Ok(None)) {
            self.events.emit(Event::Unused(input));
        }
        refusal
    }

    async fn log_input(&mut self, Input { text, images, piped }: Input) -> Step<Option<String>> {
        let reaction = if text.is_empty() { Reaction::default() } else { self.react_to(Moment::Prompt(&text)).await? };
        if reaction.refusal.is_some() {
            return Ok(reaction.refusal);
        }
        if !text.is_empty() || !images.is_empty() {
            let sent = reaction.prompt.unwrap_or_else(|| text.clone());
            self.session.add_user_message(Message { role: Role::User, text: sent, images })?;
            self.events.emit(Event::Heard(text));
        }
        if let Some(output) = piped {
            let showing = self.on_blocking_pool(move |session| session.add_piped_input(output)).await?;
            self.report_showing(&showing);
        }
        Ok(None)
    }
}
