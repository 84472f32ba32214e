//! The Responses wire over a WebSocket, on which the server remembers the last exchange.
//!
//! It only saves bytes. Whenever it cannot give an answer, the caller sends the same request over HTTP.

mod chain;
mod connection;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use uncut_protocol::{Fault, FaultKind, Request};

use self::chain::Body;
use self::connection::{Connection, IdleConnection, Outcome};
use crate::codec::Decoded;
use crate::endpoint::Endpoint;
use crate::preview::Preview;
use crate::{fault, wire};

/// How long HTTP is used alone after a new connection has failed.
const PAUSE: Duration = Duration::from_mins(10);

pub(crate) struct WebSockets {
    client: reqwest::Client,
    idle_timeout: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A request takes the connection out, so one that is cancelled closes it, which stops the reply.
    idle: Option<IdleConnection>,
    failed_at: Option<Instant>,
}

impl WebSockets {
    /// `client` must speak HTTP/1.1, since only that can be upgraded.
    pub fn new(client: reqwest::Client, idle_timeout: Duration) -> Self {
        Self { client, idle_timeout, state: Mutex::default() }
    }

    /// The answer to `request`, whose bytes over HTTP are `body`. `None` leaves the request to HTTP.
    pub async fn exchange(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        body: &[u8],
        preview: &Preview<'_>,
    ) -> Option<Result<Decoded, Fault>> {
        if self.state().failed_at.is_some_and(|at| at.elapsed() < PAUSE) {
            return None;
        }
        let body = Body::parse(body)?;
        let idle = self.state().idle.take();
        if let Some(idle) = idle
            && let Some(connection) = idle.claim().await
            && let Some(answer) = self.attempt(connection, endpoint, request, &body, preview).await
        {
            return Some(answer);
        }
        let answer = match Connection::open(&self.client, endpoint, wire::codec(request.setup.origin.wire)).await {
            Some(connection) => self.attempt(connection, endpoint, request, &body, preview).await,
            None => None,
        };
        self.state().failed_at = answer.is_none().then(Instant::now);
        answer
    }

    async fn attempt(
        &self,
        mut connection: Connection,
        endpoint: &Endpoint,
        request: &Request,
        body: &Body<'_>,
        preview: &Preview<'_>,
    ) -> Option<Result<Decoded, Fault>> {
        match connection.exchange(body, self.idle_timeout, &preview.attempt()).await {
            Outcome::Replied(decoded) => {
                self.state().idle = Some(connection.park());
                Some(Ok(decoded))
            }
            Outcome::Stalled(failure) => Some(Err(fault::classify(failure, endpoint, request))),
            Outcome::Refused(failure) => {
                let fault = fault::classify(failure, endpoint, request);
                // These may be about the socket, or name an item by its place among the new ones only.
                let try_over_http = matches!(
                    fault.kind,
                    FaultKind::Invalid | FaultKind::Unsupported(_) | FaultKind::Rejected(_) | FaultKind::BrokenStream
                );
                if try_over_http { None } else { Some(Err(fault)) }
            }
            Outcome::Lost => None,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
