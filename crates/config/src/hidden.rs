//! The paths that the model may not read: the user's secrets, uncut's own, and `deny_read`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use uncut_sandbox::{Policy, real_path};

use crate::config::Config;

/// Under the user's home.
const SECRETS: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".cache/huggingface/token",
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
/// Under uncut's home. The last two hold copies of files, hidden ones among them.
const OWN: [&str; 5] = ["credentials", "config.toml", "catalog.toml", "checkpoints", "edits"];
/// Under `CODEX_HOME`, wherever that is.
const CODEX_SECRETS: [&str; 2] = ["auth.json", ".credentials.json"];

/// Reads all but what is hidden. It also judges the files of a project that uncut puts in the prompt, since a repository
/// or a command could link one to a secret.
pub fn read_policy(config: &Config) -> Policy {
    Policy { confined: true, hidden: paths(config), ..Policy::default() }
}

/// The paths that neither commands nor file tools may read.
pub fn paths(config: &Config) -> Vec<PathBuf> {
    let listed =
        |key, paths: &[PathBuf]| paths.iter().map(|path| config.resolve_path(&[key], path)).collect::<Vec<_>>();
    let allowed = listed("allow_read", &config.values.allow_read);
    let of_codex = crate::codex::home().into_iter().flat_map(|home| CODEX_SECRETS.map(|name| home.join(name)));
    let defaults = in_home(SECRETS)
        .into_iter()
        .chain(of_codex)
        .filter(|path| !allowed.iter().any(|allowed| path.starts_with(allowed)));
    // Configuration may hold a token.
    let in_use = config.files().filter(|file| file.starts_with(&config.home)).map(Path::to_owned);
    let own = OWN.map(|name| config.home.join(name)).into_iter().chain(in_use);
    with_targets(defaults.chain(own).chain(listed("deny_read", &config.values.deny_read)))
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
