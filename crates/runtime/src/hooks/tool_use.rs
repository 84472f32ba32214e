//! A call as hooks see it: under Codex's names, whichever tool the model used.

use std::path::Path;

use serde_json::{Value, json};
use uncut_config::input_file::read_text;
use uncut_protocol::Outcome;

const MAX_RESPONSE_BYTES: u64 = 16 << 20;

pub struct ToolUse {
    id: String,
    /// The tool that the model called.
    tool: String,
    name: String,
    aliases: &'static [&'static str],
    input: Value,
}

impl ToolUse {
    pub fn new(id: &str, tool: &str, arguments: &Value) -> Self {
        const EDITS: &[&str] = &["apply_patch", "Edit", "Write"];
        let mut input = arguments.clone();
        let (name, aliases) = match tool {
            "exec_command" => {
                rename(&mut input, &["cmd"], "command");
                match uncut_tools::inline_patch(text(&input, "command")) {
                    Ok(Some(patch)) => {
                        let folder = Path::new(text(&input, "workdir")).join(patch.folder);
                        input = json!({ "command": patch.text, "workdir": folder.to_string_lossy() });
                        ("apply_patch", EDITS)
                    }
                    _ => ("Bash", &["exec_command"][..]),
                }
            }
            "apply_patch" => {
                rename(&mut input, &["patch", "input"], "command");
                (tool, EDITS)
            }
            "edit_file" | "write_file" => {
                rename(&mut input, &["path"], "file_path");
                rename(&mut input, &["old_text", "old_str", "oldText"], "old_string");
                rename(&mut input, &["new_text", "new_str", "newText"], "new_string");
                rename(&mut input, &["contents", "file_text"], "content");
                input["command"] = as_patch(tool, &input).into();
                (tool, EDITS)
            }
            "read_file" => {
                rename(&mut input, &["path"], "file_path");
                (tool, &["Read"][..])
            }
            _ => (tool, &[][..]),
        };
        Self { id: id.to_owned(), tool: tool.to_owned(), name: name.to_owned(), aliases, input }
    }

    /// What a matcher may call it.
    pub fn names(&self) -> Vec<&str> {
        [self.name.as_str()].into_iter().chain(self.aliases.iter().copied()).collect()
    }

    pub fn fields(&self) -> Value {
        json!({ "tool_name": self.name, "tool_use_id": self.id, "tool_input": self.input })
    }

    /// With the result, which is whole, or else null and only in its file.
    pub fn fields_after(&self, output: &Path, response: Option<String>, outcome: &Outcome) -> Value {
        let mut fields = self.fields();
        fields["tool_response"] = match &outcome.structured {
            Some(result) if self.name.starts_with("mcp__") => result.clone(),
            _ => response.into(),
        };
        fields["tool_response_path"] = output.exists().then(|| output.to_string_lossy()).into();
        fields
    }

    /// The tool's arguments for a hook's `updatedInput`. `None` if that does not fit the tool.
    pub fn arguments_for(&self, updated: Value) -> Option<Value> {
        let Value::Object(updated) = updated else { return None };
        if self.aliases.is_empty() {
            return Some(updated.into());
        }
        let mut input = self.input.clone();
        input.as_object_mut()?.extend(updated);
        match (self.tool.as_str(), self.name.as_str()) {
            ("exec_command", "Bash") => rename(&mut input, &["command"], "cmd"),
            ("exec_command", _) => {
                let (patch, end) = (input["command"].as_str()?.trim_end(), uuid::Uuid::now_v7());
                input = json!({ "cmd": format!("apply_patch <<'{end}'\n{patch}\n{end}"), "workdir": input["workdir"] });
            }
            ("apply_patch", _) => rename(&mut input, &["command"], "input"),
            _ if input["command"] != self.input["command"] => return None,
            _ => {}
        }
        Some(input)
    }
}

/// All that a call wrote. `None` if that is too long to hand to a hook.
pub async fn read_response(output: &Path) -> Option<String> {
    let output = output.to_owned();
    let read = move || if output.exists() { read_text(&output, MAX_RESPONSE_BYTES).ok() } else { Some(String::new()) };
    tokio::task::spawn_blocking(read).await.ok()?
}

fn text<'a>(input: &'a Value, field: &str) -> &'a str {
    input[field].as_str().unwrap_or_default()
}

fn rename(input: &mut Value, old_names: &[&str], new_name: &str) {
    let Some(fields) = input.as_object_mut() else { return };
    for name in old_names {
        if let Some(value) = fields.shift_remove(*name) {
            fields.insert(new_name.to_owned(), value);
        }
    }
}

/// Lets a hook that reads patches guard the edits of models that write none.
fn as_patch(tool: &str, input: &Value) -> String {
    let marked = |mark, field| text(input, field).lines().map(|line| format!("{mark}{line}\n")).collect::<String>();
    let (action, lines) = match tool {
        "write_file" => ("Add", marked('+', "content")),
        _ => ("Update", format!("@@\n{}{}", marked('-', "old_string"), marked('+', "new_string"))),
    };
    format!("*** Begin Patch\n*** {action} File: {}\n{lines}*** End Patch\n", text(input, "file_path"))
}
