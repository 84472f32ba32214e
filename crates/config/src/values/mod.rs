//! The type of each configuration key. `keys.rs` describes them.

mod amounts;
pub(crate) mod credentials;
mod environment;
pub(crate) mod hooks;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use uncut_agent::OnUnread;
use uncut_network::HostPattern;
use uncut_protocol::{ToolMode, WebSearch};
use uncut_providers::ProviderSettings;
use uncut_tools::ApprovalPolicy;

pub(crate) use self::amounts::Dollars;
use self::amounts::Span;
use self::environment::EnvironmentPolicy;
use self::hooks::HookTable;

#[derive(Clone, Default, Deserialize)]
pub struct Values {
    pub model: Option<String>,
    pub model_provider: Option<String>,
    #[serde(default)]
    pub model_providers: BTreeMap<String, ProviderSettings>,
    pub openai_base_url: Option<String>,
    pub ca_certificate: Option<PathBuf>,
    pub model_context_window: Option<NonZeroU64>,
    pub model_reasoning_effort: Option<String>,
    pub model_reasoning_summary: Option<String>,
    pub model_verbosity: Option<String>,
    pub prompt_cache_ttl: Option<CacheTtl>,
    pub tool_mode: Option<ToolMode>,
    #[serde(default)]
    pub web_search: WebSearch,

    pub developer_instructions: Option<String>,
    pub model_instructions_file: Option<PathBuf>,
    #[serde(default)]
    pub project_doc_fallback_filenames: Vec<String>,
    #[serde(default = "git_marker")]
    pub project_root_markers: Vec<String>,
    #[serde(default)]
    pub(crate) skills: SkillSettings,

    #[expect(dead_code, reason = "checked here, and read from each layer, since the layers' hooks add up")]
    hooks: Option<HookTable>,
    pub stop_hook_limit: Option<u32>,
    #[serde(default)]
    pub notify: Vec<String>,

    pub model_auto_compact_token_limit: Option<NonZeroU64>,
    pub compact_prompt: Option<String>,
    pub experimental_compact_prompt_file: Option<PathBuf>,

    #[serde(default)]
    pub agents: Agents,
    pub(crate) max_cost: Option<Dollars>,
    pub max_tokens: Option<NonZeroU64>,
    pub max_steps: Option<NonZeroU64>,
    pub(crate) max_time: Option<Span>,

    pub tool_output_token_limit: Option<NonZeroU64>,
    pub tool_output_quota_bytes: Option<NonZeroU64>,
    #[serde(default)]
    pub on_unread: OnUnread,

    #[serde(default, deserialize_with = "approval_policy")]
    pub approval_policy: ApprovalPolicy,
    #[serde(default)]
    pub sandbox_mode: SandboxMode,
    #[serde(default)]
    pub sandbox_workspace_write: WorkspaceWrite,
    #[serde(default)]
    pub(crate) network: NetworkLists,
    #[serde(default)]
    pub deny_read: Vec<PathBuf>,
    #[serde(default)]
    pub allow_read: Vec<PathBuf>,
    #[serde(default)]
    pub(crate) shell_environment_policy: EnvironmentPolicy,
    pub checkpoints: Option<bool>,
    #[serde(default)]
    pub mcp_servers: BTreeMap<String, uncut_mcp::ServerSettings>,
    #[serde(default)]
    pub projects: BTreeMap<PathBuf, Project>,
}

impl Values {
    /// The nearest folder at or above `folder` with a root marker, or else `folder`.
    pub fn project_root_of<'a>(&self, folder: &'a Path) -> &'a Path {
        let has = |folder: &Path, marker: &str| match marker {
            ".git" => uncut_sandbox::is_work_tree(folder),
            _ => folder.join(marker).exists(),
        };
        let is_root = |folder: &&Path| self.project_root_markers.iter().any(|marker| has(folder, marker));
        folder.ancestors().find(is_root).unwrap_or(folder)
    }
}

/// Codex's `granular` table says which kinds of question may be put. If any of ours may not, none is.
fn approval_policy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ApprovalPolicy, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let Some(kinds) = value.get("granular") else { return value.try_into().map_err(serde::de::Error::custom) };
    let asks = ["sandbox_approval", "rules"].iter().all(|kind| kinds.get(kind) == Some(&true.into()));
    Ok(if asks { ApprovalPolicy::OnRequest } else { ApprovalPolicy::Never })
}

fn git_marker() -> Vec<String> {
    vec![".git".into()]
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum CacheTtl {
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
}

/// Ordered by how much commands may do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    ReadOnly,
    #[default]
    WorkspaceWrite,
    DangerFullAccess,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct WorkspaceWrite {
    pub writable_roots: Vec<PathBuf>,
    pub network_access: bool,
    pub exclude_tmpdir_env_var: bool,
    pub exclude_slash_tmp: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct NetworkLists {
    pub allow: Option<Vec<HostPattern>>,
    /// Checked here, and read from each layer, since the layers' lists add up.
    pub deny: Vec<HostPattern>,
}

#[derive(Clone, Deserialize)]
pub struct Project {
    pub trust_level: Option<Trust>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Trusted,
    Untrusted,
}

impl Trust {
    pub fn word(self) -> &'static str {
        match self {
            Self::Trusted => "trusted",
            Self::Untrusted => "untrusted",
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Agents {
    pub enabled: Option<bool>,
    pub max_concurrent_threads_per_session: usize,
    pub max_depth: usize,
    pub default_subagent_model: Option<String>,
}

impl Default for Agents {
    fn default() -> Self {
        Self { enabled: None, max_concurrent_threads_per_session: 32, max_depth: 2, default_subagent_model: None }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SkillSettings {
    pub config: Vec<SkillSwitch>,
}

#[derive(Clone, Deserialize)]
pub struct SkillSwitch {
    pub name: Option<String>,
    /// A skill's file or its folder.
    pub path: Option<PathBuf>,
    pub enabled: bool,
}
