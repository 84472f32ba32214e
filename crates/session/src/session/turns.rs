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
        self.end_turn_with(end, Vec::new())
    }

    /// The same, counting what sub-agents have left unread too.
    pub fn end_turn_with(&mut self, end: TurnEnd, unread_below: Vec<Unread>) -> Result<Vec<Unread>, Error> {
        self.answer_open_calls()?;
        let mut unread = match self.unread() {
            // The turn must end all the same. Parts that were read another way are settled by the next one.
            Err(Error::Interrupted) => self.unsettled(),
            unread => unread?,
        };
        unread.extend(unread_below);
        self.append(Entry::TurnEnded { end, unread: unread.clone() })?;
        self.log.sync()?;
        Ok(unread)
    }
}
