//! One entry of `network.allow` or `network.deny`.

use std::str::FromStr;

use ipnet::IpNet;
use serde::Deserialize;

use crate::target::{Host, LOCAL_ADDRESSES, Target, is_public, split_port};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern {
    hosts: Hosts,
    /// Without one, any.
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq)]
enum Hosts {
    /// `*`: any name, and any address on the internet.
    Any,
    /// `@packages`.
    Packages,
    /// `*.example.org`, kept as `.example.org`.
    Below(String),
    One(Host),
    Network(IpNet),
}

impl HostPattern {
    pub fn is_packages(&self) -> bool {
        self.hosts == Hosts::Packages
    }

    /// `@packages` matches nothing here.
    pub(crate) fn matches(&self, Target { host, port }: &Target) -> bool {
        let has_host = match (&self.hosts, host) {
            (Hosts::One(one), host) => one == host,
            (Hosts::Any, Host::Name(_)) => true,
            (Hosts::Any, Host::Address(address)) => is_public(*address),
            (Hosts::Below(suffix), Host::Name(name)) => name.ends_with(suffix),
            (Hosts::Network(network), Host::Address(address)) => network.contains(address),
            (Hosts::Network(network), Host::Local) => LOCAL_ADDRESSES.iter().any(|address| network.contains(address)),
            _ => false,
        };
        has_host && self.port.is_none_or(|own| own == *port)
    }

    pub(crate) fn is_any_host_at(&self, port: u16) -> bool {
        self.hosts == Hosts::Any && self.port.is_none_or(|own| own == port)
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            if let Ok(network) = text.parse() {
                return Some(Self { hosts: Hosts::Network(network), port: None });
            }
            let (host, port) = split_port(text)?;
            let hosts = match host {
                "*" => Hosts::Any,
                "@packages" if port.is_none() => Hosts::Packages,
                _ if let Some(rest) = host.strip_prefix("*.") => match Host::parse(rest)? {
                    Host::Name(name) => Hosts::Below(format!(".{name}")),
                    Host::Local => Hosts::Below(".localhost".into()),
                    Host::Address(_) => return None,
                },
                _ => Hosts::One(Host::parse(host)?),
            };
            Some(Self { hosts, port })
        };
        parse().ok_or_else(|| {
            format!(
                "{text:?} is no host. Leave out any scheme and path, as in api.example.com, *.example.org, \
                 localhost:5432, 10.0.0.0/8 or @packages"
            )
        })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim().parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_what_it_says_and_no_more() {
        for (pattern, matched, unmatched) in [
            ("API.example.com", "api.example.com:22", "a.api.example.com"),
            ("*.example.org", "a.b.example.org", "example.org"),
            ("*.example.org:443", "a.example.org", "badexample.org"),
            ("localhost:5432", "127.0.0.1:5432", "localhost:5433"),
            ("127.0.0.1", "[::1]:1", "127.0.0.2"),
            ("10.0.0.0/8", "10.9.8.7", "11.0.0.1"),
            ("*", "203.0.113.1", "10.0.0.1"),
            ("*", "any.example", "localhost"),
        ] {
            let pattern: HostPattern = pattern.parse().unwrap();
            assert_eq!(
                [matched, unmatched].map(|it| pattern.matches(&Target::parse(it).unwrap())),
                [true, false],
                "{matched}"
            );
        }
        for bad in ["https://example.com", "example.com/path", "*example.com", "a.*.com", "@package", "*.1", ""] {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }
}
