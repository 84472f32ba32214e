//! HTTP clients, with the proxy and certificate settings that all of uncut's requests share.

mod address;
mod error;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, Url};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use self::address::is_loopback;
pub use self::address::parse_url;
pub(crate) use self::address::{is_nearby, names_secret, secrets_in};
pub(crate) use self::error::remedy;
pub use self::error::{ClientError, describe_error};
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

/// A client that follows redirects, as downloads need. It drops `Authorization` when the host changes.
pub fn download_client(base_url: &str) -> Result<Client, ClientError> {
    let url = parse_url(base_url)?;
    // A mirror on plain HTTP may redirect to HTTPS. On a machine that has no roots, it can still serve by itself.
    build(with_roots(common_settings(&url))).or_else(|_| build(builder(&url)))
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

/// For a client that stays with the scheme of `url`.
fn builder(url: &Url) -> ClientBuilder {
    let needs_tls = url.scheme() != "http" || (!is_loopback(url) && has_https_proxy());
    // Reading the system's roots takes milliseconds.
    if needs_tls { with_roots(common_settings(url)) } else { common_settings(url).tls_certs_only([]) }
}

fn common_settings(url: &Url) -> ClientBuilder {
    // This fails only if the program has a provider already, which serves as well.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a plain C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder =
        Client::builder().user_agent(concat!("uncut/", env!("CARGO_PKG_VERSION"))).connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

fn with_roots(builder: ClientBuilder) -> ClientBuilder {
    builder.tls_certs_merge(ADDED_ROOTS.lock().unwrap_or_else(PoisonError::into_inner).values().cloned())
}

fn build(builder: ClientBuilder) -> Result<Client, ClientError> {
    builder.build().map_err(|error| ClientError::Setup(describe_error(error)))
}

fn has_https_proxy() -> bool {
    ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:")))
}
