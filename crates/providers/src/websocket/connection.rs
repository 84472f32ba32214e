//! One WebSocket connection.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest_websocket::{Message, Upgrade, WebSocket};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use uncut_protocol::{Delta, Stop};

use super::chain::{Body, Chain};
use crate::codec::{Codec, Decoded, Progress};
use crate::endpoint::Endpoint;
use crate::failure::{Failure, ServerError};
use crate::json::text_at;
use crate::stall::StallTimer;
use crate::stream::Stream;

const UPGRADE_TIMEOUT: Duration = Duration::from_secs(5);
/// A server acknowledges a request at once. A connection that a router has forgotten stays silent.
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Connection {
    socket: WebSocket,
    codec: &'static dyn Codec,
    chain: Option<Chain>,
}

pub(super) enum Outcome {
    Replied(Decoded),
    Refused(Failure),
    Stalled(Failure),
    /// The connection, or what the server kept for it, is gone.
    Lost,
}

/// A connection between requests. Dropping this closes it.
pub(super) struct IdleConnection {
    wake: oneshot::Sender<()>,
    task: JoinHandle<Option<Connection>>,
}

impl Connection {
    pub async fn open(client: &reqwest::Client, endpoint: &Endpoint, codec: &'static dyn Codec) -> Option<Self> {
        let request = client.get(endpoint.url(codec.facts().path)).headers(endpoint.headers.clone());
        let upgrade = async { request.upgrade().send().await?.into_websocket().await };
        Some(Self { socket: timeout(UPGRADE_TIMEOUT, upgrade).await.ok()?.ok()?, codec, chain: None })
    }

    pub async fn exchange(
        &mut self,
        body: &Body<'_>,
        idle_timeout: Duration,
        on_delta: &(dyn Fn(Delta) + Sync),
    ) -> Outcome {
        let message = Message::Text(body.message(self.chain.take().as_ref()));
        if !matches!(timeout(idle_timeout, self.socket.send(message)).await, Ok(Ok(()))) {
            return Outcome::Lost;
        }
        let mut stream = Stream::new(self.codec);
        let (mut timer, mut acknowledged, mut items) = (StallTimer::start(idle_timeout), false, 0);
        loop {
            let Some(left) = timer.time_left() else {
                return if acknowledged { Outcome::Stalled(timer.failure()) } else { Outcome::Lost };
            };
            let wait = if acknowledged { left } else { left.min(ACKNOWLEDGEMENT_TIMEOUT) };
            let text = match timeout(wait, self.next_text()).await {
                Ok(Some(text)) => text,
                Err(_) if acknowledged => return Outcome::Stalled(timer.failure()),
                Ok(None) | Err(_) => return Outcome::Lost,
            };
            acknowledged = true;
            let event: Value = serde_json::from_str(&text).unwrap_or_default();
            match text_at(&event, "type") {
                "error" => return refusal(&event, &text),
                "response.output_item.done" => items += 1,
                _ => {}
            }
            // Framed as over HTTP, an event meets the same limits.
            match stream.push(format!("data:{}\n\n", text.replace(['\r', '\n'], " ")).as_bytes(), on_delta) {
                Ok(Progress::Idle) => {}
                Ok(Progress::Ping) => timer.note_ping(),
                Ok(Progress::Advanced) => timer.note_progress(),
                Ok(Progress::Done(decoded)) => {
                    let response = &event["response"];
                    let produced = response["output"].as_array().map_or(0, Vec::len).max(items);
                    // The server also keeps what the decoder left out, such as half a call.
                    let is_whole = decoded.stop == Stop::Finished && decoded.parts.len() == produced;
                    if is_whole && let Some(id) = response["id"].as_str() {
                        self.chain = body.answered(id.to_owned(), &decoded.parts);
                    }
                    return Outcome::Replied(decoded);
                }
                Err(failure) => return Outcome::Refused(failure),
            }
        }
    }

    /// Goes on reading, since that answers the server's pings during a long tool call.
    pub fn park(mut self) -> IdleConnection {
        let (wake, mut woken) = oneshot::channel();
        let task = tokio::spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    // Text is not expected here, and is dropped. `None` means that the connection has ended.
                    text = self.next_text() => drop(text?),
                    claim = &mut woken => return claim.ok().map(|()| self),
                }
            }
        });
        IdleConnection { wake, task }
    }

    /// `None` once the connection has ended.
    async fn next_text(&mut self) -> Option<String> {
        loop {
            match self.socket.next().await?.ok()? {
                Message::Text(text) => return Some(text),
                Message::Ping(_) | Message::Pong(_) => {}
                Message::Binary(_) | Message::Close { .. } => return None,
            }
        }
    }
}

impl IdleConnection {
    /// `None` if the connection ended meanwhile.
    pub async fn claim(self) -> Option<Connection> {
        self.wake.send(()).ok()?;
        self.task.await.ok()?
    }
}

/// An error event carries what a status line and headers would over HTTP.
fn refusal(event: &Value, text: &str) -> Outcome {
    let error = event.get("error").unwrap_or(event);
    let code = text_at(error, "code");
    if code == "previous_response_not_found" || code.starts_with("websocket_") {
        return Outcome::Lost;
    }
    let header = |(name, value): (&String, &Value)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value.as_str()?).ok()?))
    };
    let mut headers = HeaderMap::new();
    for (name, value) in error["headers"].as_object().into_iter().flatten().filter_map(header) {
        let _ = headers.try_insert(name, value);
    }
    let status = event["status"].as_u64().and_then(|status| status.try_into().ok());
    Outcome::Refused(Failure::Server(ServerError::from_reply(status, &headers, text, jiff::Timestamp::now())))
}
