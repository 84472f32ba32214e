//! What a project has uncut run outside the sandbox: its hooks, its MCP servers and their scripts.
//!
//! Trust holds for these as they were when it was given. `trusted/` in uncut's home has a digest of them for each project.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256, digest};
use serde_json::Value;

use crate::claude;
use crate::input_file::read_text;
use crate::layer::MAX_FILE_BYTES;

/// The keys of a project's `config.toml` that name programs.
pub(crate) const KEYS: [&str; 2] = ["hooks", "mcp_servers"];
/// Of a longer program, only the start and the length count, so that no start of uncut has to read it all.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Whether they are as approved. A project that was trusted by hand has no digest yet, and gets one.
pub(crate) fn are_approved(home: &Path, project_root: &Path) -> bool {
    match fs::read_to_string(record(home, project_root)) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            // In a home that cannot be written, trust stays what `trust_level` says.
            let _ = approve(home, project_root);
            true
        }
        approved => approved.is_ok_and(|approved| approved == fingerprint(project_root)),
    }
}

pub(crate) fn approve(home: &Path, project_root: &Path) -> io::Result<()> {
    let path = record(home, project_root);
    let folder = path.parent().unwrap_or(home);
    fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&file, fingerprint(project_root))?;
    Ok(file.persist(&path).map(drop)?)
}

/// The project's files that the commands name. What those go on to run is not followed.
pub fn scripts(project_root: &Path) -> Vec<PathBuf> {
    let (mut scripts, mut commands) = (Vec::new(), Vec::new());
    collect_commands(&definitions(project_root), false, &mut commands);
    for word in commands.iter().flat_map(|command| command.split(|c: char| c.is_whitespace() || ";&|".contains(c))) {
        let word = word.replace(['"', '\''], "");
        // As in `$UNCUT_PROJECT_DIR/hook.sh` and `$(git rev-parse --show-toplevel)/hook.sh`.
        let after_variable = word.split_once('/').filter(|(first, _)| first.starts_with('$') || first.ends_with(')'));
        let path = project_root.join(after_variable.map_or(&*word, |(_, rest)| rest)).canonicalize();
        scripts.extend(path.ok().filter(|path| path.starts_with(project_root) && path.is_file() && is_script(path)));
    }
    scripts.sort();
    scripts.dedup();
    scripts
}

/// The events that the project has hooks for, as they are written.
pub(crate) fn hook_events(project_root: &Path) -> Vec<String> {
    let definitions = definitions(project_root);
    let tables = [&definitions[0]["hooks"], &definitions[1][0], &definitions[2][0][0], &definitions[2][0][1]]
        .into_iter()
        .filter_map(Value::as_object);
    tables.flat_map(|events| events.keys().cloned()).collect()
}

/// A hook's log or a server's database changes all the time, and runs nothing.
fn is_script(path: &Path) -> bool {
    const ENDINGS: [&str; 14] =
        ["bash", "cjs", "jar", "js", "lua", "mjs", "mts", "php", "pl", "ps1", "py", "rb", "sh", "ts"];
    let is_executable = path.metadata().is_ok_and(|file| file.mode() & 0o111 != 0);
    is_executable || path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
}

fn collect_commands(value: &Value, is_command: bool, found: &mut Vec<String>) {
    match value {
        Value::String(text) if is_command => found.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                collect_commands(item, is_command, found);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                collect_commands(field, name == "command" || name == "args", found);
            }
        }
        _ => {}
    }
}

/// Without their layout and comments, which may change freely.
fn definitions(project_root: &Path) -> Value {
    let read = |name: &str| read_text(&project_root.join(".uncut").join(name), MAX_FILE_BYTES).unwrap_or_default();
    let settings: toml::Table = read("config.toml").parse().unwrap_or_default();
    let hooks: Value = serde_json::from_str(&read("hooks.json")).unwrap_or_default();
    let own = [hooks, serde_json::json!(KEYS.map(|key| settings.get(key)))];
    own.into_iter().chain(claude::Project::read(project_root).ok().and_then(|project| project.commands())).collect()
}

fn fingerprint(project_root: &Path) -> String {
    let mut context = Context::new(&SHA256);
    context.update(definitions(project_root).to_string().as_bytes());
    for script in scripts(project_root) {
        let mut bytes = script.metadata().map_or(0, |file| file.len()).to_le_bytes().to_vec();
        let _ = File::open(&script).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes));
        context.update(&bytes);
    }
    hex::encode(context.finish())
}

fn record(home: &Path, project_root: &Path) -> PathBuf {
    home.join("trusted").join(hex::encode(digest(&SHA256, project_root.as_os_str().as_encoded_bytes())))
}
