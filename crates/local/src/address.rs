//! The address of a local server.

use std::net::IpAddr;

use reqwest::Url;
use uncut_providers::parse_url;

use crate::error::{Error, Result};

/// The root of the server at `address`, which may name its `/v1` or `/api` part, or the address it listens on.
pub(crate) fn root_url(address: &str) -> Result<Url> {
    let mut url = parse_url(address)?;
    let path = root_path(&url).to_owned();
    url.set_path(&path);
    let loopback = match url.host_str() {
        Some("0.0.0.0") => "127.0.0.1",
        Some("[::]") => "[::1]",
        _ => return Ok(url),
    };
    url.set_host(Some(loopback)).map_err(|error| Error::usage(format!("{address}: {error}")))?;
    Ok(url)
}

/// The path without a final `/v1`, `/api` or slash.
pub(crate) fn root_path(url: &Url) -> &str {
    let path = url.path().trim_end_matches('/');
    path.strip_suffix("/v1").or(path.strip_suffix("/api")).unwrap_or(path)
}

pub(crate) fn is_on_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Ollama itself speaks plain HTTP at the root, so any other address is a proxy's.
pub(crate) fn can_serve(url: &Url) -> bool {
    is_on_this_machine(url) && url.scheme() == "http" && url.path() == "/"
}
