//! Proxies and a company's certificates, over HTTP and over a WebSocket.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use uncut_testkit::{API_KEY, Invocation, PROXIED_HOST, Proxy, TlsFront, World, assert_has, assert_lacks, say, shell};

use crate::{GPT, world};

const BOTH_WAYS: [bool; 2] = [false, true];

fn exec<'a>(world: &'a World, host: impl std::fmt::Display, websockets: bool) -> Invocation<'a> {
    world
        .exec([shell("true"), say("Done.")])
        .set(GPT)
        .set(&format!("model_providers.scripted.base_url=https://{host}/v1"))
        .set(&format!("model_providers.scripted.supports_websockets={websockets}"))
}

#[test]
fn an_authority_is_trusted_by_variable_or_key_beside_the_systems() {
    let world = world();
    let (tls, other) = (TlsFront::start(world.provider.address()), TlsFront::start(world.provider.address()));
    let own = world.write("own.pem", format!("\u{feff}{}", tls.authority.replace('\n', "\r\n")));
    let (plain, other) = (world.write("plain.pem", &tls.authority), world.write("other.pem", &other.authority));
    for websockets in BOTH_WAYS {
        let exec = |system| exec(&world, tls.address, websockets).env("SSL_CERT_FILE", system);
        let mut runs = vec![exec(&other).env("UNCUT_CA_CERTIFICATE", &own), exec(&other).set("ca_certificate=own.pem")];
        if cfg!(target_os = "linux") {
            runs.extend([exec(&plain), exec(&plain).env("UNCUT_CA_CERTIFICATE", &other)]);
        }
        for run in runs {
            assert_eq!(run.ok().last().socket.is_some(), websockets);
        }
    }
}

#[test]
fn an_untrusted_certificate_says_what_to_do_and_is_not_retried() {
    let world = world();
    let (tls, other) = (TlsFront::start(world.provider.address()), TlsFront::start(world.provider.address()));
    let system = world.write("other.pem", &other.authority);
    for websockets in BOTH_WAYS {
        let run = exec(&world, tls.address, websockets).env("SSL_CERT_FILE", &system).exits(1);
        assert_has(&run.stderr, "UNCUT_CA_CERTIFICATE");
        assert_lacks(&run.stderr, "Retry");
        assert!(run.requests.is_empty());
    }
}

#[test]
fn a_file_that_holds_no_certificate_is_named() {
    let world = world();
    world.write("text.pem", "hello");
    world.write("damaged.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    for (file, problem) in [("absent.pem", "No such file"), ("text.pem", "BEGIN"), ("damaged.pem", "is damaged")] {
        let run = world.exec([]).env("UNCUT_CA_CERTIFICATE", file).exits(2);
        assert_has(&run.stderr, &format!("UNCUT_CA_CERTIFICATE: cannot use {file}"));
        assert_has(&run.stderr, problem);
    }
}

#[test]
fn requests_tunnel_through_a_proxy_with_its_password() {
    let world = world();
    let tls = TlsFront::start(world.provider.address());
    let authority = world.write("own.pem", &tls.authority);
    for websockets in BOTH_WAYS {
        // `me:hush` in Base64.
        let proxy = Proxy::start(tls.address, Some("bWU6aHVzaA=="));
        let exec = |password| {
            let address = format!("http://me:{password}@{}", proxy.address);
            exec(&world, PROXIED_HOST, websockets).env("UNCUT_CA_CERTIFICATE", &authority).env("HTTPS_PROXY", address)
        };
        let run = exec("hush").ok();
        assert_eq!((run.last().socket.is_some(), run.last().header("proxy-authorization")), (websockets, None));
        assert_has(&proxy.heads()[0], &format!("CONNECT {PROXIED_HOST}:443"));
        assert_lacks(&proxy.heads().concat(), API_KEY);

        let refused = exec("mistyped").exits(1).stderr;
        assert_has(&refused, "user and password");
        assert!(!refused.contains("Retry") && !refused.contains("mistyped"), "{refused}");
    }
}

#[test]
fn a_server_on_this_machine_is_reached_without_the_proxy() {
    let world = world();
    let proxy = Proxy::start(world.provider.address(), None);
    world.exec([]).env("ALL_PROXY", format!("http://{}", proxy.address)).ok();
    assert!(proxy.heads().is_empty());
}

#[tokio::test]
async fn a_download_follows_a_mirror_from_http_to_https() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mirror = listener.local_addr().unwrap();
    let tls = TlsFront::start(mirror);
    let redirect = format!("302 Found\r\nlocation: https://{}/", tls.address);
    tokio::spawn(async move {
        for status in [&redirect, "200 OK"] {
            let (mut stream, mut head) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            stream.write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n").as_bytes()).await.unwrap();
        }
    });
    uncut_providers::add_root_certificates(tls.authority.as_bytes()).unwrap();
    let address = format!("http://{mirror}");
    let response = uncut_providers::download_client(&address).unwrap().get(address).send().await.unwrap();
    assert_eq!((response.status().as_u16(), response.url().scheme()), (200, "https"));
}
