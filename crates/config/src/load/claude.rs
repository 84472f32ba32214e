//! A project's set-up for Claude Code. What it denies always holds, and the rest once the project is trusted.

use std::collections::BTreeMap;

use uncut_mcp::{ApprovalMode, ServerSettings};
use uncut_protocol::WebSearch;

use crate::claude::{Permissions, servers};
use crate::config::{Config, RoleLimits};
use crate::environment::without_keys;
use crate::values::SandboxMode;

impl Config {
    pub(super) fn add_claude_settings(&mut self) {
        let project = self.claude.clone();
        self.warnings.extend_from_slice(&project.misnamed);
        if self.trusts_project_commands() {
            self.add_claude_servers();
        } else if project.commands().is_some() && self.trust.is_none() {
            let warning = "the project's hooks and MCP servers for Claude Code are ignored, because it is not trusted. To trust it, run with --trust.";
            self.warnings.push(warning.into());
        }
        // A later step wins, so a denial beats a question, and that beats an approval.
        if self.trusts_project_commands() {
            for file in &project.settings {
                self.set_approval(&file.permissions.allowed_server_tools, ApprovalMode::Approve);
            }
        }
        for file in &project.settings {
            self.set_approval(&file.permissions.asked_server_tools, ApprovalMode::Prompt);
            self.deny(&file.permissions);
            for rule in &file.permissions.lost_restrictions {
                self.warnings.push(format!(
                    "{}: uncut has nothing like the rule `{rule}`, so it does not hold.",
                    file.path.display()
                ));
            }
        }
    }

    fn add_claude_servers(&mut self) {
        let project = self.claude.clone();
        self.warnings
            .extend(project.servers_problem.iter().map(|problem| format!("{problem} Its servers are left out.")));
        let Some(entries) = project.servers.as_object() else { return };
        let mut variables: BTreeMap<_, _> = without_keys(self).collect();
        variables.insert("CLAUDE_PROJECT_DIR".into(), self.project_root.clone().into());
        let variable = |name: &str| Some(variables.get(std::ffi::OsStr::new(name))?.to_str()?.to_owned());
        let expand = |text: &str| {
            servers::expand(text, &variable)
                .map_err(|name| format!("the variable {name} is not set, or is a provider's key"))
        };
        let disabled: Vec<_> = project
            .settings
            .iter()
            .filter_map(|file| file.json["disabledMcpjsonServers"].as_array())
            .flatten()
            .collect();
        for (name, entry) in entries {
            if self.values.mcp_servers.contains_key(name) || disabled.iter().any(|other| *other == name) {
                continue;
            }
            match servers::table(entry, &expand).and_then(|table| table.try_into().map_err(|error| error.to_string())) {
                Ok(settings) => {
                    let settings = ServerSettings { cwd: Some(self.project_root.clone()), ..settings };
                    self.values.mcp_servers.insert(name.clone(), settings);
                }
                Err(why) => self.warnings.push(format!("the server `{name}` in .mcp.json is left out: {why}.")),
            }
        }
    }

    fn set_approval(&mut self, tools: &[(String, Option<String>)], mode: ApprovalMode) {
        for (server, tool) in tools {
            let Some(settings) = self.values.mcp_servers.get_mut(server) else { continue };
            match tool {
                Some(tool) => settings.tools.entry(tool.clone()).or_default().approval_mode = Some(mode),
                None if mode == ApprovalMode::Prompt => {
                    (settings.default_tools_approval_mode, settings.tools) = (mode, BTreeMap::new())
                }
                None => settings.default_tools_approval_mode = mode,
            }
        }
    }

    fn deny(&mut self, permissions: &Permissions) {
        let values = &mut self.values;
        for path in &permissions.denied_reads {
            values.deny_read.push(if path.starts_with("~") { path.clone() } else { self.project_root.join(path) });
        }
        for (server, tool) in &permissions.denied_server_tools {
            match (values.mcp_servers.get_mut(server), tool) {
                (Some(settings), Some(tool)) => settings.disabled_tools.push(tool.clone()),
                (Some(settings), None) => settings.enabled = Some(false),
                (None, _) => {}
            }
        }
        for tool in &permissions.denied_tools {
            match tool.as_str() {
                "Edit" | "Write" => values.sandbox_mode = SandboxMode::ReadOnly,
                "WebSearch" => values.web_search = WebSearch::Disabled,
                _ => {}
            }
        }
        if !permissions.denied_tools.is_empty() {
            let (role, denied_tools) = (".claude/settings.json".into(), permissions.denied_tools.clone());
            self.role_limits.push(RoleLimits { role, writes: None, tools: None, denied_tools, is_read_only: false });
        }
    }
}
