//! HTTP clients, with the proxy and certificate settings that all of uncut's requests share.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, Url};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{CertificateError, RootCertStore};

use crate::error::ConnectError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;

/// Like the system's roots and the proxy variables, these hold for the whole process.
static ADDED_ROOTS: Mutex<BTreeMap<Vec<u8>, Certificate>> = Mutex::new(BTreeMap::new());

/// Makes every later connection trust the authorities in a PEM file, beside the system's.
pub fn add_root_certificates(pem: &[u8]) -> Result<(), ConnectError> {
    let damaged = |_| ConnectError("a certificate in it is damaged".into());
    let mut added = Vec::new();
    for der in CertificateDer::pem_slice_iter(pem) {
        let der = der.map_err(|error| damaged(error.to_string()))?;
        RootCertStore::empty().add(der.clone()).map_err(|error| damaged(error.to_string()))?;
        added.push((der.to_vec(), Certificate::from_der(&der).map_err(|error| damaged(error.to_string()))?));
    }
    if added.is_empty() {
        return Err(ConnectError("it has no `-----BEGIN CERTIFICATE-----` block".into()));
    }
    ADDED_ROOTS.lock().unwrap_or_else(PoisonError::into_inner).extend(added);
    Ok(())
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("`{0}` is not an http:// or https:// address")]
    Address(String),
    #[error("cannot set up HTTP ({0}); check SSL_CERT_FILE and the proxy variables")]
    Setup(String),
}

/// A client that follows redirects, as downloads need. It drops `Authorization` when the host changes.
pub fn download_client(base_url: &str) -> Result<Client, ClientError> {
    build(builder(&parse_url(base_url)?))
}

/// A client that follows no redirect to another origin, since a key can be in any header.
pub fn same_origin_client(url: &Url) -> Result<Client, ClientError> {
    build(same_origin(url))
}

/// A client that follows no redirect. With `addresses`, it goes straight to those, and else through the user's proxy.
pub fn single_hop_client(url: &Url, addresses: Option<&[SocketAddr]>) -> Result<Client, ClientError> {
    let builder = builder(url).redirect(Policy::none());
    build(match addresses {
        Some(addresses) => builder.no_proxy().resolve_to_addrs(url.host_str().unwrap_or_default(), addresses),
        None => builder,
    })
}

/// A client that follows no redirect, and connects to the host of `url` only at an address that `allows` accepts.
/// A proxy looks the host up by itself.
pub fn filtered_client(
    url: &Url,
    allows: impl Fn(&SocketAddr) -> bool + Copy + Send + Sync + 'static,
) -> Result<Client, ClientError> {
    let resolver = FilteredResolver { host: url.host_str().unwrap_or_default().to_owned(), allows };
    build(builder(url).redirect(Policy::none()).dns_resolver(resolver))
}

struct FilteredResolver<F> {
    host: String,
    allows: F,
}

impl<F: Fn(&SocketAddr) -> bool + Copy + Send + Sync + 'static> Resolve for FilteredResolver<F> {
    fn resolve(&self, name: Name) -> Resolving {
        // Any other name is the proxy's.
        let (is_host, allows) = (name.as_str() == self.host, self.allows);
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let addresses: Vec<_> = found.filter(|address| !is_host || allows(address)).collect();
            if addresses.is_empty() {
                return Err(format!("{} is at a private address", name.as_str()).into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// A client that follows no redirect and uses no proxy.
pub(crate) fn direct_client(url: &Url) -> Result<Client, ClientError> {
    build(builder(url).redirect(Policy::none()).no_proxy())
}

/// As much of a body as comes in time. It stops once it has `max_bytes`.
pub async fn read_up_to(mut response: reqwest::Response, max_bytes: usize, wait: Duration) -> Vec<u8> {
    let mut body = Vec::new();
    let read = async {
        while body.len() < max_bytes
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = tokio::time::timeout(wait, read).await;
    body
}

/// As [`same_origin_client`], for upgrading to a WebSocket.
pub(crate) fn upgrading_client(url: &Url) -> Result<Client, ClientError> {
    build(same_origin(url).http1_only())
}

fn same_origin(url: &Url) -> ClientBuilder {
    let origin = url.origin();
    builder(url).redirect(Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    }))
}

pub fn parse_url(address: &str) -> Result<Url, ClientError> {
    Url::parse(address)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| ClientError::Address(address.to_owned()))
}

/// The password of an address, and the values in its query that look like keys.
pub(crate) fn secrets_in(url: &Url) -> Vec<String> {
    let in_query = url.query_pairs().filter(|(name, _)| names_secret(name)).map(|(_, value)| value.into());
    url.password().map(str::to_owned).into_iter().chain(in_query).collect()
}

/// Whether a header or parameter of this name is likely to hold a key.
pub(crate) fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "cookie", "key", "password", "secret", "sig", "token"].iter().any(|word| name.contains(word))
}

/// An error with its causes. reqwest's own text says little more than that something failed.
pub fn describe_error(error: reqwest::Error) -> String {
    // The address can hold a key in its query.
    let error = error.without_url();
    let causes = causes(&error).map(ToString::to_string).collect::<Vec<_>>().join(": ");
    match remedy(&error) {
        Some(remedy) => format!("{causes}. {remedy}"),
        None => causes,
    }
}

/// What to do about a failure to connect that no retry can cure.
pub(crate) fn remedy(error: &reqwest::Error) -> Option<&'static str> {
    causes(error).find_map(|mut cause| {
        // An I/O error does not give what it wraps as its source.
        while let Some(inner) = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
            cause = inner;
        }
        let Some(rustls::Error::InvalidCertificate(flaw)) = cause.downcast_ref() else {
            // The type of this error is private to the HTTP library.
            return (cause.to_string() == "tunnel error: proxy authorization required")
                .then_some("Put the proxy's user and password in its variable, as in http://USER:PASSWORD@HOST:PORT");
        };
        Some(match flaw {
            CertificateError::NotValidForNameContext { .. } => "Use a name that the certificate has in `base_url`",
            CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. } => {
                "Check this machine's clock, or have the certificate renewed"
            }
            _ => {
                "If your company or its proxy signs the certificate, name its authority's PEM file in \
                 UNCUT_CA_CERTIFICATE or in the `ca_certificate` key"
            }
        })
    })
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source())
}

fn builder(url: &Url) -> ClientBuilder {
    // This fails only if the program has a provider already, which serves as well.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a plain C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder =
        Client::builder().user_agent(concat!("uncut/", env!("CARGO_PKG_VERSION"))).connect_timeout(CONNECT_TIMEOUT);
    let loopback = is_loopback(url);
    if loopback {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" && (loopback || !has_https_proxy()) {
        // Reading the system's roots takes milliseconds.
        return builder.tls_certs_only([]);
    }
    builder.tls_certs_merge(ADDED_ROOTS.lock().unwrap_or_else(PoisonError::into_inner).values().cloned())
}

fn build(builder: ClientBuilder) -> Result<Client, ClientError> {
    builder.build().map_err(|error| ClientError::Setup(describe_error(error)))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        // `0.0.0.0` is a common OLLAMA_HOST, and reaches this machine.
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

pub(crate) fn is_nearby(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_private = match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_unique_local(),
        Err(_) => host.ends_with(".local") || host == "host.docker.internal",
    };
    is_private || is_loopback(url)
}

fn has_https_proxy() -> bool {
    ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:")))
}
