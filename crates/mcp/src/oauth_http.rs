//! The requests of a login and of a token's renewal, through the company's proxy and with its authority.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use rmcp::transport::auth::{AuthError, AuthorizationManager};
use rmcp::transport::{
    OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture, OAuthHttpRequest,
};
use uncut_providers::{describe_error, filtered_client, read_up_to};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(crate) async fn authorization_manager(server_url: &str) -> Result<AuthorizationManager, AuthError> {
    let url = Url::parse(server_url).map_err(|error| AuthError::InternalError(error.to_string()))?;
    let client = Arc::new(FilteredClient(OAuthAddressPolicy::new(&url)));
    AuthorizationManager::new_with_oauth_http_client(url, client).await
}

/// The server says where to log in, so the policy keeps it from pointing uncut at a private address.
struct FilteredClient(OAuthAddressPolicy);

impl OAuthHttpClient for FilteredClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let (policy, mut request) = (self.0, reqwest::Request::try_from(request.request)?);
            *request.timeout_mut() = Some(TIMEOUT);
            let url = request.url().clone();
            if !policy.allows_url(&url) {
                return Err(format!(
                    "{} is not an address that this server may name",
                    url.origin().ascii_serialization()
                )
                .into());
            }
            let allows = move |address: &SocketAddr| policy.allows_resolved_ip(address.ip());
            // Reading the system's roots would hold up the turn.
            let client = tokio::task::spawn_blocking(move || filtered_client(&url, allows)).await??;
            let response = client.execute(request).await.map_err(describe_error)?;
            let mut answer = http::Response::new(Vec::new());
            (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
            *answer.body_mut() = read_up_to(response, MAX_ANSWER_BYTES, TIMEOUT).await;
            Ok::<_, OAuthHttpClientError>(answer)
        })
    }
}
