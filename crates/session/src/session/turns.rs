//! The start and the end of a turn. No call stays unanswered across either.

use uncut_protocol::{TurnEnd, Unread};

use super::Session;
use crate::{Entry, Error, space};

impl Session {
    pub fn start_turn(&mut self) -> Result<(), Error> {
        space::keep_reserve(&self.folder);
        self.answer_open_calls()?;
        self.append(Entry::TurnStarted { cwd: self.cwd.clone() })
    }

    /// Closes the turn and syncs the log. Returns what stayed unread.
    pub fn end_turn(&mut self, end: TurnEnd) -> Result<Vec<Unread>, Error> {
        self.answer_open_calls()?;
        let unread = match self.unread() {
            // The turn must end all the same. Parts that were read another way are settled by the next one.
            Err(Error::Interrupted) => self.unsettled(),
            unread => unread?,
        };
        self.append(Entry::TurnEnded { end, unread: unread.clone() })?;
        self.log.sync()?;
        Ok(unread)
    }
}
