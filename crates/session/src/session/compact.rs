//! Compaction: deciding what to keep, and logging the new history as references to old records.

use std::sync::Arc;

use uncut_protocol::{Item, Message, Reply, ReplyPart, Role};

use super::{Session, handover};
use crate::facts::Facts;
use crate::history_item::{CompactedItem, HistoryItem, Source};
use crate::state::estimate;
use crate::{Compaction, CompactionCause, Entry, Error, Section};

const MAX_CARRIED_CHANGES: usize = 200;

/// What stands for the dropped part of the history.
pub enum Summary {
    /// The provider's own compaction.
    Opaque(Vec<ReplyPart>),
    Written(String),
    /// A digest made without a model.
    None,
}

/// How much a compaction keeps beside the summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// The user's messages and the results that the model has yet to see, as far as the window allows.
    Usual,
    /// Only the user's latest message.
    Least,
}

impl Session {
    /// Replaces the live context with a shorter one. Returns false, and logs nothing, if it would be no shorter.
    pub fn compact(&mut self, cause: CompactionCause, summary: Summary, keep: Keep) -> Result<bool, Error> {
        let (setup, setup_place) = self.state.setup.clone().ok_or(Error::NoSetup)?;
        // The outputs that show parts of a copied file are about to leave the ledger.
        if self.state.facts.ledger.unread_copies().next().is_some() {
            self.unread()?;
        }
        let live = &self.state.history.live;
        let (older, unseen) = live.split_at(self.state.unseen_start());
        let share = if keep == Keep::Usual { self.window() / 3 } else { 0 };
        let keeps_unseen = tokens(unseen.iter().filter(|live| live.source != Source::User)) <= share;
        let (messages, omitted) = user_messages(live, share);

        let mut facts = self.state.facts.clone();
        facts.ledger.carry_over(keeps_unseen, &facts.outputs);
        let report = handover::report(&facts, omitted, &self.store)?;
        let digest = || handover::digest(if keeps_unseen { older } else { live }, self.window() / 8);
        let summary = match summary {
            Summary::Written(text) => note(Source::Summary, handover::written(&text)),
            Summary::None => note(Source::Summary, digest()),
            Summary::Opaque(parts) => {
                let item = Arc::new(Item::Reply(Reply { origin: setup.origin.clone(), parts }));
                HistoryItem { item, source: Source::OpaqueSummary(digest()), place: None }
            }
        };

        let mut history: Vec<_> = self.current_layers().cloned().collect();
        history.extend(messages.iter().filter(|&&at| at < older.len()).map(|&at| live[at].clone()));
        history.extend([summary, note(Source::Note, report)]);
        let updates = self.state.history.updates().map(|update| Arc::new(Item::Update(update)));
        history.extend(updates.map(|item| HistoryItem { item, source: Source::Update, place: None }));
        let is_kept = |at: usize| match live[at].source {
            Source::User => messages.contains(&at),
            Source::Context(_) | Source::Update | Source::Summary | Source::OpaqueSummary(_) => false,
            _ => keeps_unseen,
        };
        history.extend((older.len()..live.len()).filter(|&at| is_kept(at)).map(|at| live[at].clone()));

        let tokens_before = self.state.context_tokens();
        // A provider's count includes reasoning, which the estimate cannot see.
        let frees_reasoning = older.iter().any(|live| live.source == Source::Model)
            && self.state.setup_tokens() + tokens(&history) < tokens_before;
        if tokens(&history) >= tokens(live) && !frees_reasoning && cause != CompactionCause::Requested {
            return Ok(false);
        }
        let history =
            history.into_iter().map(|live| live.place.map_or(CompactedItem::New(live), CompactedItem::Kept)).collect();
        let compaction = Compaction { cause, tokens_before, setup: setup_place, history, facts: bounded(facts) };
        self.append(Entry::Compacted(Box::new(compaction)))?;
        Ok(true)
    }

    /// The latest version of each layer of the prompt, in the layers' order.
    fn current_layers(&self) -> impl Iterator<Item = &HistoryItem> {
        let latest =
            |section: &Section| self.state.history.live.iter().rfind(|live| live.source == Source::Context(*section));
        self.state.sections.iter().filter(|(_, text)| !text.is_empty()).filter_map(move |(section, _)| latest(section))
    }
}

/// The positions of the user's messages that fit in `budget`, and how many do not. The latest always stays. Next
/// comes the first, which usually holds the task, and then the others from the newest back.
fn user_messages(live: &[HistoryItem], budget: u64) -> (std::collections::BTreeSet<usize>, usize) {
    let all: Vec<_> = (0..live.len()).filter(|&at| live[at].source == Source::User).collect();
    let (mut kept, mut used) = (std::collections::BTreeSet::new(), 0);
    for &at in all.last().into_iter().chain(all.first()).chain(all.iter().rev()) {
        let cost = estimate(&live[at].item);
        if (kept.is_empty() || used + cost <= budget) && kept.insert(at) {
            used += cost;
        }
    }
    let omitted = all.len() - kept.len();
    (kept, omitted)
}

fn tokens<'a>(live: impl IntoIterator<Item = &'a HistoryItem>) -> u64 {
    live.into_iter().map(|live| estimate(&live.item)).sum()
}

fn note(source: Source, text: String) -> HistoryItem {
    HistoryItem { item: Arc::new(Item::Message(Message::new(Role::User, text))), source, place: None }
}

/// Each compaction logs the facts again, so they must not grow with the session.
fn bounded(mut facts: Facts) -> Facts {
    facts.changes = facts.changes.into_iter().take(MAX_CARRIED_CHANGES).collect();
    facts
}
