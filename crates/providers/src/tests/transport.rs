use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use uncut_protocol::{Delta, Fault, FaultKind, Model, Response};

use super::*;
use crate::{connect, encode, hash};

const OPEN_STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";

async fn listen(settings: &str) -> (TcpListener, Arc<dyn Model>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let table = format!("base_url = 'http://{}/v1/'\n{settings}", listener.local_addr().unwrap());
    let env = |name: &str| (name == "SET").then(|| "from-env".to_owned());
    (listener, connect(&toml::from_str(&table).unwrap(), Some("sk-SECRET\n".into()), &env).unwrap())
}

async fn accept(listener: &TcpListener) -> BufReader<TcpStream> {
    BufReader::new(listener.accept().await.unwrap().0)
}

/// Reads a request and writes `answer`. Returns the request's head and body.
async fn serve(socket: &mut BufReader<TcpStream>, answer: &str) -> (String, Vec<u8>) {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(socket.read_line(&mut head).await.unwrap(), 0, "the client hung up");
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    socket.read_exact(&mut body).await.unwrap();
    socket.write_all(answer.as_bytes()).await.unwrap();
    (head, body)
}

async fn ask(model: &dyn Model) -> Result<Response, Fault> {
    model.respond(&request(setup(Wire::Responses), vec![user("Hi")]), &|_| {}).await
}

/// One request to a server that answers and hangs up.
async fn exchange(request: &Request, answer: &str) -> (Result<Response, Fault>, Vec<Delta>) {
    let (listener, model) = listen("").await;
    let deltas = Mutex::new(Vec::new());
    let on_delta = |delta| deltas.lock().unwrap().push(delta);
    let server = async { serve(&mut accept(&listener).await, answer).await };
    let (outcome, _) = tokio::join!(model.respond(request, &on_delta), server);
    (outcome, deltas.into_inner().unwrap())
}

#[tokio::test]
async fn the_encoded_request_is_sent_and_the_reply_does_not_wait_for_the_socket() {
    let settings = "query_params = { v = 'a&b' }\nhttp_headers = { x-a = '1' }\n\
                    env_http_headers = { x-b = 'SET', x-c = 'UNSET' }";
    let (listener, model) = listen(settings).await;
    let server = async {
        let mut socket = accept(&listener).await;
        (serve(&mut socket, &format!("{OPEN_STREAM}{}", sse(&[done(said("Yes")), completed()]))).await, socket)
    };
    let (response, ((head, body), _still_open)) = tokio::join!(ask(&*model), server);
    for line in ["POST /v1/responses?v=a%26b HTTP/1.1", "authorization: Bearer sk-SECRET", "x-a: 1", "x-b: from-env"] {
        assert!(head.lines().any(|sent| sent == line), "{line} is not in {head}");
    }
    assert!(!head.contains("x-c"));
    assert_eq!(body, encode(&request(setup(Wire::Responses), vec![user("Hi")])));
    let response = response.unwrap();
    assert_eq!((contents(&response.parts), response.request_hash), (vec![text("Yes")], hash(&body)));
}

#[tokio::test]
async fn the_connection_is_reused_though_the_body_ends_after_the_reply() {
    let (listener, model) = listen("").await;
    let events = sse(&[completed()]);
    let answer = format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{events}\r\n", events.len());
    // For each request, the server says whether its connection is an old one, and waits to be told to end the body.
    let (report, mut reports) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            let (mut socket, answer, report) = (accept(&listener).await, answer.clone(), report.clone());
            tokio::spawn(async move {
                for is_reused in [false, true] {
                    serve(&mut socket, &answer).await;
                    let (end_body, told) = oneshot::channel::<()>();
                    report.send((is_reused, end_body)).unwrap();
                    if told.await.is_ok() {
                        socket.write_all(b"0\r\n\r\n").await.unwrap();
                    }
                }
            });
        }
    });
    // Nothing shows when a connection is back in the pool. Until one is, each request opens another.
    for _ in 0..100 {
        ask(&*model).await.unwrap();
        let (is_reused, end_body) = reports.recv().await.unwrap();
        if is_reused {
            return;
        }
        end_body.send(()).unwrap();
    }
    panic!("every request opened a connection of its own");
}

