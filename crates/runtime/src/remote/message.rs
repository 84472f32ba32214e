//! What crosses a session's socket: one JSON value on each line.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use uncut_protocol::Event;
use uncut_protocol::front_end::{Order, Status, Update};

pub const VERSION: u32 = 1;
pub const MAX_HELLO_BYTES: u64 = 4096;
pub const MAX_ORDER_BYTES: u64 = 64 << 20;

/// A client's first line.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub key: String,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It gets every update, and keeps a detached session open.
    Terminal,
    /// It gets the updates that the journal keeps.
    Watcher,
    /// It gets no update.
    Sender,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHost {
    /// Is answered with `Accepted` or `Refused`.
    Order(Order),
    /// The client leaves, and the work goes on.
    Detach,
    /// From the terminal that started the session, these close it. Any other client only leaves.
    Close,
    CloseNow,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHost {
    /// The journal has the updates up to `latest`, and the later ones follow.
    Welcome {
        latest: u64,
        summary: Summary,
    },
    /// Numbers rise. They have gaps where an update was not for this client.
    Update {
        number: u64,
        update: Update,
    },
    Accepted,
    Refused(String),
    /// The last line. It has the session's id, if that is stored.
    Goodbye(Option<String>),
}

/// Where a running session stands.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub status: Status,
    /// It takes more than one task, and can ask its user.
    pub is_attended: bool,
    pub is_busy: bool,
    /// The ids of the approvals and questions that wait.
    pub questions: Vec<u64>,
    pub last_action: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// For its user's answer.
    Waiting,
    Running,
    Idle,
}

impl Summary {
    pub fn activity(&self) -> Activity {
        match (self.questions.is_empty(), self.is_busy || !self.is_attended) {
            (false, _) => Activity::Waiting,
            (true, true) => Activity::Running,
            (true, false) => Activity::Idle,
        }
    }

    /// Its activity, for people.
    pub fn state(&self) -> &'static str {
        match self.activity() {
            Activity::Waiting => "waiting for approval",
            Activity::Running => "running",
            Activity::Idle => "idle",
        }
    }

    pub(super) fn follow(&mut self, update: &Update) {
        match update {
            Update::Status(status) => self.status = status.clone(),
            Update::Busy(is_busy) => self.is_busy = *is_busy,
            Update::Event(Event::Spent(spent)) => self.status.spent += *spent,
            Update::Event(Event::ApprovalNeeded { id, .. }) => self.questions.push(*id),
            Update::Event(Event::ApprovalEnded(id)) => self.questions.retain(|other| other != id),
            Update::Event(Event::CallStarted { summary, .. }) => {
                self.last_action = format!("{} {}", summary.verb, uncut_text::first_line(&summary.subject, 100));
            }
            Update::Event(Event::Message(text) | Event::Heard(text)) => {
                self.last_action = uncut_text::first_line(text.trim(), 100)
            }
            _ => {}
        }
    }
}

/// With its line break.
pub fn encode(message: &impl Serialize) -> Arc<str> {
    let unsendable = |error| serde_json::json!({"refused": format!("an update cannot be sent: {error}")}).to_string();
    (serde_json::to_string(message).unwrap_or_else(unsendable) + "\n").into()
}

pub enum Line {
    Whole(Vec<u8>),
    /// The rest of it is still to be read.
    TooLong,
    /// Any unfinished line is dropped.
    End,
}

pub async fn read_line(reader: &mut (impl AsyncBufRead + Unpin), max_bytes: u64) -> io::Result<Line> {
    let mut line = Vec::new();
    reader.take(max_bytes).read_until(b'\n', &mut line).await?;
    Ok(if line.ends_with(b"\n") {
        Line::Whole(line)
    } else if line.len() as u64 == max_bytes {
        Line::TooLong
    } else {
        Line::End
    })
}
