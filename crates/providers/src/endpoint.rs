//! A provider's checked address and headers, and the secrets among them.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use uncut_protocol::Wire;

use crate::wire::anthropic;
use crate::{ProviderSettings, http};

/// Shorter values are placeholders, and hiding them would garble messages.
const MIN_SECRET_BYTES: usize = 5;

/// A mistake in a provider's settings. Never holds a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(pub(crate) String);

#[derive(Clone)]
pub struct Endpoint {
    pub base_url: Url,
    pub headers: HeaderMap,
    /// What messages call the server.
    pub label: String,
    pub env_key: Option<String>,
    secrets: Vec<String>,
}

impl Endpoint {
    pub fn new(
        settings: &ProviderSettings,
        key: Option<String>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConnectError> {
        let mut base_url = address(settings, env)?;
        for (name, value) in &settings.query_params {
            base_url.query_pairs_mut().append_pair(name, value);
        }
        let mut secrets: Vec<String> = base_url.password().map(str::to_owned).into_iter().collect();
        secrets.extend(base_url.query_pairs().filter(|(name, _)| names_secret(name)).map(|(_, value)| value.into()));
        let origin = base_url.origin().ascii_serialization();
        let mut endpoint = Self {
            base_url,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]),
            label: settings.name.as_ref().map_or_else(|| origin.clone(), |name| format!("{name} ({origin})")),
            env_key: settings.env_key.clone(),
            secrets,
        };

        let filled = |value: &String| !value.trim().is_empty();
        if let Some(key) = key.filter(filled).or_else(|| settings.experimental_bearer_token.clone().filter(filled)) {
            endpoint.set_header(AUTHORIZATION.as_str(), &format!("Bearer {}", key.trim()), true)?;
            if settings.wire() == Wire::Anthropic {
                // Compatible servers may know only this header.
                endpoint.set_header("x-api-key", &key, true)?;
            }
        }
        if settings.wire() == Wire::Anthropic {
            endpoint.set_header("anthropic-version", anthropic::VERSION, false)?;
        }
        for (name, value) in &settings.http_headers {
            endpoint.set_header(name, value, names_secret(name))?;
        }
        for (name, variable) in &settings.env_http_headers {
            if let Some(value) = env(variable).filter(filled) {
                endpoint.set_header(name, &value, true)?;
            }
        }
        endpoint.secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        // Longest first, in case one is part of another.
        endpoint.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(endpoint)
    }

    fn set_header(&mut self, name: &str, value: &str, secret: bool) -> Result<(), ConnectError> {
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
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}

fn address(settings: &ProviderSettings, env: &dyn Fn(&str) -> Option<String>) -> Result<Url, ConnectError> {
    let parse = |url: &str| http::parse(url.trim()).ok();
    let (None, Some(variable)) = (&settings.base_url, &settings.env_base_url) else {
        return settings.base_url.as_deref().and_then(parse).ok_or_else(|| {
            ConnectError("the provider's `base_url` must be an address like https://api.example.com/v1".into())
        });
    };
    let mut url = env(variable).as_deref().and_then(parse).ok_or_else(|| {
        ConnectError(format!("set {variable} to the provider's address, like https://example.com, or set `base_url`"))
    })?;
    if let Some(path) = settings.env_base_path.as_ref().filter(|_| url.path() == "/") {
        url.set_path(path);
    }
    Ok(url)
}

fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "cookie", "key", "password", "secret", "sig", "token"].iter().any(|word| name.contains(word))
}
