//! Claude Code's files, as uncut's own values.

pub(crate) mod instructions;
mod key_case;
mod permissions;
pub(crate) mod servers;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::permissions::Permissions;
use crate::input_file::read_text;
use crate::{misnamed, usage};

/// `~/.claude.json` also holds the program's own state, and grows to megabytes.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// Of a settings file, in a project and in an import.
const USED_KEYS: [&str; 4] = ["$schema", "permissions", "hooks", "disableAllHooks"];
const IN_ROOT: [&str; 2] = [".claude", ".mcp.json"];
const IN_FOLDER: [&str; 6] = ["settings.json", "settings.local.json", "agents", "commands", "rules", "skills"];

/// It need not exist.
pub fn home() -> Option<PathBuf> {
    let named = std::env::var_os("CLAUDE_CONFIG_DIR").filter(|home| !home.is_empty()).map(PathBuf::from);
    std::path::absolute(named.or_else(|| Some(std::env::home_dir()?.join(".claude")))?).ok()
}

/// What a project has set up for Claude Code.
#[derive(Default)]
pub struct Project {
    /// The shared file, then the personal one.
    pub settings: Vec<Settings>,
    /// The `mcpServers` of `.mcp.json`.
    pub servers: Value,
    /// Why `.mcp.json` gave no servers.
    pub(crate) servers_problem: Option<String>,
    /// A sentence for each file or folder that is not read because of its letter case.
    pub(crate) misnamed: Vec<String>,
}

pub struct Settings {
    pub path: PathBuf,
    pub json: Value,
    pub permissions: Permissions,
}

impl Project {
    pub(crate) fn read(root: &Path) -> anyhow::Result<Self> {
        let mut project = Self::default();
        // In the user's home folder, `.claude` is their own, which only an import reads.
        if std::env::home_dir().is_some_and(|home| home == root) {
            return Ok(project);
        }
        for name in [".claude/settings.json", ".claude/settings.local.json"] {
            project.settings.extend(Settings::read(&root.join(name), root)?);
        }
        // It restricts nothing, so a mistake in it stops only its servers, and says so there.
        match read_servers(&root.join(".mcp.json")) {
            Ok(servers) => project.servers = servers,
            Err(error) => project.servers_problem = Some(error.to_string()),
        }
        let found =
            [misnamed::in_other_case(root, &IN_ROOT), misnamed::in_other_case(&root.join(".claude"), &IN_FOLDER)];
        for (path, name) in found.concat() {
            project.misnamed.push(format!("{} is not read. Rename it to {name}.", path.display()));
        }
        Ok(project)
    }

    /// All that would run or be approved outside the sandbox. `None` if there is nothing of that kind.
    pub fn commands(&self) -> Option<Value> {
        let hooks: Vec<_> = self.settings.iter().filter_map(Settings::hooks).collect();
        let approved: Vec<_> = self.settings.iter().flat_map(|file| &file.permissions.allowed_server_tools).collect();
        let has_servers = self.servers.as_object().is_some_and(|servers| !servers.is_empty());
        (!hooks.is_empty() || !approved.is_empty() || has_servers)
            .then(|| serde_json::json!([hooks, self.servers, approved]))
    }

    /// What has no effect in uncut, each with its file.
    pub fn left_out(&self) -> impl Iterator<Item = (&Path, String)> {
        self.settings.iter().flat_map(|file| {
            let keys = file.other_keys(&["disabledMcpjsonServers"]).map(|key| format!("`{key}`"));
            keys.chain(file.permissions.left_out.iter().cloned()).map(|what| (&*file.path, what))
        })
    }
}

impl Settings {
    /// `root` is where a rule's `/path` starts. A mistake is an error, since the file may deny something.
    pub(crate) fn read(path: &Path, root: &Path) -> anyhow::Result<Option<Self>> {
        let Some(json) = read_json(path)? else { return Ok(None) };
        let mistake = |problem| usage!("{}: {problem}", path.display());
        key_case::check(&json, &[&USED_KEYS[..], &["disabledMcpjsonServers"]].concat()).map_err(mistake)?;
        let permissions = Permissions::read(&json["permissions"], root).map_err(mistake)?;
        Ok(Some(Self { path: path.to_owned(), json, permissions }))
    }

    pub(crate) fn hooks(&self) -> Option<&Value> {
        let has_any = |hooks: &&Value| hooks.as_object().is_none_or(|events| !events.is_empty());
        self.json.get("hooks").filter(has_any).filter(|_| self.json["disableAllHooks"] != true)
    }

    pub(crate) fn other_keys(&self, also_used: &'static [&'static str]) -> impl Iterator<Item = &str> {
        let keys = self.json.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
        keys.filter(move |key| !USED_KEYS.contains(key) && !also_used.contains(key))
    }
}

/// A file may also hold the servers with no `mcpServers` around them.
fn read_servers(path: &Path) -> anyhow::Result<Value> {
    let Some(file) = read_json(path)? else { return Ok(Value::Null) };
    key_case::check(&file, &["mcpServers"]).map_err(|problem| usage!("{}: {problem}.", path.display()))?;
    match file.get("mcpServers").unwrap_or(&file) {
        servers @ Value::Object(_) => Ok(servers.clone()),
        _ => Err(usage!("{}: `mcpServers` must be an object.", path.display())),
    }
}

/// `None` if the file is missing or empty.
pub(crate) fn read_json(path: &Path) -> anyhow::Result<Option<Value>> {
    // Opening a pipe would wait for ever.
    if path.metadata().is_ok_and(|file| !file.is_file()) {
        return Ok(None);
    }
    let text = match read_text(path, MAX_FILE_BYTES) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        text => text.map_err(|error| usage!("cannot read {}: {error}", path.display()))?,
    };
    if text.trim().is_empty() {
        return Ok(None);
    }
    let malformed = |problem: String| usage!("{}: {problem}. It must be one plain JSON object.", path.display());
    match serde_json::from_str(&text).map_err(|error| malformed(error.to_string()))? {
        object @ Value::Object(_) => Ok(Some(object)),
        _ => Err(malformed("it holds no object".into())),
    }
}
