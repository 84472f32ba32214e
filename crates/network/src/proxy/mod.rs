//! The HTTP proxy that commands use: a tunnel for `CONNECT`, and one request for each connection otherwise.

use std::ffi::OsString;
use std::io;

use httparse::{EMPTY_HEADER, Header};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, copy, copy_bidirectional,
};
use tokio::net::TcpStream;
use url::{Position, Url};

use crate::gateway::{Gateway, Refusal};
use crate::question::while_connected;
use crate::route::Route;
use crate::target::Target;

/// On the sandbox's own loopback, and above the ports that the kernel hands out.
pub(crate) const PORT: u16 = 61080;
const NOT_PROXIED: [&str; 5] = ["localhost", "127.0.0.1", "::1", "0.0.0.0", ".localhost"];
const MAX_HEAD_BYTES: u64 = 128 << 10;
const MAX_HEADERS: usize = 256;
/// They concern one connection, and are not passed on.
const OWN_HEADERS: [&str; 5] = ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

/// The variables that lead programs to the proxy, and the options that do so for Java.
///
/// `NODE_USE_ENV_PROXY` is not among them, since it makes every run of Node.js 22 print a warning.
pub fn proxy_variables() -> (Vec<(OsString, OsString)>, String) {
    let (address, exceptions) = (format!("http://127.0.0.1:{PORT}"), NOT_PROXIED.join(","));
    let values =
        [("http_proxy", &address), ("https_proxy", &address), ("all_proxy", &address), ("no_proxy", &exceptions)];
    let mut variables = Vec::new();
    for (name, value) in values {
        variables.extend([name.to_owned(), name.to_uppercase()].map(|name| (name.into(), value.into())));
    }
    let java = ["http", "https"].map(|scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PORT}"));
    (variables, java.join(" "))
}

enum Failure {
    /// The client is told, with this status.
    Answer(&'static str, String),
    Broken,
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Broken
    }
}

pub(crate) async fn serve(client: TcpStream, gateway: &Gateway) {
    let mut client = BufReader::new(client);
    if let Err(Failure::Answer(status, text)) = exchange(&mut client, gateway).await {
        let len = text.len() + 1;
        let head =
            format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len}\r\nConnection: close");
        let _ = client.write_all(format!("{head}\r\n\r\n{text}\n").as_bytes()).await;
        // Closing with a request unread would throw the answer away.
        let _ = client.shutdown().await;
        let _ = copy(&mut client, &mut tokio::io::sink()).await;
    }
}

async fn exchange(client: &mut BufReader<TcpStream>, gateway: &Gateway) -> Result<(), Failure> {
    let malformed = || Failure::Answer("400 Bad Request", "uncut's proxy takes CONNECT, or an http:// address.".into());
    let (head, mut headers) = (read_head(client).await?, vec![EMPTY_HEADER; MAX_HEADERS]);
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).ok().filter(httparse::Status::is_complete).ok_or_else(malformed)?;
    let (method, address) = request.method.zip(request.path).ok_or_else(malformed)?;

    if method == "CONNECT" {
        let target = Target::parse(address).ok_or_else(malformed)?;
        let mut server = find_route(client.get_ref(), gateway, &target, false)
            .await?
            .connect(&target)
            .await
            .map_err(unreachable(&target))?;
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
        return Ok(copy_bidirectional(client, &mut server).await.map(drop)?);
    }

    let url = Url::parse(address).ok().filter(|url| url.scheme() == "http").ok_or_else(malformed)?;
    let (target, body) = Target::of_url(&url).zip(Body::of(request.headers)).ok_or_else(malformed)?;
    let (route, host) =
        (find_route(client.get_ref(), gateway, &target, true).await?, &url[Position::BeforeHost..Position::AfterPort]);
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let (mut server, address, login) = match route.connect_to_proxy().await.map_err(unreachable(&target))? {
        Some((proxy, login)) => (proxy, format!("http://{host}{path}"), login),
        None => (route.connect(&target).await.map_err(unreachable(&target))?, path.to_owned(), Vec::new()),
    };
    let first = format!("{method} {address} HTTP/1.{}\r\nHost: {host}\r\n", request.version.unwrap_or(1));
    server.write_all(&[first.as_bytes(), &login, &closing_headers(request.headers)].concat()).await?;

    let (from_server, mut to_server) = server.split();
    let (from_client, mut to_client) = tokio::io::split(client);
    // Nothing after the body is passed on: the user's proxy would take it for a request to any host.
    let upload = async {
        let mut from_client = BufReader::new(from_client);
        let _ = body.copy(&mut from_client, &mut to_server).await;
        let _ = copy(&mut from_client, &mut tokio::io::sink()).await;
    };
    tokio::select! {
        () = upload => Ok(()),
        copied = copy_response(BufReader::new(from_server), &mut to_client) => Ok(copied?),
    }
}

