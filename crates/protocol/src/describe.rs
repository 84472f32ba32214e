//! What a tool says about itself and its calls, so that no other code has to know it by name.

use std::path::PathBuf;

use serde_json::Value;

use serde::{Deserialize, Serialize};

use crate::{OutputId, ToolMode, ToolSpec};

/// A call as a front end shows it. The text comes from the model, so it is untrusted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CallSummary {
    pub kind: CallKind,
    /// What the call does, such as `Read`.
    pub verb: String,
    /// What it does that to, such as a path, a command or a script. It may be empty, or have many lines.
    pub subject: String,
    /// The files that it names, as the model wrote them.
    #[serde(with = "crate::as_json::paths")]
    pub paths: Vec<PathBuf>,
    /// It is a command that only prints files or searches them.
    pub only_looks: bool,
}

impl CallSummary {
    pub fn new(kind: CallKind, verb: &str, subject: &str) -> Self {
        Self { kind, verb: verb.to_owned(), subject: subject.trim().to_owned(), paths: Vec::new(), only_looks: false }
    }

    /// A call whose subject is one file.
    pub fn of_file(kind: CallKind, verb: &str, path: &str) -> Self {
        let paths = if path.is_empty() { Vec::new() } else { vec![path.into()] };
        Self { paths, ..Self::new(kind, verb, path) }
    }

    /// The tool's name and its input, for when no more is known.
    pub fn plain(name: &str, input: &str) -> Self {
        Self::new(CallKind::Other, name, input)
    }

    /// The verb and the whole subject.
    pub fn title(&self) -> String {
        format!("{} {}", self.verb, self.subject).trim().to_owned()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    /// Starts the command that is the subject. `CommandStarted` or `CommandDeclined` follows.
    Command,
    /// Types into the running command that writes to this output.
    CommandInput(Option<OutputId>),
    /// Waits for the running command that writes to this output.
    CommandWait(Option<OutputId>),
    /// Starts the script that is the subject.
    Script,
    /// Waits for a running script.
    ScriptWait,
    Read,
    Search,
    /// `FilesChanged` follows.
    Edit,
    /// `Plan` follows.
    Plan,
    /// Calls an MCP server. `ServerCallStarted` follows.
    Server,
    /// Reads an MCP server's resource. `ServerCallStarted` follows.
    Resource,
    Agent(AgentCall),
    #[default]
    Other,
}

/// What a call does with sub-agents. A `target` is an agent's name as the model wrote it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentCall {
    Spawn { target: Option<String>, message: Option<String> },
    Message { target: Option<String>, message: Option<String> },
    Stop { target: Option<String> },
    Wait,
    List,
}

/// The text of the first of these arguments that a call has. Empty if it has none.
pub fn text_argument<'a>(arguments: &'a Value, names: &[&str]) -> &'a str {
    names.iter().find_map(|name| arguments[name].as_str()).unwrap_or_default()
}

/// A call as the user's hooks see it.
#[derive(Debug, Clone, PartialEq)]
pub struct HookCall {
    /// The hook's `tool_name`.
    pub name: String,
    /// Other names by which a matcher selects the call.
    pub aliases: &'static [&'static str],
    /// The hook's `tool_input`.
    pub input: Value,
    /// The hook's `tool_response` is the structured result, and not the text.
    pub structured_response: bool,
}

impl HookCall {
    pub fn new(name: &str, aliases: &'static [&'static str], input: Value) -> Self {
        Self { name: name.to_owned(), aliases, input, structured_response: false }
    }
}

/// What a script gets from a call in code mode.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ScriptResult {
    #[default]
    Text,
    /// A command's output, with its exit code or its session.
    Command,
    /// An object that holds the text.
    Output,
    /// An empty object.
    Empty,
    Image,
    /// An MCP server's result.
    Server,
}

/// A tool that scripts can call.
#[derive(Debug, Clone, PartialEq)]
pub struct ScriptTool {
    pub spec: ToolSpec,
    pub result: ScriptResult,
}

/// What decides whether a tool is offered to a model.
#[derive(Debug, Clone, Copy, Default)]
pub struct ModelTraits {
    pub tool_mode: ToolMode,
    /// It edits by writing patches, and not by replacing text.
    pub writes_patches: bool,
    pub sees_images: bool,
    /// It is used to searching from the shell, and its commands can run `rg`.
    pub searches_with_rg: bool,
    /// It is likely to be weak, and slow to read its prompt.
    pub is_small: bool,
}

impl ModelTraits {
    /// A model in constrained mode goes astray among tools, so it gets only those that it cannot do without.
    pub fn handles_many_tools(&self) -> bool {
        self.tool_mode != ToolMode::Constrained
    }
}
