//! What a log adds up to. No I/O happens here, so a request is the same live, resumed or replayed.

pub(crate) mod contents;
mod history;
mod room;
mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;

use uncut_protocol::{Budget, CacheMiss, Goal, Item, Message, MissCause, Request, Role, Setup, Spending, ToolResult};

pub(crate) use self::history::{CAUTIOUS_BYTES_PER_TOKEN, History, estimate};
pub(crate) use self::room::{MIN_ROOM_BYTES, compaction_limit};
use crate::facts::Facts;
use crate::history_item::{RecordRef, Source};
use crate::short_line::one_short_line;
use crate::{BreakCause, Compaction, Entry, NoteKind, Record, Rewind, Section, Showing};

#[derive(Default)]
pub struct State {
    pub(crate) next_seq: u64,
    pub(crate) setup: Option<(Arc<Setup>, RecordRef)>,
    pub(crate) history: History,
    pub(crate) sections: BTreeMap<Section, String>,
    pub(crate) facts: Facts,
    /// The provider's last count, and the history's estimate at that moment.
    counted: Option<(u64, u64)>,
    /// The estimate just after the last compaction.
    pub(crate) compacted_tokens: u64,
}

impl State {
    pub fn request(&self) -> Option<Request> {
        self.request_with(self.history.items().cloned().collect())
    }

    /// `items` must start with the same layers of the prompt as the history.
    fn request_with(&self, items: Vec<Arc<Item>>) -> Option<Request> {
        Some(Request { preamble: self.history.preamble(), ..Request::new(Arc::clone(self.setup()?), items) })
    }

    /// The setup with the appended updates applied.
    pub fn setup_in_force(&self) -> Option<Setup> {
        Some(self.history.updates().unwrap_or_default().applied_to(self.setup()?))
    }

    /// That of [`Self::setup_in_force`].
    pub fn reasoning_effort(&self) -> Option<String> {
        let updated = self.history.updates().and_then(|update| update.reasoning_effort);
        updated.or_else(|| self.setup()?.reasoning_effort.clone())
    }

    pub fn setup(&self) -> Option<&Arc<Setup>> {
        self.setup.as_ref().map(|(setup, _)| setup)
    }

    /// The provider's last count, plus a cautious estimate of what was added since.
    pub fn context_tokens(&self) -> u64 {
        match self.counted {
            Some((counted, estimated_then)) => {
                counted.saturating_add(self.history.tokens().saturating_sub(estimated_then))
            }
            None => self.setup_tokens() + self.history.tokens(),
        }
    }

    /// How full the last compaction left the context, or 0.
    pub fn compacted_tokens(&self) -> u64 {
        self.compacted_tokens
    }

    /// The sum over every request of the session.
    pub fn spent(&self) -> Spending {
        self.facts.meter.spent
    }

    pub fn budget(&self) -> Budget {
        self.facts.meter.budget
    }

    /// Set if the latest reply's request missed the cache.
    pub fn last_cache_miss(&self) -> Option<CacheMiss> {
        self.facts.meter.last_miss
    }

    /// What the model was last told in this layer of the prompt.
    pub fn context(&self, section: Section) -> &str {
        self.sections.get(&section).map_or("", String::as_str)
    }

    /// Whether the last turn stopped before the model's answer.
    pub fn is_unfinished(&self) -> bool {
        self.facts.is_unfinished
    }

    /// The [outcome](uncut_protocol::TurnEnd::outcome) of the last turn, if that has ended.
    pub fn outcome(&self) -> Option<&str> {
        self.facts.outcome.as_deref()
    }

    /// Set until its check has passed.
    pub fn goal(&self) -> Option<&Goal> {
        self.facts.goal.as_ref()
    }

    /// The text of the newest item, if that is a reply.
    pub fn last_answer(&self) -> Option<&str> {
        match &**self.history.items().next_back()? {
            Item::Reply(reply) => reply.texts().last(),
            _ => None,
        }
    }

    /// The newest item, if it is a result.
    pub fn last_result(&self) -> Option<&ToolResult> {
        match &**self.history.items().next_back()? {
            Item::Result(result) => Some(result),
            _ => None,
        }
    }

