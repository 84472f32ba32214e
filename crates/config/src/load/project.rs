//! A project's own configuration. It applies only once the project is trusted, and can never loosen the policy.

use std::path::PathBuf;

use crate::config::Config;
use crate::layer::{Layer, merge};

impl Config {
    /// `position` is the number of layers that are weaker.
    pub(super) fn add_project_layer(&mut self, position: usize) -> anyhow::Result<()> {
        let path = self.project_folder().map(|folder| folder.join("config.toml"));
        let Some(path) = path.filter(|path| path.exists()) else { return Ok(()) };
        if !self.trusts_project() {
            self.warnings.push(Self::untrusted_warning(&path));
            return Ok(());
        }
        let Some(mut layer) = Layer::from_file(&path)? else { return Ok(()) };
        self.warnings.extend(layer.keep_project_keys());

        let (users, own) = (merge(&self.layers[..position])?, merge(std::slice::from_ref(&layer))?);
        for (key, loosens) in [
            ("sandbox_mode", own.sandbox_mode > users.sandbox_mode),
            ("approval_policy", own.approval_policy < users.approval_policy),
        ] {
            if loosens && layer.table.remove(key).is_some() {
                let place = layer.place(&[key]);
                self.warnings
                    .push(format!("{place}: `{key}` is ignored, because a project may only make it stricter."));
            }
        }
        // As a layer's value it would replace the user's list.
        layer.table.remove("deny_read");
        self.layers.insert(position, layer);
        self.values = merge(&self.layers)?;
        let from_root = |path: PathBuf| if path.starts_with("~") { path } else { self.project_root.join(path) };
        self.values.deny_read.extend(own.deny_read.into_iter().map(from_root));
        Ok(())
    }
}
