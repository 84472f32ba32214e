//! A `[mcp_servers.NAME]` table, and what all servers of a run share.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use uncut_tools::Approvals;

/// The most that one message from a server may hold, on either transport.
pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ServerSettings {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub env_vars: Vec<PassedVariable>,
    pub cwd: Option<PathBuf>,

    pub url: Option<String>,
    pub bearer_token_env_var: Option<String>,
    pub http_headers: BTreeMap<String, String>,
    pub env_http_headers: BTreeMap<String, String>,
    pub scopes: Vec<String>,
    pub oauth: OAuthSettings,

    pub enabled: Option<bool>,
    pub required: bool,
    pub enabled_tools: Option<Vec<String>>,
    pub disabled_tools: Vec<String>,
    pub default_tools_approval_mode: ApprovalMode,
    pub tools: BTreeMap<String, ToolSettings>,
    pub startup_timeout_sec: Option<Seconds>,
    pub startup_timeout_ms: Option<NonZeroU32>,
    pub tool_timeout_sec: Option<Seconds>,
}

/// In Codex the table also says which machine has the variable. Here there is only one.
#[derive(Clone, Deserialize, serde::Serialize)]
#[serde(untagged, expecting = "expected a variable's name, or a table with a `name`")]
pub enum PassedVariable {
    Name(String),
    Table { name: String },
}

impl PassedVariable {
    pub fn name(&self) -> &str {
        let (Self::Name(name) | Self::Table { name }) = self;
        name
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret_env_var: Option<String>,
    pub client_metadata_url: Option<String>,
    pub callback_port: Option<u16>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ToolSettings {
    pub approval_mode: Option<ApprovalMode>,
}

/// Which of a server's tools need approval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMode {
    /// As `Writes`, unless commands too may do anything unasked.
    #[default]
    Auto,
    Prompt,
    /// Those that are not declared read-only.
    Writes,
    Approve,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let is_sound = seconds > 0.0 && seconds <= 1e6;
        is_sound.then(|| Self(Duration::from_secs_f64(seconds))).ok_or("expected seconds, above 0 and up to 1000000")
    }
}

pub(crate) enum Transport<'a> {
    Stdio(&'a str),
    Http(&'a str),
}

impl ServerSettings {
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    pub fn stated_startup_timeout(&self) -> Option<Duration> {
        let in_milliseconds = self.startup_timeout_ms.map(|limit| Duration::from_millis(limit.get().into()));
        self.startup_timeout_sec.map(|seconds| seconds.0).or(in_milliseconds)
    }

    pub(crate) fn startup_timeout(&self) -> Duration {
        self.stated_startup_timeout().unwrap_or(Duration::from_secs(30))
    }

    pub(crate) fn tool_timeout(&self) -> Duration {
        self.tool_timeout_sec.map_or(Duration::from_secs(300), |seconds| seconds.0)
    }

    /// Whether the settings themselves say who the user is, which leaves no place for a login.
    pub(crate) fn has_token(&self) -> bool {
        let mut headers = self.http_headers.keys().chain(self.env_http_headers.keys());
        self.bearer_token_env_var.is_some() || headers.any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    /// The program, or the address without the parts that can hold a key.
    pub fn place(&self) -> String {
        let origin = |url: &String| Some(reqwest::Url::parse(url).ok()?.origin().ascii_serialization());
        self.url.as_ref().and_then(origin).or_else(|| self.command.clone()).unwrap_or_default()
    }

    pub(crate) fn transport(&self) -> Result<Transport<'_>, &'static str> {
        match (&self.command, &self.url) {
            (Some(command), None) => Ok(Transport::Stdio(command)),
            (None, Some(url)) => Ok(Transport::Http(url)),
            _ => Err("its table needs either `command` or `url`"),
        }
    }

    pub(crate) fn allows(&self, tool: &str) -> bool {
        let is_in = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.enabled_tools.as_ref().is_none_or(is_in) && !is_in(&self.disabled_tools)
    }
}

/// What the program that runs the servers tells them of its surroundings.
pub struct ServerContext {
    pub cwd: PathBuf,
    /// The variables that a server's settings may name. No provider's key belongs here.
    pub env: BTreeMap<OsString, OsString>,
    /// The folder for OAuth tokens.
    pub credentials: PathBuf,
    /// The folder for what is learned of each server, and may be lost.
    pub notes: PathBuf,
    pub approvals: Approvals,
    /// A person can answer a server's questions.
    pub has_user: bool,
    /// Whether commands run in a sandbox.
    pub sandboxed: bool,
}

impl ServerContext {
    pub(crate) fn variable(&self, name: &str) -> Result<String, String> {
        let value = self.env.get(&OsString::from(name)).and_then(|value| value.to_str()).map(str::trim);
        let missing = || format!("the variable {name} is not set, or is a provider's key, which no server is given");
        value.filter(|value| !value.is_empty()).map(str::to_owned).ok_or_else(missing)
    }
}