    pub fn apply(&mut self, record: Record) {
        self.measure(&record);
        self.next_seq = self.next_seq.max(record.seq.saturating_add(1));
        let place = RecordRef { seq: record.seq, offset: record.offset };
        let message = |role, text| Item::Message(Message::new(role, text));
        match record.entry {
            Entry::Setup(setup) => {
                if self.setup().is_some_and(|old| old.origin != setup.origin) {
                    self.history.replace_opaque_summary();
                }
                self.setup = Some((setup, place));
            }
            Entry::CacheBreak(_) => {
                self.history.drop_updates();
                self.history.drop_raw_parts(0);
                self.counted = None;
            }
            Entry::Context { section, text, lead } => {
                let role = if section < Section::ProjectInstructions { Role::Developer } else { Role::User };
                self.history.push(message(role, lead + &text), Source::Context(section), place);
                self.sections.insert(section, text);
            }
            Entry::Update(update) => self.history.push(Item::Update(update), Source::Update, place),
            Entry::User(message) => {
                self.facts.ledger.reopen_named(&message.text, &self.facts.changes);
                self.history.push(Item::Message(message), Source::User, place);
            }
            Entry::Note { kind, text } => {
                if let NoteKind::UnreadReminder(outputs) = kind {
                    for output in outputs {
                        self.facts.ledger.mark_reminded(output);
                    }
                }
                self.history.push(message(Role::User, text), Source::Note, place);
            }
            Entry::Delivery { text, showing, process } => {
                self.history.push(message(Role::User, text), Source::Output(showing.output), place);
                self.facts.open_nested_calls.remove(&showing.output.0);
                self.facts.show(showing, process, || "input".into());
            }
            Entry::Reply { reply, usage, .. } => {
                self.facts.ledger.confirm();
                self.history.push(Item::Reply(reply), Source::Model, place);
                if let Some(usage) = usage.filter(|usage| usage.input > 0) {
                    self.counted = Some((usage.total(), self.history.tokens()));
                }
            }
            Entry::CallStarted { call_id, output } => {
                self.facts.last_output = self.facts.last_output.max(output.0);
                self.history.mark_started(&call_id, output);
            }
            Entry::Result { result, showing, process, changes, plan } => {
                self.facts.add_effects(&changes, plan);
                let source = Source::Output(showing.output);
                self.facts.show(showing, process, || result.name.clone());
                self.history.push(Item::Result(result), source, place);
            }
            Entry::NestedCall { name, input, output } => {
                self.facts.last_output = self.facts.last_output.max(output.0);
                self.facts.open_nested_calls.insert(output.0, one_short_line(&format!("{name} {input}")));
            }
            Entry::NestedResult { name, output, call, new, process, changes, plan, .. } => {
                self.facts.open_nested_calls.remove(&call.unwrap_or(output).0);
                self.facts.add_effects(&changes, plan);
                let showing = Showing::new(output, new);
                self.facts.track(&showing, process, || name);
            }
            Entry::Spawned { .. } => {
                let Facts { mut meter, last_output, outputs, .. } = std::mem::take(&mut self.facts);
                meter.spent = Spending::default();
                self.facts = Facts { meter, last_output, outputs, ..Facts::default() };
            }
            Entry::Settled { output, ranges, copy } => {
                if let Some(copy) = copy {
                    self.facts.last_output = self.facts.last_output.max(output.0);
                    self.facts.ledger.add_copy(output, copy);
                }
                self.facts.ledger.settle(output, &ranges);
            }
            Entry::Changes(changes) => self.facts.add_effects(&changes.files, None),
            Entry::SetAside { rejected, .. } => {
                self.history.set_aside(rejected, &mut self.facts.ledger);
                self.counted = None;
            }
            Entry::Compacted(compaction) => self.compact(*compaction),
            Entry::Rewound(rewind) => self.rewind(*rewind),
            Entry::Goal { goal } => self.facts.goal = goal,
            Entry::TurnStarted { .. } => (self.facts.is_unfinished, self.facts.outcome) = (true, None),
            Entry::TurnEnded { end, .. } => {
                (self.facts.is_unfinished, self.facts.outcome) = (end.answer().is_none(), Some(end.outcome().into()));
            }
            Entry::Start(_)
            | Entry::Aside { .. }
            | Entry::Budget(_)
            | Entry::Resumed { .. }
            | Entry::Forked { .. }
            | Entry::Checkpoint(_)
            | Entry::Unrecorded(_)
            | Entry::Fault { .. } => {}
        }
    }

    fn measure(&mut self, Record { at, entry, .. }: &Record) {
        let (billing, meter) = (self.setup().map(|setup| setup.billing).unwrap_or_default(), &mut self.facts.meter);
        match entry {
            Entry::Resumed { .. } | Entry::Forked { .. } => meter.stop_clock(),
            Entry::TurnStarted { .. } => meter.start_clock(*at),
            Entry::Budget(budget) => meter.budget = *budget,
            Entry::Reply { usage, .. } => meter.add_step(&billing, *usage, *at),
            Entry::Aside { usage, .. } => meter.add_aside(&billing, *usage),
            Entry::CacheBreak(BreakCause::ModelChanged) => meter.note_break(MissCause::ModelChanged),
            Entry::CacheBreak(_) => meter.note_break(MissCause::SettingChanged),
            Entry::Rewound(_) => meter.note_break(MissCause::Rewind),
            Entry::SetAside { .. } => meter.note_break(MissCause::SetAside),
            _ => {}
        }
        meter.tick(*at);
        if matches!(entry, Entry::TurnEnded { .. }) {
            meter.stop_clock();
        }
    }

    fn compact(&mut self, compaction: Compaction) {
        self.history = self.history.rebuilt(compaction.history);
        // A layer that a rewind restored has no record of its own for a resume to read.
        for live in &self.history.live {
            if let (Source::Context(section), Item::Message(message)) = (&live.source, &*live.item) {
                self.sections.entry(*section).or_insert_with(|| message.text.clone());
            }
        }
        self.sections.retain(|_, text| !text.is_empty());
        self.facts = compaction.facts;
        self.facts.meter.note_break(MissCause::Compaction);
        self.counted = None;
        self.compacted_tokens = self.context_tokens();
    }

    fn rewind(&mut self, rewind: Rewind) {
        self.history.rewind(rewind.kept, rewind.restored);
        self.sections.extend(rewind.sections);
        self.facts.plan = rewind.plan;
        self.facts.ledger = rewind.ledger;
        self.facts.is_unfinished = rewind.is_unfinished;
        self.counted = None;
        self.compacted_tokens = rewind.compacted_tokens;
    }

    pub(crate) fn setup_tokens(&self) -> u64 {
        let Some(setup) = self.setup() else { return 0 };
        let tools = setup.tools.iter().map(|tool| tool.description.len() + tool.parameters.to_string().len());
        (setup.base_prompt.len() + tools.sum::<usize>()) as u64 / CAUTIOUS_BYTES_PER_TOKEN
    }
}
