//! The proxy and its gateway, with a fake resolver and servers on the loopback.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::net::TcpListener;
use uncut_protocol::{Action, ApprovalRequest, Approver, Decision, Events};

use super::*;
use crate::{HostPattern, Lease, Rules, Surroundings};

#[derive(Clone, Default)]
struct Fake {
    proxy: Option<String>,
    /// What was resolved, saved and asked, in order.
    record: Arc<Mutex<Vec<String>>>,
    answer: Option<Decision>,
}

impl Fake {
    fn take_record(&self) -> String {
        std::mem::take(&mut *self.record.lock().unwrap()).join(", ")
    }

    fn gateway(&self, rules: Rules) -> Arc<Gateway> {
        let obstacle = self.answer.is_none().then_some("nobody is there");
        Arc::new(Gateway::new(rules, obstacle, Box::new(self.clone()), Events::new(drop)))
    }
}

#[async_trait]
impl Surroundings for Fake {
    async fn is_registry(&self, target: &Target) -> bool {
        target.to_string() == "registry.test:443"
    }

    fn save(&self, target: &Target) -> io::Result<()> {
        self.record.lock().unwrap().push(format!("saved {target}"));
        Ok(())
    }

    /// No test connects to any of these but the loopback.
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.record.lock().unwrap().push(format!("resolved {name}"));
        let addresses = match name {
            "here.test" => "127.0.0.1",
            "office.test" => "10.0.0.5",
            "link.test" => "169.254.1.1",
            "mixed.test" => "10.0.0.5 203.0.113.9",
            "unknown.test" => return Err(io::Error::other("no such name")),
            _ => "203.0.113.9",
        };
        Ok(addresses.split(' ').map(|address| address.parse().unwrap()).collect())
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.proxy.clone().filter(|_| name == "all_proxy")
    }
}

#[async_trait]
impl Approver for Fake {
    async fn ask(&self, request: ApprovalRequest) -> Decision {
        let Action::Host(host) = request.action else { unreachable!() };
        self.record.lock().unwrap().push(format!("asked {host}"));
        self.answer.clone().unwrap()
    }
}

fn list(patterns: &str) -> Vec<HostPattern> {
    patterns.split_whitespace().map(|pattern| pattern.parse().unwrap()).collect()
}

fn allowing(patterns: &str) -> Rules {
    Rules { allow: list(patterns), ..Rules::default() }
}

/// The addresses, or the refusal.
async fn route(gateway: &Gateway, target: &str) -> String {
    match gateway.route(&Target::parse(target).unwrap(), false).await {
        Ok(Ok(Route::Direct(addresses))) => format!("{addresses:?}"),
        Ok(_) => "no address".into(),
        Err(Refusal(why)) => why,
    }
}

