//! Going on without an item that the provider rejected.

use uncut_protocol::{Item, Rejected};

use super::Session;
use crate::history_item::Source;
use crate::{BreakCause, Entry, Error};

/// What came of setting a rejected item aside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetAside {
    Nothing,
    Something,
    /// The text of the user's latest message, without which the turn makes no sense.
    TheRequest,
}

impl Session {
    /// Keeps what the provider rejected out of later requests. The log keeps it.
    pub fn set_aside(&mut self, rejected: Rejected) -> Result<SetAside, Error> {
        let (history, live) = (&self.state.history, &self.state.history.live);
        let Some(index) = history.find_rejected(rejected) else { return Ok(SetAside::Nothing) };
        let loses_text = matches!(&*live[index].item, Item::Message(message) if message.images.is_empty());
        let has_system_messages = self.state.setup().is_some_and(|setup| setup.capabilities.system_messages);
        let outcome = match live[index].source {
            Source::Context(_) if has_system_messages && index >= history.preamble() => return self.stop_appending(),
            // Working on without the rules would be worse than stopping.
            Source::Context(_) => return Ok(SetAside::Nothing),
            Source::Update => return self.stop_appending(),
            Source::User if loses_text && live[index + 1..].iter().all(|later| later.source != Source::User) => {
                SetAside::TheRequest
            }
            _ => SetAside::Something,
        };
        self.append(Entry::SetAside { rejected })?;
        Ok(outcome)
    }

    /// The provider refused one of its own kinds of appended item, so the session goes on without them.
    fn stop_appending(&mut self) -> Result<SetAside, Error> {
        let mut setup = self.state.setup_in_force().ok_or(Error::NoSetup)?;
        setup.capabilities.configuration_updates = false;
        setup.capabilities.system_messages = false;
        setup.capabilities.effort_messages = false;
        self.break_cache(BreakCause::SettingChanged, setup).map(|()| SetAside::Something)
    }
}
