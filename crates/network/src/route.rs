//! The way to a host that may be reached: straight to its addresses, or through the user's own proxy.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tower_service::Service;

use crate::surroundings::Surroundings;
use crate::target::{Host, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address may keep the next from being tried.
const HEAD_START: Duration = Duration::from_millis(250);

pub enum Route {
    /// The addresses that were checked. The name must not be resolved again.
    Direct(Vec<SocketAddr>),
    Proxy(Intercept),
}

/// The user's proxy for a target, by the usual variables.
pub(crate) fn users_proxy(surroundings: &dyn Surroundings, target: &Target, is_plain_http: bool) -> Option<Intercept> {
    let variable = |name: &str| {
        surroundings.variable(&name.to_uppercase()).or_else(|| surroundings.variable(name)).unwrap_or_default()
    };
    let is_here = target.host == Host::Local || matches!(target.host, Host::Address(address) if address.is_loopback());
    let proxies =
        Matcher::builder().all(variable("all_proxy")).http(variable("http_proxy")).https(variable("https_proxy"));
    let address = format!("{}://{target}", if is_plain_http { "http" } else { "https" });
    proxies.no(variable("no_proxy")).build().intercept(&address.parse().ok()?).filter(|_| !is_here)
}

impl Route {
    /// A connection that leads to `target`.
    pub(crate) async fn connect(&self, target: &Target) -> io::Result<TcpStream> {
        let connect = async {
            match self {
                Self::Direct(addresses) => first_to_answer(addresses).await,
                Self::Proxy(proxy) => through(proxy, target).await.map_err(in_users_proxy),
            }
        };
        let stream = timeout(CONNECT_TIMEOUT, connect).await??;
        stream.set_nodelay(true).map(|()| stream)
    }

    /// A connection to the user's proxy itself, if that takes plain HTTP requests, with the header that it wants.
    pub(crate) async fn connect_to_proxy(&self) -> io::Result<Option<(TcpStream, Vec<u8>)>> {
        let Self::Proxy(proxy) = self else { return Ok(None) };
        if proxy.uri().scheme_str() != Some("http") {
            return Ok(None);
        }
        let stream = timeout(CONNECT_TIMEOUT, HttpConnector::new().call(proxy.uri().clone())).await?;
        let header = proxy.basic_auth().map(|value| [b"Proxy-Authorization: ", value.as_bytes(), b"\r\n"].concat());
        Ok(Some((stream.map_err(|error| in_users_proxy(error.into()))?.into_inner(), header.unwrap_or_default())))
    }
}

type Error = Box<dyn std::error::Error + Send + Sync>;

async fn through(proxy: &Intercept, target: &Target) -> Result<TcpStream, Error> {
    let (address, mut connector) = (format!("https://{target}").parse()?, HttpConnector::new());
    connector.enforce_http(false);
    let stream = match (proxy.uri().scheme_str(), proxy.basic_auth(), proxy.raw_auth()) {
        (Some("http"), None, _) => Tunnel::new(proxy.uri().clone(), connector).call(address).await?,
        (Some("http"), Some(login), _) => {
            Tunnel::new(proxy.uri().clone(), connector).with_auth(login.clone()).call(address).await?
        }
        (Some("socks5" | "socks5h"), _, login) => {
            let mut socks = SocksV5::new(proxy.uri().clone(), connector);
            if let Some((user, password)) = login {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.call(address).await?
        }
        _ => return Err("only an http:// or socks5:// proxy can be chained".into()),
    };
    Ok(stream.into_inner())
}

fn in_users_proxy(error: Error) -> io::Error {
    io::Error::other(format!("the user's own proxy failed: {error}"))
}

async fn first_to_answer(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (mut attempts, mut waiting) = (JoinSet::new(), addresses.iter());
    let mut failure = io::Error::other("it has no address");
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(TcpStream::connect(*address));
        }
        tokio::select! {
            ended = attempts.join_next() => match ended.transpose()? {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => failure = error,
                None => return Err(failure),
            },
            () = sleep(HEAD_START), if waiting.len() > 0 => {}
        }
    }
}
