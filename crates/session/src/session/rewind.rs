//! Taking turns out of the conversation. The log keeps it.

use std::path::Path;

use uncut_protocol::Message;

use super::Session;
use crate::history_item::{HistoryItem, Source};
use crate::{BreakCause, Entry, Error, Rewind, State, records};

/// A turn in which the user said something, and that is still part of the conversation.
pub struct Turn {
    /// Among all the turns of the log, from 1.
    pub number: usize,
    /// What the user said in it.
    pub messages: Vec<Message>,
    seq: u64,
}

/// The turns of the session in `folder`, the first one first. Reads the whole log.
pub fn turns(folder: &Path) -> Result<Vec<Turn>, Error> {
    let (mut records, mut turns, mut number) = (records(folder)?, Vec::<Turn>::new(), 0);
    for record in records.by_ref() {
        match (record.entry, turns.last_mut()) {
            (Entry::TurnStarted { .. }, _) => {
                number += 1;
                turns.push(Turn { number, messages: Vec::new(), seq: record.seq });
            }
            (Entry::User(message), Some(turn)) => turn.messages.push(message),
            (Entry::Rewound(rewind), _) => turns.truncate(turns.partition_point(|turn| turn.seq < rewind.to)),
            _ => {}
        }
    }
    records.finish()?;
    turns.retain(|turn| !turn.messages.is_empty());
    Ok(turns)
}

impl Session {
    /// Reads the whole log.
    pub fn latest_turn(&self) -> Result<Option<Turn>, Error> {
        Ok(turns(&self.folder)?.pop())
    }

    /// Makes the conversation what it was before `turn`, setup and layers included. Spending stays. Call it between turns.
    pub fn rewind(&mut self, turn: &Turn) -> Result<(), Error> {
        let (mut records, mut earlier) = (records(&self.folder)?, State::default());
        for record in records.by_ref().take_while(|record| record.seq < turn.seq) {
            earlier.apply(record);
        }
        records.finish()?;
        // Encrypted reasoning is valid only under the setup that it was made with.
        let setup = earlier.setup().ok_or(Error::NoSetup)?;
        if let Some(now) = self.state.setup().filter(|now| !setup.has_prefix_of(now)) {
            let cause = if now.origin == setup.origin { BreakCause::SettingChanged } else { BreakCause::ModelChanged };
            self.break_cache(cause, (**setup).clone())?;
        }
        let (then, now) = (&earlier.history.live, &self.state.history.live);
        let kept = then.iter().zip(now).take_while(|(then, now)| is_same(then, now)).count();
        let restored: Vec<_> = then[kept..].iter().map(|live| HistoryItem { place: None, ..live.clone() }).collect();
        let touched = now[kept..].iter().chain(&restored).filter_map(|live| match live.source {
            Source::Context(section) => Some((section, earlier.sections.get(&section).cloned().unwrap_or_default())),
            _ => None,
        });
        let sections = touched.collect();
        let facts = earlier.facts;
        let (plan, ledger, is_unfinished) = (facts.plan, facts.ledger, facts.is_unfinished);
        let compacted_tokens = earlier.compacted_tokens;
        let rewind = Rewind { to: turn.seq, kept, restored, sections, plan, ledger, is_unfinished, compacted_tokens };
        self.append(Entry::Rewound(Box::new(rewind)))?;
        self.log.sync()
    }
}

fn is_same(one: &HistoryItem, other: &HistoryItem) -> bool {
    matches!((serde_json::to_vec(one), serde_json::to_vec(other)), (Ok(one), Ok(other)) if one == other)
}
