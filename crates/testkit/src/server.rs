//! The state of a scripted provider, and its answer to each request.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::http::{Connection, Incoming};
use crate::request::Request;
use crate::script::{Ending, Reply, Script, Usage, http_error};
use crate::wire::{Stream, Wire};

const TICK: Duration = Duration::from_millis(20);

/// What the provider does with a request to upgrade.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Sockets {
    #[default]
    Accepted,
    Refused,
    ClosedAfterEachReply,
}

pub(crate) struct Server {
    pub wire: Box<dyn Wire>,
    state: Mutex<State>,
    stopped: AtomicBool,
}

pub(crate) struct State {
    pub script: Script,
    pub requests: Vec<Request>,
    pub complaints: Vec<String>,
    /// Never reset, so that ids stay unique when a session goes on in a later run.
    replies: usize,
    pub sockets: Sockets,
    /// The answers for each path. The last one stays.
    pub documents: BTreeMap<String, Vec<Value>>,
    pub side_requests: Vec<(String, Value)>,
}

impl Server {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        let state = State {
            script: [].into(),
            requests: Vec::new(),
            complaints: Vec::new(),
            replies: 0,
            sockets: Sockets::default(),
            documents: BTreeMap::new(),
            side_requests: Vec::new(),
        };
        Self { wire, state: state.into(), stopped: false.into() }
    }

    pub fn stop(&self) {
        self.stopped.store(true, Ordering::SeqCst);
    }

    pub fn document(&self, path: &str, body: &[u8]) -> Option<Value> {
        let mut state = self.state();
        state.side_requests.push((path.into(), serde_json::from_slice(body).unwrap_or_default()));
        let documents = state.documents.get_mut(path)?;
        if documents.len() > 1 { Some(documents.remove(0)) } else { documents.first().cloned() }
    }

    pub fn sockets(&self) -> Sockets {
        self.state().sockets
    }

    /// Fails the test, and gives an error to end the connection with.
    pub fn complain(&self, complaint: &str) -> io::Error {
        self.state().complaints.push(complaint.into());
        io::Error::other(complaint)
    }

    pub fn read_request(&self, Incoming { path, headers, body: raw }: Incoming, connection: usize) -> Request {
        let json = serde_json::from_slice(&raw).unwrap_or_default();
        let (items, tools, history_field) = (self.wire.items(&json), self.wire.tools(&json), self.wire.history_field());
        Request {
            path,
            raw,
            json,
            items,
            tools,
            received: Instant::now(),
            connection,
            socket: None,
            headers,
            history_field,
        }
    }

    pub fn decide(&self, request: &Request) -> (Reply, usize) {
        let mut state = self.state();
        let reply = self.wire.check(&request.json).and_then(|()| request.check_pairs()).and_then(|()| {
            catch_unwind(AssertUnwindSafe(|| state.script.reply(request))).map_err(|_| "the script panicked".into())
        });
        let reply = reply.unwrap_or_else(|complaint| {
            state.complaints.push(complaint.clone());
            http_error(400, "invalid_request_error", &complaint)
        });
        state.requests.push(request.clone());
        state.replies += 1;
        (reply, state.replies)
    }

    pub fn answer(&self, connection: &mut Connection, request: Request) -> io::Result<()> {
        let (mut reply, serial) = self.decide(&request);
        if let Some(error) = &reply.error {
            connection.start(error.status, "application/json", &reply.headers)?;
            return connection.finish(&self.wire.error(&error.code, &error.message).to_string());
        }
        if let Some(whole) = self.wire.whole(&request.path, &reply, serial) {
            crate::record::exchange(&request, "");
            connection.start(200, "application/json", &reply.headers)?;
            return connection.finish(&format!("{whole:#}"));
        }
        let stream = self.stream(&mut reply, &request, serial);
        crate::record::exchange(&request, &[&*stream.opening, &stream.closing].concat());
        connection.start(200, stream.content_type, &reply.headers)?;
        connection.send(&stream.opening)?;
        self.wait(&reply, || connection.send(stream.keep_alive))?;
        match reply.ending {
            Ending::Finished | Ending::OutOfTokens => connection.finish(&stream.closing),
            Ending::Cut | Ending::Stalled => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }

    pub fn stream(&self, reply: &mut Reply, request: &Request, serial: usize) -> Stream {
        reply.usage.get_or_insert(Usage { input: request.raw.len() as u64 / 4, output: 10, ..Usage::default() });
        self.wire.stream(reply, &request.json, serial)
    }

    /// Returns once the reply is neither held nor stalled.
    pub fn wait(&self, reply: &Reply, mut keep_alive: impl FnMut() -> io::Result<()>) -> io::Result<()> {
        let waits = || reply.ending == Ending::Stalled || reply.hold.as_ref().is_some_and(|hold| !hold.is_released());
        while waits() && !self.is_stopped() {
            thread::sleep(TICK);
            keep_alive()?;
        }
        Ok(())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::SeqCst)
    }
}
