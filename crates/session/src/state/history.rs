//! The items of the next request. Whatever is pushed, each call ends up with exactly one result.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use uncut_protocol::{
    Call, Content, Format, Image, Item, Message, OutputId, Rejected, Reply, Role, ToolResult, Update,
};

use crate::history_item::{CompactedItem, HistoryItem, RecordRef, Source};
use crate::ledger::Ledger;

/// Code and other dense text has fewer bytes to a token than the four that limits assume.
pub(crate) const CAUTIOUS_BYTES_PER_TOKEN: u64 = 3;
const TOKENS_PER_IMAGE: u64 = 2500;

#[derive(Default)]
pub(crate) struct History {
    pub live: Vec<HistoryItem>,
    /// Calls with no result yet, each with its output once it has started.
    pub open_calls: VecDeque<(Call, Option<OutputId>)>,
    tokens: u64,
}

impl History {
    pub fn items(&self) -> impl DoubleEndedIterator<Item = &Arc<Item>> {
        self.live.iter().map(|live| &live.item)
    }

    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// How many layers of the prompt open the history.
    pub fn preamble(&self) -> usize {
        self.live.iter().take_while(|live| matches!(live.source, Source::Context(_))).count()
    }

    /// All the appended updates, merged into one.
    pub fn updates(&self) -> Option<Update> {
        self.items().filter_map(|item| as_update(item)).cloned().reduce(Update::then)
    }

    pub fn drop_updates(&mut self) {
        self.live.retain(|live| live.source != Source::Update);
        self.recount();
    }

    pub fn push(&mut self, item: Item, source: Source, place: RecordRef) {
        self.push_item(HistoryItem { item: Arc::new(item), source, place: Some(place) });
    }

    /// Keeps calls and results paired even where a damaged record has lost one of them.
    fn push_item(&mut self, mut live: HistoryItem) {
        let answered = match &*live.item {
            Item::Result(result) => self.open_calls.iter().position(|(call, _)| call.id == result.call_id),
            _ => None,
        };
        for _ in 0..answered.unwrap_or(self.open_calls.len()) {
            self.answer_with_damage();
        }
        match &*live.item {
            Item::Result(_) if answered.is_some() => {
                self.open_calls.pop_front();
            }
            Item::Result(ToolResult { name, text, images, .. }) => {
                let text = format!("[The result of a call to {name} whose record is damaged:]\n{text}");
                live.item = Arc::new(Item::Message(Message { role: Role::User, text, images: images.clone() }));
            }
            Item::Reply(reply) => self.open_calls.extend(reply.calls().map(|call| (call.clone(), None))),
            // Providers refuse two updates in a row.
            Item::Update(later) => {
                if let Some(last) = self.live.pop_if(|last| last.source == Source::Update) {
                    self.tokens -= estimate(&last.item);
                    let merged = as_update(&last.item).cloned().unwrap_or_default().then(later.clone());
                    live = HistoryItem { item: Arc::new(Item::Update(merged)), source: Source::Update, place: None };
                }
            }
            Item::Message(_) => {}
        }
        self.tokens += estimate(&live.item);
        self.live.push(live);
    }

    fn answer_with_damage(&mut self) {
        let Some((call, output)) = self.open_calls.front() else { return };
        let stored = output.map_or(String::new(), |id| format!(" Any output is stored as {id}."));
        let result = ToolResult::new(call, format!("[The record of this result is damaged: outcome unknown.{stored}]"));
        self.push_item(HistoryItem { item: Arc::new(Item::Result(result)), source: Source::Note, place: None });
    }

    pub fn mark_started(&mut self, call_id: &str, output: OutputId) {
        if let Some((_, started)) = self.open_calls.iter_mut().find(|(call, _)| call.id == call_id) {
            *started = Some(output);
        }
    }

    pub fn rebuilt(&self, pieces: Vec<CompactedItem>) -> Self {
        let by_seq: HashMap<_, _> = self.live.iter().filter_map(|live| Some((live.place?.seq, live))).collect();
        let mut history = Self::default();
        for piece in pieces {
            match piece {
                CompactedItem::Kept(place) => {
                    if let Some(&live) = by_seq.get(&place.seq) {
                        history.push_item(live.clone());
                    }
                }
                CompactedItem::New(live) => history.push_item(live),
            }
        }
        history.drop_raw_parts(0);
        history
    }

