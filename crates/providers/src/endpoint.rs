//! A provider's checked address and headers, and the secrets among them.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use crate::codec::KeyHeader;
use crate::error::ConnectError;
use crate::http;
use crate::settings::ProviderSettings;

/// Shorter values are placeholders, and hiding them would garble messages.
const MIN_SECRET_BYTES: usize = 5;

#[derive(Clone)]
pub struct Endpoint {
    pub base_url: Url,
    pub headers: HeaderMap,
    /// What messages call the server.
    pub label: String,
    /// What messages tell the user to check if the address is wrong.
    pub(crate) address_setting: String,
    /// What they tell the user to do if the key is refused.
    pub(crate) key_advice: String,
    secrets: Vec<String>,
}

impl Endpoint {
    pub fn new(
        settings: &ProviderSettings,
        key: Option<String>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConnectError> {
        let mut base_url = settings.address(env)?;
        for (name, value) in &settings.query_params {
            base_url.query_pairs_mut().append_pair(name, value);
        }
        let secrets = http::secrets_in(&base_url);
        let address_setting = match (settings.address_variable(env), &settings.env_base_suffix) {
            (Some(variable), Some(suffix)) => format!("{variable} (to which uncut adds {suffix})"),
            (Some(variable), None) => variable.to_owned(),
            (None, _) => "`base_url`".to_owned(),
        };
        let origin = base_url.origin().ascii_serialization();
        let mut endpoint = Self {
            base_url,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]),
            label: settings.name.as_ref().map_or_else(|| origin.clone(), |name| format!("{name} ({origin})")),
            address_setting,
            key_advice: key_advice(settings.env_key.as_deref()),
            secrets,
        };

        let filled = |value: &String| !value.trim().is_empty();
        let facts = settings.facts();
        if settings.auth.is_some() {
            endpoint.key_advice =
                "Check that the provider's `auth.command` prints a token that may use this model.".into();
        } else if let Some(key) =
            key.filter(filled).or_else(|| settings.experimental_bearer_token.clone().filter(filled))
        {
            for header in facts.key_headers {
                endpoint.set_key(header, &key)?;
            }
        } else if let Some(token) = settings.env_token.as_deref().and_then(env).filter(filled) {
            endpoint.set_key(&KeyHeader::Bearer, &token)?;
            endpoint.key_advice = key_advice(settings.env_token.as_deref());
        } else if let Some(cloud) = settings.cloud {
            endpoint.key_advice = cloud.advice().into();
        }
        for (name, value) in facts.headers {
            endpoint.set_header(name, value, false)?;
        }
        if settings.is_local() && endpoint.base_url.scheme() == "http" {
            // llama.cpp closes a connection after a stream without saying so, and a request that follows at once then fails.
            endpoint.set_header("connection", "close", false)?;
        }
        for (name, value) in &settings.http_headers {
            endpoint.set_header(name, value, http::names_secret(name))?;
        }
        for (name, variable) in &settings.env_http_headers {
            if let Some(value) = env(variable).filter(filled) {
                endpoint.set_header(name, &value, true)?;
            }
        }
        Ok(endpoint)
    }

    pub(crate) fn has_key(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
    }

    pub(crate) fn with_token(&self, token: &str) -> Result<Self, ConnectError> {
        let mut endpoint = self.clone();
        endpoint.set_key(&KeyHeader::Bearer, token)?;
        Ok(endpoint)
    }

    fn set_key(&mut self, header: &KeyHeader, key: &str) -> Result<(), ConnectError> {
        match header {
            KeyHeader::Bearer => self.set_header(AUTHORIZATION.as_str(), &format!("Bearer {}", key.trim()), true),
            KeyHeader::Named(name) => self.set_header(name, key, true),
        }
    }

    pub(crate) fn set_header(&mut self, name: &str, value: &str, secret: bool) -> Result<(), ConnectError> {
        let header = HeaderName::try_from(name)
            .map_err(|_| ConnectError(format!("{name:?} is not a header name; check the provider's headers")))?;
        let mut checked = HeaderValue::try_from(value.trim()).map_err(|_| {
            ConnectError(format!("the key or value for the `{name}` header holds a control character; set it again"))
        })?;
        checked.set_sensitive(secret);
        if secret {
            // The last word, since a server echoes a key without its `Bearer`.
            self.secrets.extend(value.split_whitespace().last().map(str::to_owned));
        }
        self.headers.insert(header, checked);
        Ok(())
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        url
    }

    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        let mut secrets: Vec<_> = self.secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES).collect();
        // Longest first, in case one is part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in secrets {
            text = text.replace(secret, "[redacted]");
        }
        text
    }
}

fn key_advice(variable: Option<&str>) -> String {
    match variable {
        Some(variable) => format!("Set {variable} to a key that may use this model, or store one with `uncut login`."),
        None => "Set the provider's `env_key` to a variable that holds a valid key.".into(),
    }
}
