//! The SDK's errors, in words for a user.

use std::error::Error;

use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

const MAX_CAUSES_BYTES: usize = 1000;

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub message: String,
    /// Set if the server wants other credentials: its `WWW-Authenticate`, which may be empty.
    pub challenge: Option<String>,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, challenge: None }
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<AuthError> for Failure {
    fn from(error: AuthError) -> Self {
        causes(&error).into()
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        let challenge = challenge(error.auth_challenge(), error.is_authorization_required());
        let message = match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => return (*fallback).into(),
            ClientInitializeError::TransportError { error, .. } => transport_causes(&*error.error),
            ClientInitializeError::ConnectionClosed(_) => "it closed the connection".into(),
            error => causes(&error),
        };
        Self { message, challenge }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        let challenge = challenge(error.auth_challenge(), error.is_authorization_required());
        let message = match error {
            // This answers the call, so it is not shortened.
            ServiceError::McpError(error) => {
                let data = error.data.map_or(String::new(), |data| format!(" {data}"));
                format!("{} (error {}){data}", error.message, error.code.0)
            }
            ServiceError::TransportSend(error) => transport_causes(&*error.error),
            ServiceError::TransportClosed => "it closed the connection".into(),
            ServiceError::ResponseTooLarge { max_line_length } => {
                format!("its answer is over the limit of {} MiB. Ask for less", max_line_length >> 20)
            }
            error => causes(&error),
        };
        Self { message, challenge }
    }
}

fn challenge(header: Option<&str>, is_required: bool) -> Option<String> {
    header.or(is_required.then_some("")).map(str::to_owned)
}

fn transport_causes(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => causes(error),
        _ => causes(error),
    }
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = if text.is_empty() { cause } else { format!("{text}: {cause}") };
        }
    }
    // An address can hold a key.
    while let Some((before, rest)) = text.split_once(" for url (") {
        text = format!("{before}{}", rest.split_once("): ").map_or(String::new(), |(_, after)| format!(": {after}")));
    }
    if text.len() > MAX_CAUSES_BYTES {
        text.truncate(text.floor_char_boundary(MAX_CAUSES_BYTES));
        text.push('…');
    }
    text
}
