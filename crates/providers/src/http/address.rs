//! What an address says by itself: whether it is valid, how near it is, and the secrets in it.

use std::net::IpAddr;

use reqwest::Url;

use super::error::ClientError;

pub fn parse_url(address: &str) -> Result<Url, ClientError> {
    Url::parse(address)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| ClientError::Address(address.to_owned()))
}

/// The password of an address, and the values in its query that look like keys.
pub(crate) fn secrets_in(url: &Url) -> Vec<String> {
    let in_query = url.query_pairs().filter(|(name, _)| names_secret(name)).map(|(_, value)| value.into());
    url.password().map(str::to_owned).into_iter().chain(in_query).collect()
}

/// Whether a header or parameter of this name is likely to hold a key.
pub(crate) fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "cookie", "key", "password", "secret", "sig", "token"].iter().any(|word| name.contains(word))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        // `0.0.0.0` is a common OLLAMA_HOST, and reaches this machine.
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

pub(crate) fn is_nearby(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_private = match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_unique_local(),
        Err(_) => host.ends_with(".local") || host == "host.docker.internal",
    };
    is_private || is_loopback(url)
}
