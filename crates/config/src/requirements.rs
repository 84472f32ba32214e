//! The administrator's bounds on every user's settings, in the shape of Codex's `requirements.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use uncut_mcp::ServerSettings;
use uncut_network::HostPattern;
use uncut_protocol::WebSearch;
use uncut_providers::ProviderSettings;
use uncut_tools::ApprovalPolicy;

use crate::input_file::read_text;
use crate::values::SandboxMode;
use crate::{codex, layer, usage};

/// No flag or variable names another.
pub const FILE: &str = "/etc/uncut/requirements.toml";

/// An unknown key is an error, since the administrator would take it for a bound that holds.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Requirements {
    allowed_sandbox_modes: Option<Vec<SandboxMode>>,
    pub(crate) allowed_approval_policies: Option<Vec<ApprovalPolicy>>,
    allowed_web_search_modes: Option<Vec<WebSearch>>,
    allowed_model_providers: Option<Vec<String>>,
    /// Stronger than the user's tables.
    pub(crate) model_providers: BTreeMap<String, ProviderSettings>,
    /// If set, no other server is started.
    mcp_servers: Option<BTreeMap<String, Server>>,
    experimental_network: Network,
    permissions: Permissions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Server {
    identity: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Identity {
    Command(String),
    Url(String),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Network {
    /// The lists hold either way.
    #[serde(rename = "enabled")]
    _enabled: bool,
    managed_allowed_domains_only: bool,
    allowed_domains: Vec<String>,
    denied_domains: Vec<String>,
    domains: BTreeMap<String, Verdict>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Allow,
    Deny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Permissions {
    filesystem: FileSystem,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FileSystem {
    deny_read: Vec<PathBuf>,
}

impl Requirements {
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let text = match read_text(path, layer::MAX_FILE_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(|error| usage!("cannot read {}: {error}. Ask your administrator.", path.display()))?,
        };
        let mistake = |problem: String| usage!("{}: {problem}. Ask your administrator to correct it.", path.display());
        let read: Self = serde_path_to_error::deserialize(layer::parse(path, &text)?)
            .map_err(|error| mistake(format!("`{}`: {}", error.path(), error.inner().message())))?;
        for verdict in [Verdict::Allow, Verdict::Deny] {
            read.experimental_network.patterns(verdict).map_err(mistake)?;
        }
        Ok(read)
    }

    /// Whether they bound what only a sandbox can keep from a command. Nothing may then run outside it.
    pub(crate) fn need_sandbox(&self) -> bool {
        self.are_hosts_exclusive() || !self.denied_hosts().is_empty() || !self.deny_read().is_empty()
    }

    /// Read-only is always among them, for plans and reviews.
    pub(crate) fn sandbox_modes(&self) -> Option<Vec<SandboxMode>> {
        let all = || vec![SandboxMode::WorkspaceWrite];
        let mut modes = self.allowed_sandbox_modes.clone().or_else(|| self.need_sandbox().then(all))?;
        modes.retain(|mode| {
            *mode == SandboxMode::WorkspaceWrite || (*mode == SandboxMode::DangerFullAccess && !self.need_sandbox())
        });
        modes.insert(0, SandboxMode::ReadOnly);
        Some(modes)
    }

    pub(crate) fn web_search_modes(&self) -> Option<Vec<WebSearch>> {
        Some([&[WebSearch::default()], &self.allowed_web_search_modes.as_ref()?[..]].concat())
    }

    pub fn allow_policy(&self, mode: SandboxMode, approvals: ApprovalPolicy) -> bool {
        self.sandbox_modes().is_none_or(|allowed| allowed.contains(&mode))
            && self.allowed_approval_policies.as_ref().is_none_or(|allowed| allowed.contains(&approvals))
    }

    pub fn allow_provider(&self, id: &str) -> bool {
        self.allowed_model_providers.as_ref().is_none_or(|allowed| allowed.iter().any(|other| other == id))
    }

    pub fn allow_server(&self, name: &str, settings: &ServerSettings) -> bool {
        self.mcp_servers.as_ref().is_none_or(|allowed| match allowed.get(name).map(|server| &server.identity) {
            Some(Identity::Command(command)) => settings.command.as_ref() == Some(command),
            Some(Identity::Url(url)) => settings.url.as_ref() == Some(url),
            None => false,
        })
    }

    pub(crate) fn allowed_hosts(&self) -> Vec<HostPattern> {
        self.experimental_network.patterns(Verdict::Allow).unwrap_or_default()
    }

    pub(crate) fn denied_hosts(&self) -> Vec<HostPattern> {
        self.experimental_network.patterns(Verdict::Deny).unwrap_or_default()
    }

    pub(crate) fn are_hosts_exclusive(&self) -> bool {
        self.experimental_network.managed_allowed_domains_only
    }

    pub(crate) fn deny_read(&self) -> &[PathBuf] {
        &self.permissions.filesystem.deny_read
    }
}

impl Network {
    fn patterns(&self, wanted: Verdict) -> Result<Vec<HostPattern>, String> {
        let listed = if wanted == Verdict::Allow { &self.allowed_domains } else { &self.denied_domains };
        let mapped = self.domains.iter().filter(|(_, verdict)| **verdict == wanted).map(|(domain, _)| domain);
        listed.iter().chain(mapped).flat_map(|domain| codex::hosts(domain)).map(|host| host.parse()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> anyhow::Result<Requirements> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        Requirements::read(file.path())
    }

    #[test]
    fn each_list_bounds_its_setting() {
        let bounds = read(
            "\u{feff}allowed_sandbox_modes = ['workspace-write']\r\nallowed_approval_policies = ['on-request']\r\n\
             allowed_model_providers = ['ours']\r\nmcp_servers.docs.identity.command = 'docs-server'\r\n",
        )
        .unwrap();
        assert!(bounds.allow_policy(SandboxMode::WorkspaceWrite, ApprovalPolicy::OnRequest));
        assert!(!bounds.allow_policy(SandboxMode::DangerFullAccess, ApprovalPolicy::OnRequest));
        assert!(!bounds.allow_policy(SandboxMode::WorkspaceWrite, ApprovalPolicy::Never));
        assert!(bounds.allow_provider("ours") && !bounds.allow_provider("openai"));
        let server = |command: &str| toml::from_str::<ServerSettings>(&format!("command = {command:?}")).unwrap();
        assert!(bounds.allow_server("docs", &server("docs-server")));
        assert!(
            !bounds.allow_server("docs", &server("other")) && !bounds.allow_server("other", &server("docs-server"))
        );
    }

    #[test]
    fn a_bound_that_needs_the_sandbox_keeps_it_on() {
        for text in ["experimental_network.domains.'a.invalid' = 'deny'", "permissions.filesystem.deny_read = ['/a']"] {
            assert!(!read(text).unwrap().allow_policy(SandboxMode::DangerFullAccess, ApprovalPolicy::Never));
        }
    }

    #[test]
    fn a_mistake_is_an_error() {
        for text in [
            "allowed_sandbox_mode = []",
            "allowed_sandbox_modes = ['x']",
            "experimental_network.denied_domains = ['a/b']",
        ] {
            assert!(read(text).is_err_and(|error| error.to_string().contains("administrator")), "{text}");
        }
    }
}
