//! Whether a call meets a hook's `if`, which is a rule such as `Bash(git push *)` or `Edit(*.rs)`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use uncut_config::hooks::Hook;
use uncut_tools::matches_glob;

/// The absolute paths of the files that a call names.
pub fn files_of(fields: &Value, cwd: &Path) -> Vec<PathBuf> {
    fields["tool_paths"].as_array().into_iter().flatten().filter_map(Value::as_str).map(|path| cwd.join(path)).collect()
}

/// In doubt it holds, since the hook may be a guard. `names` are those of the tool.
pub fn holds(hook: &Hook, names: &[&str], fields: &Value, files: &[PathBuf], cwd: &Path) -> bool {
    let Some(rule) = hook.condition.as_ref().filter(|_| fields.get("tool_name").is_some()) else { return true };
    let (tool, subject) = rule.trim().trim_end_matches(')').split_once('(').unwrap_or((rule.trim(), "*"));
    if !names.iter().any(|name| matches_glob(tool, name)) {
        return false;
    }
    if tool == "Bash" {
        let command = fields["tool_input"]["command"].as_str().unwrap_or_default();
        let words =
            command.split(|c: char| c.is_whitespace() || ";&|()`'\"".contains(c)).filter(|word| !word.is_empty());
        // The command may stand anywhere in a script.
        let glob = format!("* {} *", subject.trim_end_matches(":*").trim_end_matches(" *"));
        return matches_glob(&glob, &format!(" {}", words.collect::<Vec<_>>().join(" ")));
    }
    let glob = format!("*{}", subject.trim_start_matches(['.', '/', '~']).replace("**/", "*"));
    files.is_empty() || files.iter().any(|file| matches_glob(&glob, &cwd.join(file).to_string_lossy()))
}
