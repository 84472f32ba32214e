//! A host and a port that something wants to reach.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Url;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub(crate) host: Host,
    pub port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Host {
    /// `localhost`, under any of its usual spellings.
    Local,
    /// In lower case and ASCII, with no dot at its end.
    Name(String),
    Address(IpAddr),
}

impl Target {
    /// Reads `HOST:PORT`, or `HOST` alone as its port for HTTPS.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = split_port(text)?;
        Some(Self { host: Host::parse(host)?, port: port.unwrap_or(443) })
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        Some(Self { host: Host::parse(url.host_str()?)?, port: url.port_or_known_default()? })
    }

    pub(crate) fn local(port: u16) -> Self {
        Self { host: Host::Local, port }
    }

    pub(crate) fn at(address: IpAddr, port: u16) -> Self {
        Self { host: address.into(), port }
    }
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(address) = text.parse::<IpAddr>() {
            return Some(address.into());
        }
        let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        Some(match url::Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
            url::Host::Domain(name) if name == "localhost" => Self::Local,
            url::Host::Domain(name) if is_plain(&name) && name.split('.').all(|label| !label.is_empty()) => {
                Self::Name(name)
            }
            url::Host::Domain(_) => return None,
            url::Host::Ipv4(address) => IpAddr::from(address).into(),
            url::Host::Ipv6(address) => IpAddr::from(address).into(),
        })
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        match address.to_canonical() {
            address if address.is_unspecified() || LOCAL_ADDRESSES.contains(&address) => Self::Local,
            address => Self::Address(address),
        }
    }
}

pub(crate) const LOCAL_ADDRESSES: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Local => write!(f, "localhost:{}", self.port),
            Host::Name(name) => write!(f, "{name}:{}", self.port),
            Host::Address(address) => std::net::SocketAddr::new(*address, self.port).fmt(f),
        }
    }
}

/// `None` if what follows the colon is no port. A bare IPv6 address has none.
pub(crate) fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => Some((host, Some(port.parse().ok()?))),
        _ => Some((text, None)),
    }
}

/// Whether the address is on the internet, and not on this machine or a network near it.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let [first, second, third, _] = address.octets();
            let is_set_aside = matches!((first, second, third), (0 | 224.., ..) | (100, 64..128, _) | (192, 0, 0));
            !(is_set_aside || address.is_private() || address.is_loopback() || address.is_link_local())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// A cloud's servers get their credentials from such an address.
pub(crate) fn is_link_local(host: &Host) -> bool {
    match host {
        Host::Address(IpAddr::V4(address)) => address.is_link_local(),
        Host::Address(IpAddr::V6(address)) => address.is_unicast_link_local(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_host_comes_to_one() {
        for (spellings, one) in [
            (
                &[
                    "localhost:80",
                    "LOCALHOST.:80",
                    "127.0.0.1:80",
                    "[::1]:80",
                    "0x7f.1:80",
                    "[::ffff:127.0.0.1]:80",
                    "0:80",
                ][..],
                "localhost:80",
            ),
            (&["Bücher.example", "xn--bcher-kva.example.:443"], "xn--bcher-kva.example:443"),
            (&["fd00::1", "[FD00:0::1]:443"], "[fd00::1]:443"),
        ] {
            for spelling in spellings {
                assert_eq!(Target::parse(spelling).unwrap().to_string(), one);
            }
        }
        for bad in ["", "a b", "a:x", "a:99999", "a..b", "me@a", "a/b", "*.a", "a\"b"] {
            assert_eq!(Target::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn nearby_addresses_are_not_public() {
        let nearby = "10.1.2.3 172.16.0.1 192.168.0.1 127.0.0.2 169.254.0.1 100.64.0.1 0.1.2.3 ::1 fe80::1 fd00::1 \
                      ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        assert!(nearby.split_whitespace().all(|address| !is_public(address.parse().unwrap())));
        assert!(["203.0.113.1", "2001:db8::1", "64:ff9b::cb00:7101"].iter().all(|it| is_public(it.parse().unwrap())));
    }
}
