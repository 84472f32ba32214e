//! The paths that the model may not read: the user's secrets, uncut's own, and `deny_read`.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use uncut_sandbox::{Pattern, Policy, real_path};

use crate::config::Config;
use crate::{requirements, usage};

/// Under the user's home.
const SECRETS: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".docker/config.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".netrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    "Library/Keychains",
];
/// Under uncut's home. They stay hidden even if the rest of it is not. The last two hold copies of files, hidden ones among them.
const OWN_SECRETS: [&str; 6] = ["credentials", "config.toml", "catalog.toml", "run", "checkpoints", "edits"];
/// Under uncut's home, for when that cannot be hidden whole.
const OWN_RECORDS: [&str; 2] = ["sessions", "history.jsonl"];
/// What a session needs of uncut's home. Git would prune its record of a worktree that it cannot see.
const OWN_SHOWN: [&str; 6] = ["AGENTS.md", "AGENTS.override.md", "agents", "commands", "skills", "worktrees"];
/// Under `CODEX_HOME`, wherever that is.
const CODEX_SECRETS: [&str; 2] = ["auth.json", ".credentials.json"];
/// Under `CLAUDE_CONFIG_DIR`. The first holds the variables and headers of MCP servers, and may hold an API key.
const CLAUDE_SECRETS: [&str; 2] = [".claude.json", ".credentials.json"];

/// Reads all but what is hidden. It also judges the files of a project that uncut puts in the prompt, since a repository
/// or a command could link one to a secret.
pub fn read_policy(config: &Config) -> Policy {
    let allowed = config.values.allow_read.iter().map(|path| place(config, "allow_read", path));
    let allowed =
        with_targets(allowed.flat_map(|path| pattern(&path).map_or_else(|| vec![path], |glob| glob.matches())));
    let (home, mut defaults) = (with_targets([config.home.clone()]), with_targets(default_secrets()));
    let holds_other_work = |home: &PathBuf| {
        *home == config.cwd
            || *home == config.work_root
            || std::env::home_dir().is_some_and(|users| users.starts_with(home))
    };
    if home.iter().any(holds_other_work) {
        defaults.extend(with_targets(OWN_RECORDS.map(|name| config.home.join(name))));
    } else {
        defaults.extend_from_slice(&home);
    }
    defaults.retain(|path| !allowed.iter().any(|allowed| path.starts_with(allowed)));

    let mut firm = OWN_SECRETS.map(|name| config.home.join(name)).to_vec();
    // Configuration may hold a token.
    firm.extend(config.files().filter(|file| file.starts_with(&config.home)).map(Path::to_owned));
    let (denied, required) = (denied(config), required(config));
    let hidden_patterns = denied.iter().chain(&required).filter_map(|path| pattern(path)).collect();
    let firm = with_targets(firm.into_iter().chain(required));
    let denied = with_targets(denied);

    let chosen = config.other_writable_folders().into_iter().chain([config.work_root.clone()]);
    let mut own = with_targets(OWN_SHOWN.map(|name| config.home.join(name)).into_iter().chain(chosen));
    let is_inside =
        |path: &Path, folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder) && path != folder);
    own.retain(|path| is_inside(path, &home) && !is_inside(path, &denied));
    let mut shown: Vec<_> = own.into_iter().chain(allowed).filter(|path| !is_inside(path, &firm)).collect();
    let mut hidden = [defaults, denied, firm].concat();
    hidden.sort();
    hidden.dedup();
    shown.retain(|path| is_inside(path, &hidden));

    let mut policy = Policy { confined: true, shown, ..Policy::default() };
    // Each path costs time ahead of every command, so one that its folder hides already is left out.
    for path in hidden {
        if policy.check(&path, false).is_ok() || policy.shown.iter().any(|shown| shown.starts_with(&path)) {
            policy.hidden.push(path);
        }
    }
    Policy { hidden_patterns, ..policy }
}

/// The paths that neither commands nor file tools may read, other than the folders around the one that is worked in.
pub fn paths(config: &Config) -> Vec<PathBuf> {
    let mut paths = read_policy(config).hidden_now();
    paths.retain(|path| !config.work_root.starts_with(path));
    paths
}

/// The paths and globs of `deny_read`. In a worktree, those in the project stand for their copies too.
pub fn denied(config: &Config) -> Vec<PathBuf> {
    let mut paths: Vec<_> = config.values.deny_read.iter().map(|path| place(config, "deny_read", path)).collect();
    // Whoever lists `.env` in their own config means that of each project.
    let is_meant_for_project =
        |path: &&PathBuf| path.is_relative() && !path.starts_with("~") && !path.starts_with("..");
    let relative = config.values.deny_read.iter().filter(is_meant_for_project);
    let in_home = relative.filter(|path| place(config, "deny_read", path) == config.home.join(path));
    paths.extend(in_home.map(|path| config.project_root.join(path)));
    let in_project = paths.iter().filter_map(|path| path.strip_prefix(&config.project_root).ok());
    let copies = in_project.filter(|_| config.work_root != config.project_root).map(|rest| config.work_root.join(rest));
    copies.chain(paths.iter().cloned()).collect()
}