/// What the client gets for `request`.
async fn send(gateway: Arc<Gateway>, request: &[u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    tokio::spawn(async move { serve(listener.accept().await.unwrap().0, &gateway).await });
    client.write_all(request).await.unwrap();
    let mut answer = Vec::new();
    let _ = client.read_to_end(&mut answer).await;
    String::from_utf8_lossy(&answer).into()
}

/// A server that takes one connection. For each step it reads until the first text has come, and then sends the second.
async fn server(steps: &'static [(&str, &str)]) -> (u16, tokio::task::JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = async move {
        let (mut stream, mut got) = (listener.accept().await.unwrap().0, Vec::new());
        for (end, answer) in steps {
            while !got.ends_with(end.as_bytes()) {
                got.push(stream.read_u8().await.unwrap());
            }
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
        stream.shutdown().await.unwrap();
        let _ = stream.read_to_end(&mut got).await;
        String::from_utf8(got).unwrap()
    };
    (port, tokio::spawn(serve))
}

#[tokio::test]
async fn the_lists_decide_and_a_name_opens_no_address_nearby() {
    let deny = vec![("my config".into(), list("bad.test"))];
    let gateway = Fake::default().gateway(Rules { deny, ..allowing("*.test 10.0.0.5:22") });
    for (target, expected) in [
        ("good.test", "[203.0.113.9:443]"),
        ("mixed.test", "[203.0.113.9:443]"),
        ("office.test:22", "[10.0.0.5:22]"),
        ("unknown.test", "no address"),
        ("office.test", "add \"10.0.0.5:443\" to `network.allow`"),
        ("here.test:80", "add \"localhost:80\""),
        ("BAD.test.", "my config denies it"),
        ("203.0.113.9", "not listed"),
    ] {
        let found = route(&gateway, target).await;
        assert!(found.contains(expected), "{target}: {found}");
    }
    assert_eq!(gateway.refusals_after(2).0.len(), 2);
}

#[tokio::test]
async fn a_project_narrows_and_an_administrator_bounds_even_the_answers() {
    let fake = Fake { answer: Some(Decision::Refused("the user said no".into())), ..Fake::default() };
    let (project_allow, bound) = (Some(list("@packages b.test c.test")), Some(list("*.test")));
    let gateway = fake.gateway(Rules { project_allow, bound, ..allowing("@packages a.test b.test other.example") });
    for (target, expected, record) in [
        ("registry.test", "[203", "resolved registry.test"),
        ("b.test", "[203", "resolved b.test"),
        ("a.test", "the project's `network.allow`", "asked a.test:443"),
        ("c.test", "the user said no", "asked c.test:443"),
        ("other.example", "administrator", ""),
    ] {
        let found = gateway.attend(&fake, &Lease::default(), route(&gateway, target)).await;
        assert!(found.contains(expected), "{target}: {found}");
        assert_eq!(fake.take_record(), record);
    }
}

#[tokio::test]
async fn an_answer_holds_for_the_command_the_session_or_always() {
    for (decision, first, second) in [
        (Decision::Once, "asked localhost:1", "asked localhost:1"),
        (Decision::Refused(String::new()), "asked localhost:1", "asked localhost:1"),
        (Decision::Session, "asked localhost:1", ""),
        (Decision::Always, "asked localhost:1, saved localhost:1", ""),
    ] {
        let fake = Fake { answer: Some(decision), ..Fake::default() };
        let gateway = fake.gateway(Rules::default());
        for expected in [first, second] {
            let both = async { tokio::join!(route(&gateway, "localhost:1"), route(&gateway, "127.0.0.1:1")) };
            gateway.attend(&fake, &Lease::default(), both).await;
            assert_eq!(fake.take_record(), expected);
        }
    }
    let fake = Fake { answer: Some(Decision::Once), ..Fake::default() };
    assert!(route(&fake.gateway(allowing("*")), "link.test").await.contains("never asked"));
}

#[tokio::test]
async fn a_plain_request_and_a_tunnel_reach_their_server() {
    let gateway = Fake::default().gateway(allowing("here.test localhost"));
    let (port, got) =
        server(&[("\r\n\r\n", "HTTP/1.1 100 Continue\r\n\r\n"), ("0\r\n\r\n", "HTTP/1.1 200 OK\r\nA: b\r\n\r\nhi")])
            .await;
    let head = format!("PUT http://here.test:{port}/a?b HTTP/1.1\r\nHost: other\r\nTransfer-Encoding: chunked\r\n\r\n");
    let answer = send(gateway.clone(), format!("{head}2;x\r\nab\r\n0\r\n\r\n").as_bytes()).await;
    assert_eq!(answer, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\nConnection: close\r\n\r\nhi");
    let head =
        format!("PUT /a?b HTTP/1.1\r\nHost: here.test:{port}\r\nTransfer-Encoding: chunked\r\nConnection: close");
    assert_eq!(got.await.unwrap(), format!("{head}\r\n\r\n2\r\nab\r\n0\r\n\r\n"));

    let (port, _) = server(&[("ping", "pong")]).await;
    assert!(
        send(gateway, format!("CONNECT here.test:{port} HTTP/1.1\r\n\r\nping").as_bytes())
            .await
            .ends_with("\r\n\r\npong")
    );
}

#[tokio::test]
async fn the_users_proxy_is_chained_and_gets_no_second_request() {
    let chained = |scheme: &str, port| {
        Fake { proxy: Some(format!("{scheme}@127.0.0.1:{port}")), ..Fake::default() }.gateway(allowing("unknown.test"))
    };
    let (port, got) = server(&[("\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n")]).await;
    send(
        chained("http://me:pw", port),
        b"GET http://unknown.test/ HTTP/1.1\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n",
    )
    .await;
    let head = "GET http://unknown.test/ HTTP/1.1\r\nHost: unknown.test\r\nProxy-Authorization: Basic bWU6cHc=";
    assert_eq!(got.await.unwrap(), format!("{head}\r\nConnection: close\r\n\r\n"));

    const TUNNEL: &[(&str, &str)] = &[("\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"), ("ping", "pong")];
    const SOCKS: &[(&str, &str)] =
        &[("\x02", "\x05\x02"), ("pw", "\x01\0"), ("unknown.test\0\x16", "\x05\0\0\x01\0\0\0\0\0\0"), ("ping", "pong")];
    for (scheme, steps) in [("http://me:pw", TUNNEL), ("socks5h://me:pw", SOCKS)] {
        let (port, got) = server(steps).await;
        assert!(send(chained(scheme, port), b"CONNECT unknown.test:22 HTTP/1.1\r\n\r\nping").await.ends_with("pong"));
        assert!(got.await.unwrap().contains("unknown.test"));
    }
}

#[tokio::test]
async fn whatever_a_client_sends_is_answered_and_nothing_unlisted_is_resolved() {
    const PIECES: [&str; 12] = [
        "GET ",
        "CONNECT ",
        "http://",
        "a.test",
        ":443",
        "[",
        "@",
        "\u{e9}",
        " HTTP/1.1\r\n",
        "Content-Length: 1\r\n",
        "x",
        "/",
    ];
    let (fake, mut random) = (Fake::default(), fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let middle: String = (0..random.usize(1..5)).map(|_| *random.choice(&PIECES[2..]).unwrap()).collect();
        let request = format!("{}{middle} HTTP/1.1\r\n\r\n", random.choice(&PIECES[..2]).unwrap());
        let answer = send(fake.gateway(Rules::default()), request.as_bytes()).await;
        assert!(answer.starts_with("HTTP/1.1 40"), "{request:?}: {answer}");
    }
    assert_eq!(fake.take_record(), "");
}
