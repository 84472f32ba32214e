//! Where Codex keeps its files.

use std::path::PathBuf;

/// It need not exist.
pub fn home() -> Option<PathBuf> {
    let named = std::env::var_os("CODEX_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    std::path::absolute(named.or_else(|| Some(std::env::home_dir()?.join(".codex")))?).ok()
}

/// One of Codex's domains as entries of `network.allow`. Its `**.` takes in the domain itself.
pub(crate) fn hosts(domain: &str) -> Vec<String> {
    match domain.strip_prefix("**.") {
        Some(name) => vec![name.to_owned(), format!("*.{name}")],
        None => vec![domain.to_owned()],
    }
}
