//! The lists of hosts in force.

use uncut_network::Rules;

use crate::config::Config;
use crate::requirements;
use crate::values::SandboxMode;

pub fn rules(config: &Config) -> Rules {
    let Config { values, requirements: bounds, .. } = config;
    let mut deny = vec![(requirements::FILE.to_owned(), bounds.denied_hosts())];
    for (place, list) in config.in_each_layer(&["network", "deny"]) {
        // Each layer was checked when it was read.
        deny.push((format!("`network.deny` at {place}"), list.clone().try_into().unwrap_or_default()));
    }
    for file in &config.claude.settings {
        let hosts =
            file.permissions.denied_hosts.iter().filter_map(|host| toml::Value::from(host.as_str()).try_into().ok());
        deny.push((file.path.display().to_string(), hosts.collect()));
    }
    Rules {
        allow: [values.network.allow.clone().unwrap_or_default(), bounds.allowed_hosts()].concat(),
        is_open: match values.sandbox_mode {
            SandboxMode::ReadOnly => false,
            SandboxMode::WorkspaceWrite => values.sandbox_workspace_write.network_access,
            SandboxMode::DangerFullAccess => true,
        },
        project_allow: config.project_hosts.clone(),
        bound: bounds.are_hosts_exclusive().then(|| bounds.allowed_hosts()),
        deny,
    }
}