    pub fn rewind(&mut self, kept: usize, restored: Vec<HistoryItem>) {
        let earlier = std::mem::take(self).live.into_iter().take(kept);
        for live in earlier.chain(restored) {
            self.push_item(live);
        }
    }

    /// Drops the providers' own JSON from the replies at `from` and after. Reasoning is signed together with
    /// everything ahead of it, so it cannot be sent once any of that has changed.
    pub fn drop_raw_parts(&mut self, from: usize) {
        for live in self.live.iter_mut().skip(from).filter(|live| live.source == Source::Model) {
            if let Item::Reply(Reply { parts, .. }) = Arc::make_mut(&mut live.item) {
                parts.retain(|part| matches!(part.content, Content::Text(_) | Content::Call(_)));
                for part in parts {
                    part.raw = None;
                }
            }
        }
        self.recount();
    }

    pub fn replace_opaque_summary(&mut self) {
        for live in &mut self.live {
            if let Source::OpaqueSummary(text) = &live.source {
                let item = Arc::new(Item::Message(Message::new(Role::User, text)));
                *live = HistoryItem { item, source: Source::Summary, place: None };
            }
        }
        self.recount();
    }

    /// The item that a rejection is about, if setting it aside would change the request.
    pub fn find_rejected(&self, rejected: Rejected) -> Option<usize> {
        match rejected {
            Rejected::Sealed => self.items().position(|item| has_raw_parts(item)),
            Rejected::Image => self.live.iter().rposition(|live| !images(&live.item).is_empty()),
            Rejected::Item(index) => (index < self.live.len()).then_some(index),
        }
    }

    pub fn set_aside(&mut self, rejected: Rejected, ledger: &mut Ledger) {
        let Some(index) = self.find_rejected(rejected) else { return };
        let live = &mut self.live[index];
        if matches!(live.source, Source::OpaqueSummary(_)) {
            self.replace_opaque_summary();
        } else if !has_raw_parts(&live.item) {
            let mut note = String::from("[The provider rejected what stood here, so it is set aside.]");
            if let Source::Output(output) = live.source {
                note += &format!(" It is stored as {output}.");
                ledger.withdraw(output);
            }
            live.place = None;
            blank(Arc::make_mut(&mut live.item), note);
        }
        self.drop_raw_parts(index);
    }

    fn recount(&mut self) {
        self.tokens = self.items().map(|item| estimate(item)).sum();
    }
}

/// Takes an item's images, or if it has none, its text. Calls keep their ids, so results still pair with them.
fn blank(item: &mut Item, note: String) {
    match item {
        Item::Message(Message { text, images, .. }) | Item::Result(ToolResult { text, images, .. }) => {
            if images.is_empty() {
                *text = note;
            } else {
                images.clear();
                text.push_str("\n[The provider rejected the image that was here.]");
            }
        }
        Item::Reply(reply) => {
            for part in &mut reply.parts {
                match &mut part.content {
                    Content::Call(call) => {
                        call.input = "{}".into();
                        call.name.retain(|c| c.is_ascii_alphanumeric() || c == '_');
                    }
                    content => *content = Content::Text(note.clone()),
                }
            }
        }
        Item::Update(_) => {}
    }
}

fn as_update(item: &Item) -> Option<&Update> {
    match item {
        Item::Update(update) => Some(update),
        _ => None,
    }
}

fn has_raw_parts(item: &Item) -> bool {
    matches!(item, Item::Reply(reply) if reply.parts.iter().any(|part| part.raw.is_some()))
}

fn images(item: &Item) -> &[Image] {
    match item {
        Item::Message(Message { images, .. }) | Item::Result(ToolResult { images, .. }) => images,
        _ => &[],
    }
}

pub(crate) fn estimate(item: &Item) -> u64 {
    let bytes = match item {
        Item::Message(Message { text, .. }) | Item::Result(ToolResult { text, .. }) => text.len(),
        Item::Reply(reply) => {
            let size = |content: &Content| match content {
                Content::Text(text) | Content::Reasoning(text) => text.len(),
                Content::Call(call) => call.name.len() + call.input.len(),
                _ => 0,
            };
            reply.parts.iter().map(|part| size(&part.content)).sum()
        }
        Item::Update(Update { format: Some(Format::Schema(schema)), .. }) => schema.to_string().len(),
        Item::Update(_) => 0,
    };
    let framing = 8;
    bytes as u64 / CAUTIOUS_BYTES_PER_TOKEN + images(item).len() as u64 * TOKENS_PER_IMAGE + framing
}
