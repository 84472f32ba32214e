//! What a session can do about documents that the model left unread.

use std::io;

use uncut_protocol::{BYTES_PER_TOKEN, OutputId, Unread};

use super::Session;
use crate::error::IoContext;
use crate::gate::{self, Gated};
use crate::ledger::{Account, Ledger};
use crate::{Entry, Error, NoteKind, Store};

impl Session {
    /// The documents with parts that the model never saw, in this output or any other.
    pub fn unread(&mut self) -> Result<Vec<Unread>, Error> {
        self.update_copies()?;
        for find in [Ledger::find_settlements, Ledger::find_parts_owed_by_copies] {
            let settlements = find(&self.state.facts.ledger, &self.store).at("read outputs in", &self.folder)?;
            for (output, ranges) in settlements {
                self.append(Entry::Settled { output, ranges, copy: None })?;
            }
        }
        Ok(self.unsettled())
    }

    /// The same as the ledger stands, without looking for the unseen parts in other outputs.
    pub(super) fn unsettled(&self) -> Vec<Unread> {
        self.state.facts.ledger.debts().map(Account::unread).collect()
    }

    /// Appends one message about every unread document that had none yet, and returns those.
    pub fn remind_of_unread(&mut self) -> Result<Vec<Unread>, Error> {
        self.unread()?;
        let debts: Vec<_> = self.state.facts.ledger.debts().filter(|debt| !debt.reminded).collect();
        if debts.is_empty() {
            return Ok(Vec::new());
        }
        let mut text = String::from("You answered without having received all of these:\n");
        for debt in &debts {
            text.push_str(&describe_debt(&self.store, debt).at("read", &self.store.path(debt.output))?);
        }
        text.push_str(
            "Read every part that your answer depends on. If it depends on none (a lock file, say), tell the user why. \
             Then give your full answer again: it replaces the one above.",
        );
        let unread: Vec<_> = debts.into_iter().map(Account::unread).collect();
        self.add_note(NoteKind::UnreadReminder(unread.iter().map(|unread| unread.output).collect()), text)?;
        Ok(unread)
    }

    /// Appends a document's unread parts, page by page, while they fit. Returns whether any did.
    pub fn deliver_unread(&mut self, output: OutputId) -> Result<bool, Error> {
        let debt = self.state.facts.ledger.debts().find(|debt| debt.output == output).cloned();
        let Some(Account { document, owed, .. }) = debt else { return Ok(false) };
        let lead =
            format!("You answered without this part of {}. Read it, then give your full answer again.", document.name);
        let path = self.store.path(output);
        let (stored, mut delivered) = (self.store.open(output).at("read", &path)?, false);
        for mut span in owed.iter() {
            span.end = span.end.min(stored.len);
            // Half of the room stays free, for the model to act on what it reads.
            while !span.is_empty() && self.limit_bytes().min(span.end - span.start) * 2 <= self.room_bytes() {
                let Gated { text, showing } =
                    gate::page_again(&stored, span.clone(), None, document.first_line, self.limit_bytes())
                        .at("read", &path)?;
                span.start += showing.shown.bytes() + showing.described.bytes();
                self.append(Entry::Delivery { text: format!("{lead}\n{text}"), showing, process: None })?;
                delivered = true;
            }
        }
        Ok(delivered)
    }
}

pub(super) fn describe_debt(store: &Store, debt: &Account) -> io::Result<String> {
    let stored = store.open(debt.output)?;
    let first = debt.owed.iter().next().unwrap_or_default();
    let to_line = (first.end < stored.len).then(|| stored.line_at(first.end.saturating_sub(1))).transpose()?;
    let (name, left, size) = (&debt.document.name, debt.owed.bytes(), debt.size);
    let (tokens, call) = (left.div_ceil(BYTES_PER_TOKEN), gate::next_call(&stored, first.start, to_line)?);
    let mut line = format!("- {name}: {left} of {size} bytes left, about {tokens} tokens. Next: {call}\n");
    for later in debt.owed.iter().skip(1).take(8) {
        let to_line = stored.line_at(later.end.saturating_sub(1))?;
        line.push_str(&format!("  then {}\n", gate::next_call(&stored, later.start, Some(to_line))?));
    }
    Ok(line)
}
