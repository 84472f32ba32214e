//! The server's side of the Responses WebSocket mode, which lets a request chain only from the connection's last reply.

use std::io;
use std::net::TcpStream;

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use crate::Reply;
use crate::http::Incoming;
use crate::request::SocketMessage;
use crate::script::Ending;
use crate::server::{Server, Sockets};

/// The last response on a connection, with its input and output.
struct Held {
    id: Value,
    items: Vec<Value>,
}

pub(crate) fn serve(
    server: &Server,
    mut socket: WebSocket<TcpStream>,
    upgrade: &Incoming,
    number: usize,
) -> io::Result<()> {
    let mut held = None;
    loop {
        let Message::Text(text) = socket.read().map_err(io::Error::other)? else { continue };
        let message: Value = serde_json::from_str(&text).unwrap_or_default();
        let chained = !message["previous_response_id"].is_null();
        let body = whole_request(message, held.take()).map_err(|complaint| server.complain(complaint))?;
        let incoming = Incoming { body: body.to_string().into(), ..upgrade.clone() };
        let mut request = server.read_request(incoming, number);
        request.socket = Some(SocketMessage { bytes: text.len(), chained });

        let (mut reply, serial) = server.decide(&request);
        if let Some(error) = error_event(server, &reply) {
            send(&mut socket, &error)?;
            continue;
        }
        let stream = server.stream(&mut reply, &request, serial);
        for event in events(&stream.opening) {
            send(&mut socket, &event)?;
        }
        server.wait(&reply, || socket.send(Message::Ping([].as_slice().into())).map_err(io::Error::other))?;
        if matches!(reply.ending, Ending::Cut | Ending::Stalled) {
            return Ok(());
        }
        for event in events(&stream.closing) {
            send(&mut socket, &event)?;
            if let (Some(input), Some(output)) = (body["input"].as_array(), event["response"]["output"].as_array()) {
                held = Some(Held { id: event["response"]["id"].clone(), items: [&input[..], output].concat() });
            }
        }
        if server.sockets() == Sockets::ClosedAfterEachReply {
            return socket.close(None).map_err(io::Error::other);
        }
    }
}

/// The body that would have come over HTTP.
fn whole_request(message: Value, held: Option<Held>) -> Result<Value, &'static str> {
    let Value::Object(mut fields) = message else { return Err("a message is not a JSON object") };
    if fields.shift_remove("type") != Some("response.create".into()) {
        return Err("a message is not a `response.create`");
    }
    if fields.insert("stream".into(), true.into()).is_some() || fields.contains_key("background") {
        return Err("`stream` and `background` have no place on a WebSocket");
    }
    if let Some(previous) = fields.shift_remove("previous_response_id") {
        let held = held.filter(|held| held.id == previous);
        let mut items = held.ok_or("`previous_response_id` is not this connection's last response")?.items;
        items.extend(fields.get("input").and_then(Value::as_array).ok_or("`input` is not a list")?.iter().cloned());
        fields.insert("input".into(), items.into());
    }
    Ok(fields.into())
}

fn error_event(server: &Server, reply: &Reply) -> Option<Value> {
    let error = reply.error.as_ref()?;
    let mut event = server.wire.error(&error.code, &error.message);
    (event["type"], event["status"]) = (json!("error"), json!(error.status));
    event["error"]["headers"] = reply.headers.iter().cloned().collect();
    Some(event)
}

fn events(stream: &str) -> impl Iterator<Item = Value> {
    stream.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
}

fn send(socket: &mut WebSocket<TcpStream>, event: &Value) -> io::Result<()> {
    socket.send(Message::text(event.to_string())).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_chains_only_from_the_last_response() {
        let held = || Some(Held { id: "last".into(), items: vec![1.into()] });
        let from = |id: &str| json!({"type": "response.create", "previous_response_id": id, "input": [2]});
        assert_eq!(whole_request(from("last"), held()), Ok(json!({"input": [1, 2], "stream": true})));
        assert!(whole_request(from("older"), held()).is_err());
        assert!(whole_request(from("last"), None).is_err());
        assert!(whole_request(json!({"type": "response.create", "stream": true, "input": [2]}), None).is_err());
    }
}
