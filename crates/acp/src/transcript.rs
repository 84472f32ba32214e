//! The words of a conversation: messages, reasoning, the plan and uncut's own remarks.

use agent_client_protocol::v1::schema::{
    ContentChunk, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate,
};
use uncut_protocol::{Delta, Event, PlanStep, StepStatus};

use crate::editor::Editor;

#[derive(Default)]
pub struct Transcript {
    /// Editors join chunks of one speaker that follow each other.
    latest: Option<Speaker>,
    paragraph_ended: bool,
    /// The speakers that this reply streamed. Their whole texts would be repeats.
    streamed: Vec<Speaker>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    User,
    Agent,
    Thought,
}

impl Transcript {
    pub fn on(&mut self, event: &Event, editor: &Editor) {
        match event {
            Event::Delta(Delta::Text(text)) => self.stream(Speaker::Agent, text, editor),
            Event::Delta(Delta::Reasoning(text)) => self.stream(Speaker::Thought, text, editor),
            Event::Message(text) => self.whole(Speaker::Agent, text, editor),
            Event::Reasoning(text) => self.whole(Speaker::Thought, text, editor),
            Event::Plan(steps) => editor.tell(SessionUpdate::Plan(Plan::new(steps.iter().map(entry).collect()))),
            Event::CallStarted { .. } => *self = Self::default(),
            Event::Retrying { attempt, of, wait, cause } => {
                // The protocol cannot take a chunk back.
                let void = if self.streamed.is_empty() { "" } else { " The unfinished reply above is void." };
                self.streamed.clear();
                self.remark(&format!("{cause}\nRetry {attempt} of {of} in {:.1} s.{void}", wait.as_secs_f64()), editor);
            }
            Event::Compacted { tokens_before, tokens_after } => {
                self.remark(&format!("Compacted from about {tokens_before} to {tokens_after} tokens."), editor);
            }
            Event::CacheMiss { miss, repeated: false } => self.remark(&miss.to_string(), editor),
            Event::TurnEnded { unread, .. } => {
                self.streamed.clear();
                for it in unread {
                    let (unread, total) = (it.unread_bytes, it.total_bytes);
                    self.remark(
                        &format!("The model did not read {unread} of the {total} bytes of {}.", it.name),
                        editor,
                    );
                }
            }
            _ => {}
        }
    }

    /// uncut's own words, as a quotation, which sets them apart from the model's.
    pub fn remark(&mut self, text: &str, editor: &Editor) {
        self.paragraph(Speaker::Agent, &format!("> uncut: {}", text.trim().replace('\n', "\n> ")), editor);
    }

    pub fn paragraph(&mut self, speaker: Speaker, text: &str, editor: &Editor) {
        self.paragraph_ended = true;
        self.chunk(speaker, text, editor);
        self.paragraph_ended = true;
    }

    fn stream(&mut self, speaker: Speaker, text: &str, editor: &Editor) {
        if !self.streamed.contains(&speaker) {
            self.streamed.push(speaker);
        }
        self.chunk(speaker, text, editor);
    }

    fn whole(&mut self, speaker: Speaker, text: &str, editor: &Editor) {
        if !self.streamed.contains(&speaker) {
            self.paragraph(speaker, text, editor);
        }
        self.paragraph_ended = true;
    }

    fn chunk(&mut self, speaker: Speaker, text: &str, editor: &Editor) {
        let gap = if self.paragraph_ended && self.latest == Some(speaker) { "\n\n" } else { "" };
        (self.latest, self.paragraph_ended) = (Some(speaker), false);
        let chunk = ContentChunk::new(format!("{gap}{text}").into());
        editor.tell(match speaker {
            Speaker::User => SessionUpdate::UserMessageChunk(chunk),
            Speaker::Agent => SessionUpdate::AgentMessageChunk(chunk),
            Speaker::Thought => SessionUpdate::AgentThoughtChunk(chunk),
        });
    }
}

fn entry(step: &PlanStep) -> PlanEntry {
    let status = match step.status {
        StepStatus::Pending => PlanEntryStatus::Pending,
        StepStatus::InProgress => PlanEntryStatus::InProgress,
        StepStatus::Completed => PlanEntryStatus::Completed,
    };
    PlanEntry::new(&step.step, PlanEntryPriority::Medium, status)
}
