//! A project's own configuration. It applies only once the project is trusted, and can never loosen the policy.

use std::path::PathBuf;

use crate::config::Config;
use crate::layer::{Layer, merge};
use crate::{hidden, project_commands};

impl Config {
    /// `position` is the number of layers that are weaker.
    pub(super) fn add_project_layer(&mut self, position: usize) -> anyhow::Result<()> {
        // Trust from a flag is given anew for each run.
        let is_lasting = self.trusts_project() && !self.is_from_flag(&["projects"]);
        self.has_unapproved_commands = is_lasting && !project_commands::are_approved(&self.home, &self.project_root);
        if self.has_unapproved_commands {
            self.warnings.push(format!(
                "the project's hooks and MCP servers are ignored, because they or their scripts have changed since you \
                 trusted it. Read them in {}, and run with --trust to accept them.",
                self.project_root.join(".uncut").display()
            ));
        }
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
        if self.has_unapproved_commands {
            layer.table.retain(|key, _| !project_commands::KEYS.contains(&key));
        }
        // As a layer's values these would replace the user's lists.
        layer.table.remove("deny_read");
        if let Some(network) = layer.table.get_mut("network").and_then(toml::Value::as_table_mut) {
            network.remove("allow");
        }
        self.project_hosts = own.network.allow;
        self.layers.insert(position, layer);
        self.values = merge(&self.layers)?;
        let from_root =
            |path: PathBuf| if path.starts_with("~") { path } else { hidden::from_folder(&self.project_root, &path) };
        self.values.deny_read.extend(own.deny_read.into_iter().map(from_root));
        Ok(())
    }
}
