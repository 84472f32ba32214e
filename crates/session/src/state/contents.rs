//! What fills the window, for the user.

use uncut_protocol::{Item, Unread};

use super::{CAUTIOUS_BYTES_PER_TOKEN, State, estimate};
use crate::Section;
use crate::history_item::{HistoryItem, Source};
use crate::short_line::one_short_line;

/// One part of the next request.
pub struct ContextPart {
    pub kind: &'static str,
    /// Tells it from others of its kind. Empty for a layer of the prompt.
    pub name: String,
    /// A cautious estimate.
    pub tokens: u64,
}

impl State {
    /// In the request's order.
    pub fn contents(&self) -> Vec<ContextPart> {
        let prompt = self.setup().map_or(0, |setup| setup.base_prompt.len() as u64 / CAUTIOUS_BYTES_PER_TOKEN);
        let head = [("tools", self.setup_tokens() - prompt), ("base prompt", prompt)];
        let head = head.map(|(kind, tokens)| ContextPart { kind, name: String::new(), tokens });
        let item = |live: &HistoryItem| ContextPart {
            kind: kind(&live.source),
            name: self.name(live),
            tokens: estimate(&live.item),
        };
        head.into_iter().chain(self.history.live.iter().map(item)).collect()
    }

    /// The documents with parts that the model will not have seen after the next request.
    pub fn unread(&self) -> Vec<Unread> {
        self.facts.ledger.debts_once_confirmed().iter().map(|debt| debt.unread()).collect()
    }

    fn name(&self, live: &HistoryItem) -> String {
        match (&live.source, &*live.item) {
            (Source::Context(_), _) | (_, Item::Update(_)) => String::new(),
            (Source::Output(id), _) => {
                let made_by = self.facts.outputs.iter().find(|(output, _)| output == id);
                made_by.map_or(id.to_string(), |(_, made_by)| format!("{id} {made_by}"))
            }
            (_, Item::Message(message)) => one_short_line(&message.text),
            (_, Item::Result(result)) => result.name.clone(),
            (_, Item::Reply(reply)) => {
                one_short_line(reply.texts().chain(reply.calls().map(|call| &*call.name)).next().unwrap_or("reasoning"))
            }
        }
    }
}

fn kind(source: &Source) -> &'static str {
    match source {
        Source::Context(Section::BasePrompt) => "base prompt",
        Source::Context(Section::Permissions | Section::Mode) => "permissions",
        Source::Context(Section::DeveloperInstructions) => "developer instructions",
        Source::Context(Section::ProjectInstructions) => "AGENTS.md",
        Source::Context(Section::Skills) => "skills",
        Source::Context(Section::McpServers) => "MCP servers",
        Source::Context(_) => "environment",
        Source::User => "your messages",
        Source::Model => "replies",
        Source::Output(_) => "outputs",
        Source::Note | Source::Update => "notes",
        Source::Summary | Source::OpaqueSummary(_) => "summary",
    }
}
