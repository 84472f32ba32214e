//! The slash commands, and telling one from a message that starts with a slash.

use std::path::Path;

use uncut_protocol::front_end::Choice;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slash {
    Model,
    Permissions,
    Plan,
    Goal,
    Compact,
    Context,
    Cost,
    Diff,
    Undo,
    Rewind,
    Redo,
    Ps,
    Copy,
    Rename,
    Review,
    New,
    Resume,
    Fork,
    Mcp,
    Skills,
    Init,
    Detach,
    Help,
    Quit,
}

/// Each command, its name without the slash, and what it does.
pub const COMMANDS: &[(Slash, &str, &str)] = &[
    (Slash::Model, "model", "Choose the model and its effort"),
    (Slash::Permissions, "permissions", "Choose what runs without asking"),
    (Slash::Plan, "plan", "Turn read-only planning on or off"),
    (Slash::Goal, "goal", "Work until a command passes; `off` drops it"),
    (Slash::Compact, "compact", "Summarise the conversation to make room"),
    (Slash::Context, "context", "Show what fills the window"),
    (Slash::Cost, "cost", "Show tokens, cache hits and cost"),
    (Slash::Diff, "diff", "Show what has changed"),
    (Slash::Undo, "undo", "Take back the latest turn"),
    (Slash::Rewind, "rewind", "Go back to before an earlier message"),
    (Slash::Redo, "redo", "Put back the files of the latest undo"),
    (Slash::Ps, "ps", "List and stop background commands"),
    (Slash::Copy, "copy", "Copy the latest answer"),
    (Slash::Rename, "rename", "Name this session"),
    (Slash::Review, "review", "Review uncommitted work, a commit or a branch"),
    (Slash::New, "new", "Start a new session"),
    (Slash::Resume, "resume", "Open an earlier session"),
    (Slash::Fork, "fork", "Go on in a copy of this session"),
    (Slash::Mcp, "mcp", "List MCP servers"),
    (Slash::Skills, "skills", "Choose a skill"),
    (Slash::Init, "init", "Write an AGENTS.md"),
    (Slash::Detach, "detach", "Leave, and let the turn go on"),
    (Slash::Help, "help", "List commands and keys"),
    (Slash::Quit, "quit", "Leave"),
];

/// What other programs call them.
const ALIASES: &[(Slash, &str)] = &[(Slash::Quit, "exit"), (Slash::New, "clear"), (Slash::Permissions, "approvals")];

#[derive(Debug, PartialEq)]
pub enum Reading {
    /// The arguments follow this many bytes.
    Command(Slash, usize),
    /// Probably meant as a command, for this reason not one.
    Doubt(String),
    Message,
}

/// One of the user's `own` commands is a message here, since the host expands it.
pub fn read(text: &str, own: &[Choice]) -> Reading {
    let word = text.split(char::is_whitespace).next().unwrap_or_default();
    let Some(name) = word.strip_prefix('/') else { return Reading::Message };
    let alone = text.trim_end() == word;
    let mut names = COMMANDS.iter().map(|command| (command.0, command.1)).chain(ALIASES.iter().copied());
    if let Some((command, _)) = names.find(|known| known.1 == name) {
        if alone || command.takes_arguments() {
            return Reading::Command(command, word.len());
        }
        return Reading::Doubt(format!("{word} takes nothing after it."));
    }
    if own.iter().any(|command| command.id == name)
        || name.len() > 20
        || !name.bytes().all(|byte| byte.is_ascii_alphabetic())
        || Path::new(word).exists()
    {
        return Reading::Message;
    }
    let mut known = COMMANDS.iter().map(|command| command.1).chain(own.iter().map(|command| &*command.id));
    match known.find(|known| strsim::osa_distance(known, &name.to_lowercase()) <= 1) {
        Some(near) => Reading::Doubt(format!("There is no {word}. Did you mean /{near}?")),
        None if alone => Reading::Doubt(format!("There is no {word}, and /help lists the commands.")),
        None => Reading::Message,
    }
}

impl Slash {
    fn takes_arguments(self) -> bool {
        use Slash::{Fork, Goal, Model, Permissions, Plan, Rename, Resume, Review, Undo};
        matches!(self, Model | Permissions | Plan | Goal | Undo | Rename | Review | Resume | Fork)
    }
}
