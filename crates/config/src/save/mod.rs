//! Changes to the user's `config.toml`. Each shows in the next configuration that is loaded.

mod servers;
mod trust;

use std::path::Path;

pub use self::servers::{NewServer, add_server, remove_server};
pub use self::trust::{distrust_project, trust_project};
use crate::config_file;

/// Adds a `HOST:PORT` to `network.allow`.
pub fn allow_host(home: &Path, host: &str) -> anyhow::Result<()> {
    config_file::add_to_list(home, "network.allow", &[host])
}

pub fn default_provider(home: &Path, provider_id: &str) -> anyhow::Result<()> {
    config_file::edit(home, |file| {
        file.insert("model_provider", toml_edit::value(provider_id));
        Ok(())
    })
}
