//! A call as hooks see it: the tool's own account of it, and later its result.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uncut_config::input_file::read_bytes;
use uncut_protocol::{HookCall, Outcome, Tool};

const MAX_RESPONSE_BYTES: u64 = 16 << 20;

pub struct ToolUse {
    id: String,
    call: HookCall,
    paths: Vec<PathBuf>,
}

impl ToolUse {
    pub fn new(id: &str, tool: &dyn Tool, arguments: &Value) -> Self {
        Self { id: id.to_owned(), call: tool.to_hook(arguments), paths: tool.describe(arguments).paths }
    }

    /// What a matcher may call it.
    pub fn names(&self) -> Vec<&str> {
        [self.call.name.as_str()].into_iter().chain(self.call.aliases.iter().copied()).collect()
    }

    pub fn fields(&self) -> Value {
        let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy()).collect();
        json!({ "tool_name": self.call.name, "tool_use_id": self.id, "tool_input": self.call.input, "tool_paths": paths })
    }

    /// With the result, which is whole, or else null and only in its file.
    pub fn fields_after(&self, output: &Path, response: Option<String>, outcome: &Outcome) -> Value {
        let mut fields = self.fields();
        fields["tool_response"] = match &outcome.structured {
            Some(result) if self.call.structured_response => result.clone(),
            _ => response.into(),
        };
        fields["tool_response_path"] = output.exists().then(|| output.to_string_lossy()).into();
        fields
    }

    /// The tool's arguments for a hook's `updatedInput`. `None` if that does not fit the tool.
    pub fn arguments_for(&self, tool: &dyn Tool, updated: Value) -> Option<Value> {
        let Value::Object(updated) = updated else { return None };
        tool.apply_hook_input(&self.call, updated)
    }
}

/// All that a call wrote. `None` if that is too long to hand to a hook.
pub async fn read_response(output: &Path) -> Option<String> {
    let output = output.to_owned();
    let read = move || {
        if output.exists() {
            read_bytes(&output, MAX_RESPONSE_BYTES).ok().map(|bytes| uncut_text::decode(&bytes).into_owned())
        } else {
            Some(String::new())
        }
    };
    tokio::task::spawn_blocking(read).await.ok()?
}
