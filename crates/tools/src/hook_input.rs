//! Helps tools to show a call to hooks under the field names that hooks written for other agents expect.

use serde_json::{Map, Value};
use uncut_protocol::HookCall;

/// A matcher selects every kind of edit by any of these.
pub(crate) const EDIT_ALIASES: &[&str] = &["apply_patch", "Edit", "Write"];

pub(crate) fn rename(input: &mut Value, old_names: &[&str], new_name: &str) {
    let Some(fields) = input.as_object_mut() else { return };
    for name in old_names {
        if let Some(value) = fields.shift_remove(*name) {
            fields.insert(new_name.to_owned(), value);
        }
    }
}

/// The input that a hook was shown, with the fields that it changed.
pub(crate) fn merged(call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
    let mut input = call.input.clone();
    input.as_object_mut()?.extend(updated);
    Some(input)
}

/// Like [`merged`], for a tool that takes no `command`. A hook that changes that field would be ignored in silence.
pub(crate) fn merged_unless_command_changed(call: &HookCall, updated: Map<String, Value>) -> Option<Value> {
    merged(call, updated).filter(|input| input["command"] == call.input["command"])
}

/// An edit of one file as a patch, so that a hook that reads patches can guard models that write none.
pub(crate) fn as_patch(action: &str, path: &str, lines: &str) -> String {
    format!("*** Begin Patch\n*** {action} File: {path}\n{lines}*** End Patch\n")
}

/// Each line of `text` behind `mark`.
pub(crate) fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}