async fn find_route(
    client: &TcpStream,
    gateway: &Gateway,
    target: &Target,
    is_plain_http: bool,
) -> Result<Route, Failure> {
    let routed = while_connected(client, gateway.route(target, is_plain_http)).await.ok_or(Failure::Broken)?;
    routed.map_err(|Refusal(why)| Failure::Answer("403 Refused by the sandbox", why))?.map_err(unreachable(target))
}

fn unreachable(target: &Target) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::Answer("502 Bad Gateway", format!("{target} is allowed, and cannot be reached: {error}"))
}

async fn copy_response(
    mut server: impl AsyncBufRead + Unpin,
    client: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    loop {
        let (head, mut headers) = (read_head(&mut server).await?, vec![EMPTY_HEADER; MAX_HEADERS]);
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head).map_err(io::Error::other)?;
        if response.code.is_some_and(|code| code < 200) {
            client.write_all(&head).await?;
            continue;
        }
        let status = head.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        client.write_all(&[status, &closing_headers(response.headers)].concat()).await?;
        tokio::io::copy_buf(&mut server, client).await?;
        return client.shutdown().await;
    }
}

/// Up to and with the empty line.
async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let (mut head, mut stream) = (Vec::new(), stream.take(MAX_HEAD_BYTES));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if stream.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// The rest of a head whose message is the last on its connection.
fn closing_headers(headers: &[Header]) -> Vec<u8> {
    let passed = headers.iter().filter(|header| !OWN_HEADERS.iter().any(|own| header.name.eq_ignore_ascii_case(own)));
    let lines = passed.flat_map(|header| [header.name.as_bytes(), b": ", header.value, b"\r\n"]);
    lines.chain([&b"Connection: close\r\n\r\n"[..]]).flatten().copied().collect()
}

/// How a request's body ends.
enum Body {
    Length(u64),
    Chunks,
}

impl Body {
    /// `None` if two programs could disagree on it.
    fn of(headers: &[Header]) -> Option<Self> {
        let values = |name| headers.iter().filter(move |it| it.name.eq_ignore_ascii_case(name)).map(|it| it.value);
        match (&values("content-length").collect::<Vec<_>>()[..], &values("transfer-encoding").collect::<Vec<_>>()[..])
        {
            ([], []) => Some(Self::Length(0)),
            ([len], []) if len.iter().all(u8::is_ascii_digit) => {
                str::from_utf8(len).ok()?.parse().ok().map(Self::Length)
            }
            ([], [coding]) if coding.eq_ignore_ascii_case(b"chunked") => Some(Self::Chunks),
            _ => None,
        }
    }

    async fn copy(self, from: &mut (impl AsyncBufRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        if let Self::Length(len) = self {
            return copy(&mut from.take(len), to).await.map(drop);
        }
        loop {
            let mut line = Vec::new();
            from.take(MAX_HEAD_BYTES).read_until(b'\n', &mut line).await?;
            let Ok(httparse::Status::Complete((_, len))) = httparse::parse_chunk_size(&line) else {
                return Err(io::ErrorKind::InvalidData.into());
            };
            to.write_all(format!("{len:x}\r\n").as_bytes()).await?;
            copy(&mut from.take(len), to).await?;
            to.write_all(b"\r\n").await?;
            if len == 0 {
                return Ok(());
            }
            from.read_u16().await?;
        }
    }
}

#[cfg(test)]
mod tests;
