//! A project's own configuration. What tightens the policy always applies, and the rest once the project is trusted.
//! Nothing in it can loosen the policy.

use std::path::PathBuf;

use toml::Value;

use super::tightening::{Side, stricter_settings};
use crate::config::Config;
use crate::layer::{self, Layer, merge};
use crate::{hidden, keys, project_commands};

/// They have no ceiling but the user's own value.
const ONLY_STRICTER: [&str; 2] = ["sandbox_mode", "approval_policy"];

impl Config {
    /// `position` is the number of layers that are weaker.
    pub(super) fn add_project_layer(&mut self, position: usize) -> anyhow::Result<()> {
        let path = self.project_folder().map(|folder| folder.join("config.toml"));
        let Some(path) = path.filter(|path| path.is_file()) else { return Ok(()) };
        let Some(mut layer) = Layer::from_file(&path)? else { return Ok(()) };
        let unknown = layer.unknown_keys()?;

        let (users_table, users) = (layer::merge_tables(&self.layers[..position]), merge(&self.layers[..position])?);
        let own = merge(std::slice::from_ref(&layer))?;
        let stricter = stricter_settings(
            &Side { table: &layer.table, values: &own },
            &Side { table: &users_table, values: &users },
        );
        // As a layer's values these would replace the user's lists.
        layer.table.remove("deny_read");
        if let Some(network) = layer.table.get_mut("network").and_then(Value::as_table_mut) {
            network.remove("allow");
        }
        let mut rest = layer.leaf_keys();
        rest.retain(|key| layer::get(&stricter, &Vec::from_iter(key.iter().map(String::as_str))).is_none());
        if self.trusts_project() {
            self.unknown_keys.extend(unknown);
            self.drop_what_loosens(&mut layer, &rest);
        } else {
            let warning = || format!("{} Its restrictions apply all the same.", Self::untrusted_warning(&path));
            self.warnings.extend((!rest.is_empty()).then(warning));
            layer.table.clear();
        }
        layer::overlay(&mut layer.table, &stricter);

        self.project_hosts = own.network.allow;
        self.layers.insert(position, layer);
        self.values = merge(&self.layers)?;
        let from_root =
            |path: PathBuf| if path.starts_with("~") { path } else { hidden::from_folder(&self.project_root, &path) };
        self.values.deny_read.extend(own.deny_read.into_iter().map(from_root));
        Ok(())
    }

    /// `rest` are the layer's keys that do not tighten anything.
    fn drop_what_loosens(&mut self, layer: &mut Layer, rest: &[Vec<String>]) {
        let mut names: Vec<_> = rest.iter().filter_map(|key| key.first()).collect();
        names.dedup();
        for name in names {
            let why = match name.as_str() {
                name if ONLY_STRICTER.contains(&name) => "a project may only make it stricter",
                name if keys::is_for_the_user_only(name) => "only your own config or a flag may set it",
                _ => continue,
            };
            layer.table.remove(name);
            self.warnings.push(format!("{}: `{name}` is ignored, because {why}.", layer.place(&[name])));
        }
        if self.has_unapproved_commands {
            layer.table.retain(|key, _| !project_commands::KEYS.contains(&key));
        }
    }

    /// Trust from a flag is given anew for each run, and needs no digest.
    pub(super) fn check_project_commands(&mut self) {
        let is_lasting = self.trusts_project() && !self.is_from_flag(&["projects"]);
        self.has_unapproved_commands = is_lasting && !project_commands::are_approved(&self.home, &self.project_root);
        if self.has_unapproved_commands {
            self.warnings
                .push(format!("the project's hooks and MCP servers are ignored, because {}", self.why_unapproved()));
        }
    }

    pub(crate) fn why_unapproved(&self) -> String {
        format!(
            "they or their scripts have changed since you trusted it. Read them in .uncut, .claude and .mcp.json in {}, and run with --trust to accept them.",
            self.project_root.display()
        )
    }
}