#[tokio::test]
async fn silence_and_endless_keep_alives_are_a_stall() {
    let ping = "data: {\"type\":\"keepalive\"}\n\n";
    for (answer, filler) in [("", ""), (OPEN_STREAM, ": keep-alive\n\n"), (OPEN_STREAM, ping)] {
        let (listener, model) = listen("stream_idle_timeout_ms = 100").await;
        let server = tokio::spawn(async move {
            let mut socket = accept(&listener).await;
            serve(&mut socket, answer).await;
            while socket.write_all(filler.as_bytes()).await.is_ok() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });
        let fault = ask(&*model).await.unwrap_err();
        assert!(fault.kind == FaultKind::BrokenStream && fault.message.contains("stream_idle_timeout_ms"), "{fault}");
        server.abort();
    }
}

#[tokio::test]
async fn answers_that_are_no_reply_are_faults() {
    let ok = "HTTP/1.1 200 OK\r\n";
    let other_server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let elsewhere = other_server.local_addr().unwrap();
    for (answer, kind, words) in [
        (String::new(), FaultKind::Unavailable, "Cannot reach"),
        (format!("{OPEN_STREAM}{}", sse(&[done(called("c", "{}"))])), FaultKind::BrokenStream, "ended before"),
        (format!("{OPEN_STREAM}data: [DONE]\n\n"), FaultKind::BrokenStream, "ended before"),
        (format!("{ok}content-length: 99\r\n\r\n"), FaultKind::BrokenStream, "broke"),
        (format!("{ok}content-type: text/html\r\n\r\n<p>"), FaultKind::Invalid, "base_url"),
        (format!("{ok}\r\n{{\"hello\": 1}}"), FaultKind::Invalid, "base_url"),
        (format!("{ok}\r\n{{\"error\": \"prompt is too long\"}}"), FaultKind::Overflow, "too long"),
        ("HTTP/1.1 401 No\r\n\r\nsk-SECRET is wrong".into(), FaultKind::KeyRefused, "[redacted] is wrong"),
        (format!("HTTP/1.1 307 Go\r\nlocation: http://{elsewhere}/\r\n\r\n"), FaultKind::Invalid, "redirected"),
    ] {
        let fault = exchange(&request(setup(Wire::Responses), vec![]), &answer).await.0.unwrap_err();
        assert!(fault.kind == kind && fault.message.contains(words), "{answer}: {fault:?}");
    }
}

#[tokio::test]
async fn call_ids_are_unique_within_the_reply_and_the_history() {
    let events = ["old", "new", "new", ""].map(|id| done(called(id, "{}")));
    let answer = format!("{OPEN_STREAM}{}{}", sse(&events), sse(&[completed()]));
    let request = request(setup(Wire::Responses), vec![Item::Result(result("old", ""))]);
    let parts = exchange(&request, &answer).await.0.unwrap().parts;
    assert_eq!(contents(&parts), ["call_1_1", "new", "call_1_2", "call_1_3"].map(|id| call(id, "{}")));
}

#[tokio::test]
async fn a_constrained_reply_arrives_as_a_call_and_streams_no_json() {
    let line = json!({"message": {"content": r#"{"tool": "exec_command", "cmd": "ls"}"#}, "done": true});
    let request = request(super::constrained::small(Wire::Ollama), vec![user("Hi")]);
    let (response, deltas) = exchange(&request, &format!("HTTP/1.1 200 OK\r\n\r\n{line}\n")).await;
    let response = response.unwrap();
    assert_eq!((contents(&response.parts), deltas), (vec![call("call_1_1", r#"{"cmd":"ls"}"#)], vec![]));
    assert_eq!(response.request_hash, hash(&encode(&request)));
}

#[tokio::test]
async fn a_cache_write_counts_as_one_for_an_hour_only_on_a_wire_that_asked_for_that() {
    let details = json!({"cache_write_tokens": 7});
    let responses = json!({"type": "response.completed", "response": {"usage": {"input_tokens": 9, "input_tokens_details": details}}});
    let chat = json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "prompt_tokens_details": details}});
    for (wire, event, for_an_hour) in [(Wire::Responses, responses, None), (Wire::Chat, chat, Some(7))] {
        let request = request(Setup { caches_for_an_hour: true, ..setup(wire) }, vec![user("Hi")]);
        let (response, _) = exchange(&request, &format!("{OPEN_STREAM}data: {event}\n\n")).await;
        let usage = response.unwrap().usage.unwrap();
        assert_eq!((usage.cache_write, usage.cache_write_hour), (7, for_an_hour));
    }
}
