//! One request over HTTP, on any wire.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use tokio::time::timeout;
use uncut_protocol::{
    Content, Delta, Fault, FaultKind, Item, Model, RemoteCompaction, ReplyPart, Request, Response, ToolMode,
};

use crate::codec::{Compaction, Decoded, Progress};
use crate::encoder::Encoder;
use crate::endpoint::Endpoint;
use crate::error::ConnectError;
use crate::failure::{Failure, ServerError};
use crate::hash::hash;
use crate::http::read_up_to;
use crate::preview::Preview;
use crate::settings::ProviderSettings;
use crate::shared_window::SharedWindow;
use crate::signer::Signer;
use crate::stall::StallTimer;
use crate::stream::Stream;
use crate::token::Tokens;
use crate::websocket::WebSockets;
use crate::{constrained, fault, http, markers, wire};

const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_COMPACTED_BYTES: usize = 64 << 20;
/// For what is left of a body once the outcome is known.
const REST_OF_BODY_WAIT: Duration = Duration::from_secs(2);

/// Prepares a provider for use, without touching the network.
///
/// `key` comes ahead of `experimental_bearer_token`. `env` looks up the variables that the settings name
/// for the address, a token and headers. Each request's setup chooses the model and the wire.
pub fn connect(
    settings: &ProviderSettings,
    key: Option<String>,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<Arc<dyn Model>, ConnectError> {
    let endpoint = Endpoint::new(settings, key, env)?;
    let unusable = |error: http::ClientError| ConnectError(error.to_string());
    let client = http::same_origin_client(&endpoint.base_url).map_err(unusable)?;
    let idle_timeout = settings.idle_timeout();
    let websockets = match settings.supports_websockets {
        Some(true) => {
            Some(WebSockets::new(http::upgrading_client(&endpoint.base_url).map_err(unusable)?, idle_timeout))
        }
        _ => None,
    };
    let shared_window = settings.is_local().then(|| SharedWindow::at(endpoint.base_url.as_str()));
    let tokens = settings.tokens();
    let cloud = settings.cloud.filter(|_| tokens.is_none() && !endpoint.has_key());
    let signer = cloud.map(|cloud| Signer::new(cloud, &settings.helper_environment)).transpose()?;
    let encoder = Mutex::default();
    Ok(Arc::new(Transport { tokens, signer, shared_window, client, websockets, endpoint, idle_timeout, encoder }))
}

struct Transport {
    client: reqwest::Client,
    websockets: Option<WebSockets>,
    endpoint: Endpoint,
    tokens: Option<Arc<Tokens>>,
    signer: Option<Signer>,
    idle_timeout: Duration,
    /// Only for a local server.
    shared_window: Option<Arc<SharedWindow>>,
    encoder: Mutex<Encoder>,
}

#[async_trait]
impl Model for Transport {
    async fn respond(&self, request: &Request, on_delta: &(dyn Fn(Delta) + Sync)) -> Result<Response, Fault> {
        let is_constrained = request.setup.tool_mode == ToolMode::Constrained;
        let sent = constrained::as_sent(request);
        let body = self.encoder.lock().unwrap_or_else(PoisonError::into_inner).encode(&sent);
        let request_hash = hash(&body);

        // A constrained reply streams as JSON, which is not for the user's eyes.
        let on_delta = if is_constrained { &|_| {} } else { on_delta };
        let decoded = match &self.tokens {
            Some(tokens) => self.send_with_token(tokens, &sent, body, on_delta).await?,
            None => self.send(&self.endpoint, &sent, body, on_delta).await?,
        };
        let Decoded { mut parts, stop, mut usage } =
            if is_constrained { constrained::read(&request.setup, decoded) } else { decoded };
        make_call_ids_unique(&mut parts, request);
        if let Some(usage) = usage.as_mut().filter(|_| markers::asks_for_an_hour(&request.setup)) {
            // A gateway may not say how long it keeps what it wrote.
            usage.cache_write_hour.get_or_insert(usage.cache_write);
        }
        Ok(Response { parts, stop, usage, request_hash })
    }
}

impl Transport {
    /// A token can expire at any time, so one that is refused is renewed once.
    async fn send_with_token(
        &self,
        tokens: &Tokens,
        request: &Request,
        body: Bytes,
        on_delta: &(dyn Fn(Delta) + Sync),
    ) -> Result<Decoded, Fault> {
        let endpoint_with = |token: &str| {
            self.endpoint.with_token(token).map_err(|error| Fault::new(FaultKind::KeyRefused, error.to_string()))
        };
        let token = tokens.get(None).await?;
        match self.send(&endpoint_with(&token)?, request, body.clone(), on_delta).await {
            Err(fault) if fault.kind == FaultKind::KeyRefused => {
                let renewed = tokens.get(Some(&token)).await?;
                self.send(&endpoint_with(&renewed)?, request, body, on_delta).await
            }
            outcome => outcome,
        }
    }

    async fn send(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        body: Bytes,
        on_delta: &(dyn Fn(Delta) + Sync),
    ) -> Result<Decoded, Fault> {
        let codec = wire::codec(request.setup.origin.wire);
        let facts = codec.facts();
        let compaction = facts.compaction.as_ref().filter(|_| request.compaction() == RemoteCompaction::V1);
        let signed;
        let mut endpoint = endpoint;
        if let Some(signer) = &self.signer {
            let path = compaction.map_or_else(|| codec.path(&request.setup), |compaction| compaction.path.into());
            signed = Box::pin(signer.sign(endpoint, &endpoint.url(&path), &body)).await?;
            endpoint = &signed;
        }
        let preview = Preview::new(on_delta);
        if let Some(websockets) = &self.websockets
            && facts.has_websocket_mode
            && !request.compact
            && let Some(answer) = websockets.exchange(endpoint, request, &body, &preview).await
        {
            return answer;
        }
        let exchange = match compaction {
            Some(compaction) => self.compact(endpoint, compaction, body).await,
            _ if let Some(window) = &self.shared_window => {
                window.send(|| async { self.exchange(endpoint, request, body.clone(), &preview.attempt()).await }).await
            }
            _ => self.exchange(endpoint, request, body, &preview.attempt()).await,
        };
        exchange.map_err(|failure| fault::classify(failure, endpoint, request))
    }

    async fn exchange(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        body: Bytes,
        on_delta: &(dyn Fn(Delta) + Sync),
    ) -> Result<Decoded, Failure> {
        let codec = wire::codec(request.setup.origin.wire);
        let response = self.post(endpoint, &codec.path(&request.setup), codec.header(request), body).await?;
        self.read_stream(response, Stream::new(codec), on_delta).await
    }

    async fn compact(&self, endpoint: &Endpoint, compaction: &Compaction, body: Bytes) -> Result<Decoded, Failure> {
        let response = self.post(endpoint, compaction.path, None, body).await?;
        (compaction.decode)(&read_up_to(response, MAX_COMPACTED_BYTES, self.idle_timeout).await)
    }

    async fn post(
        &self,
        endpoint: &Endpoint,
        path: &str,
        header: Option<(&str, &str)>,
        body: Bytes,
    ) -> Result<reqwest::Response, Failure> {
        let mut post = self.client.post(endpoint.url(path)).headers(endpoint.headers.clone()).body(body);
        if let Some((name, value)) = header {
            post = post.header(name, value);
        }
        let response = timeout(self.idle_timeout, post.send())
            .await
            .map_err(|_| Failure::Stalled(self.idle_timeout))?
            .map_err(|error| match http::remedy(&error) {
                Some(_) => Failure::Blocked(http::describe_error(error)),
                None => Failure::Unreachable(http::describe_error(error)),
            })?;
        if !response.status().is_success() {
            return Err(Failure::Server(read_error(response).await));
        }
        if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
            return Err(Failure::NotAStream);
        }
        Ok(response)
    }

    async fn read_stream(
        &self,
        mut response: reqwest::Response,
        mut stream: Stream,
        on_delta: &(dyn Fn(Delta) + Sync),
    ) -> Result<Decoded, Failure> {
        let mut timer = StallTimer::start(self.idle_timeout);
        // The body up to its first event, in case it is plain JSON and has none.
        let mut preamble = Some(Vec::new());
        loop {
            let wait = timer.time_left().ok_or_else(|| timer.failure())?;
            let chunk = timeout(wait, response.chunk()).await.map_err(|_| timer.failure())?;
            let Some(chunk) = chunk.map_err(|error| Failure::Broken(http::describe_error(error)))? else { break };
            match stream.push(&chunk, on_delta)? {
                Progress::Idle => {
                    if let Some(preamble) = preamble.as_mut().filter(|bytes| bytes.len() < MAX_ERROR_BYTES) {
                        preamble.extend_from_slice(&chunk);
                    }
                }
                Progress::Ping => timer.note_ping(),
                Progress::Advanced => {
                    timer.note_progress();
                    preamble = None;
                }
                Progress::Done(decoded) => {
                    // Only a body that was read to its end leaves the connection fit for reuse.
                    tokio::spawn(read_rest(response));
                    return Ok(decoded);
                }
            }
        }
        stream.finish(on_delta).map_err(|failure| {
            match serde_json::from_slice::<Value>(&preamble.unwrap_or_default()) {
                Ok(json) if !json["error"].is_null() => Failure::Server(ServerError::from_json(&json)),
                // Ollama's first line is plain JSON too.
                Ok(json) if json["done"].is_null() => Failure::NotAStream,
                _ => failure,
            }
        })
    }
}

async fn read_error(response: reqwest::Response) -> ServerError {
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = read_rest(response).await;
    ServerError::from_http(status, &headers, &String::from_utf8_lossy(&body), jiff::Timestamp::now())
}

/// As much of the body as comes promptly.
async fn read_rest(response: reqwest::Response) -> Vec<u8> {
    read_up_to(response, MAX_ERROR_BYTES, REST_OF_BODY_WAIT).await
}

/// Some servers send no ids, or count from zero in every reply. Results could then not be told apart.
fn make_call_ids_unique(parts: &mut [ReplyPart], request: &Request) {
    let in_history = |id: &str| request.items.iter().any(|item| matches!(&**item, Item::Result(r) if r.call_id == id));
    let mut taken = HashSet::new();
    let mut serial = 0;
    for part in parts {
        if let Content::Call(call) = &mut part.content {
            while call.id.is_empty() || in_history(&call.id) || !taken.insert(call.id.clone()) {
                serial += 1;
                call.id = format!("call_{}_{serial}", request.items.len());
            }
        }
    }
}
