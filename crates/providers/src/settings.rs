//! How to reach a provider: a preset, or a `[model_providers.ID]` table.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;
use uncut_protocol::{Capabilities, RemoteCompaction, Wire};

use crate::cloud::{self, Cloud};
use crate::codec::Facts;
use crate::error::ConnectError;
use crate::token::{TokenCommand, Tokens};
use crate::{http, wire};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ProviderSettings {
    pub name: Option<String>,
    pub base_url: Option<String>,
    /// The environment variable that holds the address, if `base_url` is unset.
    pub env_base_url: Option<String>,
    /// The path for that address, if it comes without one.
    pub env_base_path: Option<String>,
    /// Added to the path of that address.
    pub env_base_suffix: Option<String>,
    /// The address if neither `base_url` nor the variable is set.
    pub default_base_url: Option<String>,
    /// The environment variable that holds the key.
    pub env_key: Option<String>,
    /// Variables to try after `env_key`.
    pub other_env_keys: Vec<String>,
    /// The variable to try after those. Its token is sent only as `Authorization: Bearer`.
    pub env_token: Option<String>,
    /// If set, the token comes from this command and no key is used.
    pub auth: Option<TokenCommand>,
    /// With no key and no `auth`, requests are signed with this cloud's credentials.
    pub cloud: Option<Cloud>,
    /// All the variables that a program gets if it is run for a token or for credentials.
    #[serde(skip)]
    pub helper_environment: Vec<(OsString, OsString)>,
    pub wire_api: Option<Wire>,
    pub query_params: BTreeMap<String, String>,
    pub http_headers: BTreeMap<String, String>,
    /// Header names, each with the environment variable that holds its value.
    pub env_http_headers: BTreeMap<String, String>,
    pub experimental_bearer_token: Option<String>,
    pub request_max_retries: Option<u32>,
    pub stream_max_retries: Option<u32>,
    pub stream_idle_timeout_ms: Option<u64>,
    pub default_model: Option<String>,
    /// A model whose name starts with one of these belongs to this provider.
    pub model_prefixes: Vec<String>,
    pub supports_websockets: Option<bool>,
    /// The server runs on the user's own hardware, and may be slow.
    pub local: Option<bool>,
    pub capabilities: ProviderCapabilities,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProviderCapabilities {
    pub remote_compaction: Option<RemoteCompaction>,
    pub web_search: Option<bool>,
}

impl ProviderSettings {
    /// Every key of the table. Others are ignored, and are for the caller to warn about.
    pub const KEYS: &[&str] = &[
        "name",
        "base_url",
        "env_base_url",
        "env_base_path",
        "env_base_suffix",
        "default_base_url",
        "env_key",
        "other_env_keys",
        "env_token",
        "auth",
        "cloud",
        "wire_api",
        "query_params",
        "http_headers",
        "env_http_headers",
        "experimental_bearer_token",
        "request_max_retries",
        "stream_max_retries",
        "stream_idle_timeout_ms",
        "default_model",
        "model_prefixes",
        "supports_websockets",
        "local",
    ];

    /// These settings with whatever `top` sets. Tables are merged.
    #[must_use]
    pub fn overlay(self, top: Self) -> Self {
        // A user who names the key's variable does not want another key tried in its place.
        let names_key = top.env_key.is_some() || !top.other_env_keys.is_empty();
        let gives_key = names_key || top.experimental_bearer_token.is_some();
        Self {
            name: top.name.or(self.name),
            base_url: top.base_url.or(self.base_url),
            env_base_url: top.env_base_url.or(self.env_base_url),
            env_base_path: top.env_base_path.or(self.env_base_path),
            env_base_suffix: top.env_base_suffix.or(self.env_base_suffix),
            default_base_url: top.default_base_url.or(self.default_base_url),
            env_key: top.env_key.or(self.env_key),
            other_env_keys: if names_key { top.other_env_keys } else { self.other_env_keys },
            env_token: if gives_key { top.env_token } else { top.env_token.or(self.env_token) },
            auth: if gives_key { top.auth } else { top.auth.or(self.auth) },
            cloud: top.cloud.or(self.cloud),
            helper_environment: self.helper_environment,
            wire_api: top.wire_api.or(self.wire_api),
            query_params: self.query_params.into_iter().chain(top.query_params).collect(),
            http_headers: self.http_headers.into_iter().chain(top.http_headers).collect(),
            env_http_headers: self.env_http_headers.into_iter().chain(top.env_http_headers).collect(),
            experimental_bearer_token: top.experimental_bearer_token.or(self.experimental_bearer_token),
            request_max_retries: top.request_max_retries.or(self.request_max_retries),
            stream_max_retries: top.stream_max_retries.or(self.stream_max_retries),
            stream_idle_timeout_ms: top.stream_idle_timeout_ms.or(self.stream_idle_timeout_ms),
            default_model: top.default_model.or(self.default_model),
            model_prefixes: if top.model_prefixes.is_empty() { self.model_prefixes } else { top.model_prefixes },
            supports_websockets: top.supports_websockets.or(self.supports_websockets),
            local: top.local.or(self.local),
            capabilities: ProviderCapabilities {
                remote_compaction: top.capabilities.remote_compaction.or(self.capabilities.remote_compaction),
                web_search: top.capabilities.web_search.or(self.capabilities.web_search),
            },
        }
    }

    /// The variables that may hold the key, in the order to try them.
    pub fn env_keys(&self) -> impl Iterator<Item = &str> {
        self.env_key.iter().chain(&self.other_env_keys).map(String::as_str)
    }

    /// The variables that may hold a secret, and that other programs must not see.
    pub fn secret_variables(&self, env: &dyn Fn(&str) -> Option<String>) -> Vec<&str> {
        let holds_secret = |variable: &&String| {
            let address = env(variable).and_then(|address| http::parse_url(&address).ok());
            address.is_some_and(|url| !url.username().is_empty() || !http::secrets_in(&url).is_empty())
        };
        let address = self.env_base_url.iter().filter(holds_secret);
        let others = self.env_token.iter().chain(self.env_http_headers.values()).chain(address);
        self.env_keys().chain(others.map(String::as_str)).collect()
    }

    /// The variable that the address comes from, if it comes from one.
    pub fn address_variable(&self, env: &dyn Fn(&str) -> Option<String>) -> Option<&str> {
        self.env_base_url.as_deref().filter(|variable| self.base_url.is_none() && env(variable).is_some())
    }

    /// The first of `base_url`, the variable and `default_base_url` that is set. It can hold a key.
    ///
    /// A variable that is set to no address, even an empty one, is an error. The key may be a gateway's,
    /// and must not go to the default address.
    pub fn address(&self, env: &dyn Fn(&str) -> Option<String>) -> Result<Url, ConnectError> {
        let parse = |address: &str| http::parse_url(address.trim()).ok();
        let fixed = self.base_url.as_deref().or(self.default_base_url.as_deref());
        let required = self.env_base_url.as_deref().filter(|_| fixed.is_none());
        let Some(variable) = self.address_variable(env).or(required) else {
            let filled_in = match &self.base_url {
                Some(address) => address.clone(),
                None => cloud::fill_in(fixed.unwrap_or_default(), self.wire(), env)?,
            };
            return parse(&filled_in).ok_or_else(|| {
                ConnectError("the provider's `base_url` must be an address like https://api.example.com/v1".into())
            });
        };
        let Some(mut url) = env(variable).as_deref().and_then(parse) else {
            let other_way = if fixed.is_some() { "unset it" } else { "set `base_url`" };
            let advice = format!("set {variable} to the provider's address, like https://example.com, or {other_way}");
            return Err(ConnectError(advice));
        };
        if let Some(path) = self.env_base_path.as_ref().filter(|_| url.path() == "/") {
            url.set_path(path);
        }
        if let Some(suffix) = &self.env_base_suffix {
            let suffix = cloud::fill_in(suffix, self.wire(), env)?;
            url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), suffix.trim_start_matches('/')));
        }
        Ok(url)
    }

    pub(crate) fn tokens(&self) -> Option<Arc<Tokens>> {
        Some(Tokens::shared(self.auth.as_ref()?, &self.helper_environment))
    }

    pub fn wire(&self) -> Wire {
        self.wire_api.unwrap_or_default()
    }

    pub(crate) fn facts(&self) -> Facts {
        wire::codec(self.wire()).facts()
    }

    /// Whether it is Ollama on its own wire, for which uncut can install the server and choose a model.
    pub fn is_ollama(&self) -> bool {
        self.wire() == Wire::Ollama
    }

    /// Whether its wire tells the server to refuse input that does not fit, and not to drop some.
    pub fn forbids_truncation(&self) -> bool {
        self.facts().forbids_truncation
    }

    pub fn remote_compaction(&self) -> RemoteCompaction {
        self.capabilities.remote_compaction.filter(|_| self.facts().compaction.is_some()).unwrap_or_default()
    }

    /// Whether a model with these capabilities can be given a hosted search.
    pub fn has_web_search(&self, model: &Capabilities) -> bool {
        let wire_has_one = wire::codec(self.wire()).has_web_search(model);
        wire_has_one && self.capabilities.web_search.unwrap_or(!self.is_local())
    }

    pub fn is_local(&self) -> bool {
        self.local.unwrap_or(self.is_ollama())
    }

    /// Whether the address is on this machine or a private network. It can still be a gateway to a hosted model.
    pub fn is_nearby(&self, env: &dyn Fn(&str) -> Option<String>) -> bool {
        self.address(env).is_ok_and(|url| http::is_nearby(&url))
    }

    pub(crate) fn idle_timeout(&self) -> Duration {
        // A local server is silent while it loads the model, reads the prompt or writes a call.
        let default = Duration::from_mins(if self.is_local() { 30 } else { 5 });
        self.stream_idle_timeout_ms.map_or(default, Duration::from_millis)
    }
}

/// Leaves out the token, the address, the query and the headers, any of which can hold a key.
impl fmt::Debug for ProviderSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderSettings")
            .field("name", &self.name)
            .field("env_key", &self.env_key)
            .field("wire_api", &self.wire_api)
            .finish_non_exhaustive()
    }
}
