//! Reading a server's answer, of bounded size. An error is a reason, for the caller to put in a sentence.

use std::time::Duration;

use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use uncut_providers::describe_error;

/// How long a download may go without a new byte.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_secs(120);
pub(crate) const MAX_ANSWER: usize = 16 << 20;

pub(crate) async fn fetch_json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    read_json(request.send().await.map_err(describe_error)?).await
}

pub(crate) async fn read_json<T: DeserializeOwned>(response: Response) -> Result<T, String> {
    let body = read_body(successful(response).await?).await?;
    serde_json::from_slice(&body).map_err(|error| format!("its answer has an unexpected shape ({error})"))
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Response, String> {
    successful(request.send().await.map_err(describe_error)?).await
}

async fn successful(response: Response) -> Result<Response, String> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value = serde_json::from_slice(&read_body(response).await?).unwrap_or_default();
    Err(body["error"].as_str().map_or_else(|| status.to_string(), |error| format!("{error} ({status})")))
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe_error)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER {
            return Err(format!("its answer is over {} MiB", MAX_ANSWER >> 20));
        }
    }
    Ok(body)
}
