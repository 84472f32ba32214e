//! A request that the provider received, read the same way on every wire.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    /// With its query.
    pub path: String,
    pub raw: Vec<u8>,
    pub json: Value,
    /// The base prompt first, wherever the wire puts it.
    pub items: Vec<Item>,
    /// The names of the offered tools, in order.
    pub tools: Vec<String>,
    pub received: Instant,
    /// Counts connections from 0, so that a test can see one being reused.
    pub connection: usize,
    pub socket: Option<SocketMessage>,
    pub(crate) headers: BTreeMap<String, String>,
    /// The field of `json` that holds the history.
    pub(crate) history_field: &'static str,
}

/// How a request came over a WebSocket. The rest of the request reads as if it had come whole.
#[derive(Debug, Clone, Copy)]
pub struct SocketMessage {
    pub bytes: usize,
    pub chained: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    Message { role: String, text: String, images: usize },
    Reasoning(String),
    Call { id: String, name: String, input: String },
    Result { id: String, text: String, images: usize },
}

impl Item {
    pub fn text(&self) -> &str {
        match self {
            Self::Message { text, .. } | Self::Result { text, .. } | Self::Reasoning(text) => text,
            Self::Call { input, .. } => input,
        }
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(&name.to_lowercase()).map(String::as_str)
    }

    /// All that the model would read, apart from the tools.
    pub fn text(&self) -> String {
        self.items.iter().map(Item::text).collect::<Vec<_>>().join("\n")
    }

    /// The text of the last item.
    pub fn newest(&self) -> &str {
        self.items.last().map_or("", Item::text)
    }

    pub fn results(&self) -> Vec<&str> {
        self.items.iter().filter(|item| matches!(item, Item::Result { .. })).map(Item::text).collect()
    }

    /// The newest tool result.
    #[track_caller]
    pub fn result(&self) -> &str {
        self.results().pop().expect("the request holds no tool result")
    }

    pub fn images(&self) -> usize {
        let count = |item: &Item| match item {
            Item::Message { images, .. } | Item::Result { images, .. } => *images,
            _ => 0,
        };
        self.items.iter().map(count).sum()
    }

    /// The role of the first message that contains `text`.
    pub fn role_of(&self, text: &str) -> Option<&str> {
        self.items.iter().find_map(|item| match item {
            Item::Message { role, .. } if item.text().contains(text) => Some(role.as_str()),
            _ => None,
        })
    }

    /// Checks that each call is answered once, before anything else is said.
    pub(crate) fn check_pairs(&self) -> Result<(), String> {
        let (mut seen, mut open) = (HashSet::new(), HashSet::new());
        for item in &self.items {
            match item {
                Item::Call { id, .. } if id.is_empty() || !seen.insert(id) => {
                    return Err(format!("the call id {id:?} is empty or used twice"));
                }
                Item::Call { id, .. } => _ = open.insert(id),
                Item::Result { id, .. } if !open.remove(id) => {
                    return Err(format!("the result for {id:?} follows no open call"));
                }
                Item::Message { role, .. } if role != "assistant" && !open.is_empty() => break,
                _ => {}
            }
        }
        open.iter().next().map_or(Ok(()), |id| Err(format!("the call {id:?} has no result after it")))
    }
}
