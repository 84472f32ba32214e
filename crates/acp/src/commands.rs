//! Slash commands. An editor sends one as the text of a prompt.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, SessionUpdate, UnstructuredCommandInput,
};
use uncut_protocol::Command;
use uncut_protocol::front_end::{Choice, Order};

/// The name, what it does, and what may follow it.
const BUILT_IN: [(&str, &str, Option<&str>); 3] = [
    ("compact", "Summarise the conversation to make room", None),
    ("review", "Review uncommitted work, a commit or a branch", Some("a commit or a branch")),
    ("init", "Write an AGENTS.md", None),
];

pub fn offer(own: &[Choice]) -> SessionUpdate {
    let own = own.iter().filter(|own| BUILT_IN.iter().all(|(name, ..)| *name != own.id));
    let all = BUILT_IN.into_iter().chain(own.map(|own| (&*own.id, &*own.detail, Some("arguments"))));
    let command = |(name, about, hint): (&str, &str, Option<&str>)| {
        AvailableCommand::new(name, about)
            .input(hint.map(|hint| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint))))
    };
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(all.map(command).collect()))
}

/// `None` for a message, and for the user's own commands, which the host expands.
pub fn built_in(text: &str) -> Option<Order> {
    let text = text.trim();
    match text.split_once(char::is_whitespace).unwrap_or((text, "")) {
        ("/compact", "") => Some(Order::Control(Command::Compact)),
        ("/init", "") => Some(Order::Init),
        ("/review", subject) => Some(Order::Review(subject.into())),
        _ => None,
    }
}
