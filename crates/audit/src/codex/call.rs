//! What the model asked for.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::record::{Payload, command_line};
use crate::pattern::pattern;

const PRAGMA: &str = "// @exec:";

static COMMAND_IN_SCRIPT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"#));
static TYPED_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"chars["']?\s*:\s*["'][^"']"#));
static LIMIT_IN_SCRIPT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"max_output_tokens["']?(?:\s*:\s*([0-9_]+)\s*[,}])?"#));

#[derive(Default)]
pub struct Call {
    pub tool: String,
    /// A cell's script without its pragma, or another tool's arguments.
    text: String,
    command: Option<String>,
    workdir: Option<String>,
    /// From the arguments or the pragma.
    pub max_tokens: Option<u64>,
    /// For `write_stdin` and `wait`, the call that started what they poll.
    pub origin: Option<Rc<Call>>,
}

impl Call {
    pub fn new(payload: Payload, running: &HashMap<String, Rc<Self>>) -> Self {
        let name = payload.name.unwrap_or_else(|| "shell".into());
        let namespace = payload.namespace.filter(|namespace| !["", "functions"].contains(&namespace.as_str()));
        let tool = namespace.map_or(name.clone(), |namespace| format!("{namespace}.{name}"));
        let json = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
        if let Some(input) = payload.input {
            let pragma =
                input.trim_start().strip_prefix(PRAGMA).map(|rest| rest.split_once('\n').unwrap_or((rest, "")));
            let max_tokens = pragma.and_then(|(pragma, _)| json(pragma)["max_output_tokens"].as_u64());
            let text = pragma.map_or(input.as_str(), |(_, script)| script).into();
            return Self { tool, text, max_tokens, ..Self::default() };
        }
        let text = payload.arguments.or(payload.action.map(|action| action.get().into())).unwrap_or_default();
        let arguments = json(&text);
        let handle = [("session_id", "process"), ("cell_id", "cell")]
            .into_iter()
            .find_map(|(key, kind)| Some(format!("{kind} {}", arguments.get(key)?.to_string().trim_matches('"'))));
        Self {
            tool,
            command: arguments.get("cmd").or(arguments.get("command")).and_then(command_line),
            workdir: arguments["workdir"].as_str().map(Into::into),
            max_tokens: arguments["max_output_tokens"].as_u64().or(arguments["max_tokens"].as_u64()),
            origin: handle.and_then(|handle| running.get(&handle).cloned()),
            text,
        }
    }

    pub fn starts_cell(&self) -> bool {
        self.tool == "exec"
    }

    pub fn is_cell(&self) -> bool {
        self.starts_cell() || self.tool == "wait"
    }

    /// It waits for a cell, a sub-agent or a process, and types nothing.
    pub fn is_wait(&self) -> bool {
        let is_poll = self.tool == "write_stdin"
            || (self.starts_cell() && self.text.contains("write_stdin") && !self.text.contains("exec_command"));
        self.tool == "wait" || self.tool.ends_with("wait_agent") || (is_poll && !TYPED_TEXT.is_match(&self.text))
    }

    pub fn is_mcp(&self) -> bool {
        self.tool.contains("__") || self.tool == "read_mcp_resource" || self.start().text.contains("tools.mcp__")
    }

    pub fn workdir(&self) -> Option<&str> {
        self.start().workdir.as_deref()
    }

    /// The shell command, or those that a script spells out.
    pub fn commands(&self) -> Vec<String> {
        let start = self.start();
        if !start.starts_cell() {
            return start.command.iter().cloned().collect();
        }
        let unquote = |literal: &str| {
            let plain = || literal[1..literal.len() - 1].replace("\\'", "'").replace("\\n", "\n");
            serde_json::from_str(literal).unwrap_or_else(|_| plain())
        };
        COMMAND_IN_SCRIPT.captures_iter(&start.text).map(|found| unquote(&found[1])).collect()
    }

    /// For a call with no command, what else there is to know it by.
    pub fn describe(&self) -> String {
        format!("{} {}", self.start().tool, self.start().text)
    }

    /// Each `max_output_tokens` in a script. `None` where its value is computed.
    pub fn nested_limits(&self) -> Vec<Option<u64>> {
        let found = LIMIT_IN_SCRIPT.captures_iter(&self.start().text);
        found.map(|found| found.get(1)?.as_str().replace('_', "").parse().ok()).collect()
    }

    fn start(&self) -> &Self {
        self.origin.as_deref().unwrap_or(self)
    }
}
