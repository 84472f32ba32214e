//! A model server on loopback that follows a script, and is as strict about histories as a hosted one.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};

use crate::http::Connection;
use crate::request::Request;
use crate::script::Script;
use crate::server::{Server, Sockets};
use crate::socket;
use crate::wire::Wire;

/// Fails the test if it had to refuse a request, or if its script panicked.
pub struct Provider {
    address: SocketAddr,
    server: Arc<Server>,
}

impl Provider {
    pub fn start(wire: impl Wire) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Arc::new(Server::new(Box::new(wire)));
        let provider = Self { address: listener.local_addr().unwrap(), server: server.clone() };
        thread::spawn(move || {
            for (number, stream) in listener.incoming().take_while(|_| !server.is_stopped()).enumerate() {
                let server = server.clone();
                thread::spawn(move || serve(&server, Connection::new(stream?)?, number));
            }
        });
        provider
    }

    pub fn base_url(&self) -> String {
        format!("http://{}{}", self.address, self.server.wire.base_path())
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn set_sockets(&self, sockets: Sockets) {
        self.server.state().sockets = sockets;
    }

    /// Answers `path` with each of `documents` in turn, and from then on with the last.
    pub fn serve(&self, path: &str, documents: impl Into<Vec<Value>>) {
        self.server.state().documents.insert(path.into(), documents.into());
    }

    /// The path and body of each request since [`Provider::play`] that asked for no reply, refused upgrades included.
    pub fn side_requests(&self) -> Vec<(String, Value)> {
        self.server.state().side_requests.clone()
    }

    pub fn wire_api(&self) -> &'static str {
        self.server.wire.name()
    }

    /// Starts over with `script`, and forgets the requests so far.
    pub fn play(&self, script: impl Into<Script>) {
        let mut state = self.server.state();
        (state.script, state.requests, state.side_requests) = (script.into(), Vec::new(), Vec::new());
    }

    /// The requests for a reply since [`Provider::play`].
    #[track_caller]
    pub fn requests(&self) -> Vec<Request> {
        self.assert_no_complaints();
        self.server.state().requests.clone()
    }

    #[track_caller]
    fn assert_no_complaints(&self) {
        let complaints = self.server.state().complaints.join("\n");
        assert!(complaints.is_empty(), "the provider refused a request: {complaints}");
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.server.stop();
        // Wakes the thread that waits for connections.
        let _ = TcpStream::connect(self.address);
        if !thread::panicking() {
            self.assert_no_complaints();
        }
    }
}

fn serve(server: &Server, mut connection: Connection, number: usize) -> io::Result<()> {
    loop {
        let incoming = connection.read()?;
        let path = incoming.path.split('?').next().unwrap_or_default();
        let usual_path = path.trim_start_matches("/anthropic").trim_end_matches("/compact");
        // Vertex's path names the model.
        let replies = usual_path.strip_prefix(server.wire.base_path()) == Some(server.wire.reply_path())
            || path.ends_with(":streamRawPredict");
        match incoming.headers.get("sec-websocket-key") {
            None if replies => server.answer(&mut connection, server.read_request(incoming, number))?,
            Some(key) if replies && server.sockets() != Sockets::Refused => {
                return socket::serve(server, connection.upgrade(key)?, &incoming, number);
            }
            _ => {
                let body = server.document(path, &incoming.body).or_else(|| server.wire.other_endpoint(path));
                let status = body.as_ref().map_or(404, |body| body["error"]["code"].as_u64().unwrap_or(200) as u16);
                connection.answer_whole(status, "application/json", &body.unwrap_or(json!({})).to_string())?;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ResponsesWire;
    use crate::http::Incoming;

    fn complaint(body: Value) -> String {
        let provider = Provider::start(ResponsesWire);
        let incoming = Incoming { path: String::new(), headers: [].into(), body: body.to_string().into() };
        provider.server.decide(&provider.server.read_request(incoming, 0));
        provider.server.state().complaints.drain(..).collect()
    }

    #[test]
    fn malformed_histories_are_refused() {
        let user = json!({"type": "message", "role": "user", "content": "hi"});
        let call = json!({"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"});
        let broken = json!({"type": "function_call", "call_id": "a", "name": "f", "arguments": "{"});
        let result = json!({"type": "function_call_output", "call_id": "a", "output": ""});
        let sealed = json!({"type": "reasoning", "summary": [], "encrypted_content": "x"});
        let bare = json!({"type": "reasoning", "summary": []});
        let body = |input: Value| json!({"stream": true, "store": false, "input": input});

        assert_eq!(complaint(body(json!([user, sealed, call, result]))), "");
        for (body, expected) in [
            (body(json!([user, call])), "no result"),
            (body(json!([call, user, result])), "no result"),
            (body(json!([result, call])), "no open call"),
            (body(json!([call, result, result])), "no open call"),
            (body(json!([call, result, call, result])), "twice"),
            (body(json!([broken, result])), "not a JSON object"),
            (body(json!([sealed, user])), "follower"),
            (body(json!([bare, call, result])), "encrypted"),
            (json!({"stream": true, "input": [user]}), "store"),
        ] {
            crate::assert_has(&complaint(body), expected);
        }
    }
}
