//! A server that is reached over streamable HTTP.

use std::collections::HashMap;

use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as TransportConfig;

use crate::settings::MAX_MESSAGE_BYTES;
use crate::{ServerContext, ServerSettings};

/// It follows no redirect to another origin, which would be given the headers.
pub(crate) async fn client(url: &str) -> Result<Client, String> {
    let url = uncut_providers::parse_url(url).map_err(|_| "its `url` is not an http:// or https:// address")?;
    // Reading the system's roots would hold up the turn.
    let built = tokio::task::spawn_blocking(move || uncut_providers::same_origin_client(&url)).await;
    built.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

pub(crate) fn config(
    url: &str,
    settings: &ServerSettings,
    server_context: &ServerContext,
) -> Result<TransportConfig, String> {
    let mut values: Vec<_> = settings.http_headers.iter().map(|(name, value)| (name, value.clone())).collect();
    for (name, variable) in &settings.env_http_headers {
        // As with a provider's headers, one whose variable is not set is left out.
        values.extend(server_context.variable(variable).ok().map(|value| (name, value)));
    }
    let mut headers = HashMap::new();
    for (name, value) in values {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) =
            header.ok_or_else(|| format!("the header {name:?} has a character that HTTP forbids"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    let mut config = TransportConfig::with_uri(url)
        .custom_headers(headers)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    config.auth_header =
        settings.bearer_token_env_var.as_ref().map(|name| server_context.variable(name)).transpose()?;
    Ok(config)
}