/// What the project's settings for Claude Code keep from being edited, with the files that deny anything.
pub fn denied_edits(config: &Config) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for file in config.claude.settings.iter().filter(|file| file.json["permissions"]["deny"][0].is_string()) {
        paths.push(file.path.clone());
        for path in &file.permissions.denied_edits {
            let path = if path.starts_with("~") { config.resolve_path(&[], path) } else { config.work_root.join(path) };
            paths.extend(pattern(&path).map_or_else(|| vec![path], |glob| glob.matches()));
        }
    }
    paths
}

/// Fails for an entry that would do nothing.
pub(crate) fn check_settings(config: &Config) -> anyhow::Result<()> {
    let origin = |key| config.origin(&[key]).unwrap_or("the project's config".into());
    let allowed: Vec<_> = config.values.allow_read.iter().map(|path| place(config, "allow_read", path)).collect();
    for (key, paths) in [("deny_read", denied(config)), ("allow_read", allowed.clone())] {
        for path in paths {
            Pattern::new(&path).map_err(|error| usage!("{}: `{key}`: {error}. Correct the glob.", origin(key)))?;
            if path.iter().any(|name| name.as_encoded_bytes().starts_with(b"$")) && !path.exists() {
                let (origin, path) = (origin(key), path.display());
                return Err(usage!(
                    "{origin}: `{key}`: there is no {path}. No variable is expanded, so write `~` or the path."
                ));
            }
        }
    }
    for path in required(config) {
        Pattern::new(&path)
            .map_err(|error| usage!("{}: `deny_read`: {error}. Ask your administrator.", requirements::FILE))?;
    }
    let policy = LazyCell::new(|| read_policy(config));
    match with_targets(allowed).iter().find(|path| policy.check(path, false).is_err()) {
        Some(path) => Err(usage!(
            "{}: `allow_read` cannot show {}. `deny_read` or your administrator hides it, or it holds uncut's own keys. Remove it.",
            origin("allow_read"),
            path.display()
        )),
        None => Ok(()),
    }
}

/// As in `.gitignore`, a glob with no slash matches at any depth.
pub(crate) fn from_folder(folder: &Path, path: &Path) -> PathBuf {
    let is_bare_glob = path.iter().count() == 1 && Pattern::is_glob(path.as_os_str());
    if is_bare_glob { folder.join("**").join(path) } else { folder.join(path) }
}

/// A relative glob starts at the project's root, since one that started in uncut's home would match nothing.
fn place(config: &Config, key: &str, path: &Path) -> PathBuf {
    if path.is_relative() && !path.starts_with("~") && Pattern::is_glob(path.as_os_str()) {
        return from_folder(&config.project_root, path);
    }
    config.resolve_path(&[key], path)
}

/// The administrator's.
pub fn required(config: &Config) -> Vec<PathBuf> {
    let place = |path: &PathBuf| match path.starts_with("~") {
        true => config.resolve_path(&[], path),
        false => from_folder(&config.work_root, path),
    };
    config.requirements.deny_read().iter().map(place).collect()
}

fn pattern(path: &Path) -> Option<Pattern> {
    Pattern::new(path).ok().flatten()
}

fn default_secrets() -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut paths = in_home(SECRETS);
    paths.extend(crate::codex::home().into_iter().flat_map(|home| CODEX_SECRETS.map(|name| home.join(name))));
    paths.extend(crate::claude::home().into_iter().flat_map(|home| CLAUDE_SECRETS.map(|name| home.join(name))));
    let mut hubs = in_home(&[".cache/huggingface"]);
    hubs.extend(
        variable("HF_HOME").into_iter().chain(variable("XDG_CACHE_HOME").map(|cache| cache.join("huggingface"))),
    );
    for token in hubs.iter().map(|folder| folder.join("token")).chain(variable("HF_TOKEN_PATH")) {
        paths.extend([token.with_file_name("stored_tokens"), token]);
    }
    paths
}

/// These names, under the user's home.
pub fn in_home(names: &[&str]) -> Vec<PathBuf> {
    std::env::home_dir().iter().flat_map(|home| names.iter().map(|name| home.join(name))).collect()
}

/// Each path's own place, and where it leads if it is a symlink.
pub fn with_targets(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let (mut real, mut folders) = (Vec::new(), HashMap::new());
    for path in paths {
        // Most of the paths share a folder, and this is on the way to the first request.
        let own_place = path.parent().zip(path.file_name()).and_then(|(folder, name)| {
            Some(folders.entry(folder.to_owned()).or_insert_with(|| real_path(folder).ok()).as_ref()?.join(name))
        });
        if own_place.as_ref().is_none_or(|place| place.is_symlink()) {
            real.extend(real_path(&path));
        }
        real.extend(own_place);
    }
    real.sort();
    real.dedup();
    real
}
