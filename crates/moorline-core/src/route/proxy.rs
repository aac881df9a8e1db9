//! Which proxy, if any, a connection goes through.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::Pinned;
use crate::address::{Class, classify};
use crate::{Error, Result};

/// The proxy variables of a process.
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    exceptions: String,
}

/// An HTTP proxy.
#[derive(Clone)]
pub struct Proxy {
    /// Its scheme, host and port, without credentials.
    pub url: Url,
    /// The value of `Proxy-Authorization`. It is a secret.
    pub authorization: Option<String>,
    /// The variable that names it.
    pub variable: &'static str,
}

impl Proxies {
    /// Reads the variables through `lookup`. The lower-case spelling wins, as in curl.
    pub fn new(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let read = |name: &str| {
            [lookup(&name.to_lowercase()), lookup(name)]
                .into_iter()
                .flatten()
                .find(|value| !value.trim().is_empty())
        };
        Self {
            http: read("HTTP_PROXY"),
            https: read("HTTPS_PROXY"),
            exceptions: read("NO_PROXY").unwrap_or_default(),
        }
    }

    /// The proxy for `url`, whose host has these addresses if it resolves here.
    pub fn choose(&self, url: &Url, pinned: Option<&Pinned>) -> Result<Option<Proxy>> {
        let (variable, value) = if url.scheme() == "https" {
            ("HTTPS_PROXY", &self.https)
        } else {
            ("HTTP_PROXY", &self.http)
        };
        let Some(value) = value else { return Ok(None) };
        let addresses = pinned.map_or(&[][..], Pinned::addresses);
        // A proxy's loopback is another machine's.
        let direct = addresses.iter().any(|address| classify(*address) == Ok(Class::Loopback))
            || excepts("localhost", url, addresses)
            || self.exceptions.split([',', ' ']).any(|item| excepts(item.trim(), url, addresses));
        if direct { Ok(None) } else { Proxy::parse(variable, value.trim()).map(Some) }
    }
}

/// Whether one item of `NO_PROXY` covers `url`: `*`, an address, a block, or a domain with those
/// below it, the last two forms of host with an optional port.
fn excepts(item: &str, url: &Url, addresses: &[IpAddr]) -> bool {
    if let Ok(block) = item.parse().or_else(|_| item.parse::<IpAddr>().map(IpNet::from)) {
        return !addresses.is_empty()
            && addresses.iter().all(|address| IpNet::contains(&block, address));
    }
    let (name, port) = match item.rsplit_once(':').map(|(name, port)| (name, port.parse::<u16>())) {
        Some((name, Ok(port))) => (name, Some(port)),
        _ => (item, None),
    };
    let covers_host =
        match (Host::parse(name.trim_start_matches('*').trim_matches('.')), url.host()) {
            (Ok(Host::Domain(domain)), Some(Host::Domain(host))) => host
                .trim_end_matches('.')
                .strip_suffix(&domain)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
            (Ok(address), Some(host)) => address == host,
            _ => name == "*",
        };
    covers_host && port.is_none_or(|port| Some(port) == url.port_or_known_default())
}

impl Proxy {
    fn parse(variable: &'static str, value: &str) -> Result<Self> {
        let text = if value.contains("://") { value.to_owned() } else { format!("http://{value}") };
        // The value may hold a password, so the error does not repeat it.
        let unusable = || {
            Error::Configuration(format!(
                "{variable} is not an http or https proxy. Write it as http://[USER:PASSWORD@]HOST:PORT, with \
                 special characters percent-encoded, or list the server in NO_PROXY."
            ))
        };
        let given = Url::parse(&text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(unusable)?;
        let authorization =
            (!given.username().is_empty() || given.password().is_some()).then(|| {
                let pair = format!("{}:{}", given.username(), given.password().unwrap_or_default());
                format!(
                    "Basic {}",
                    BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>())
                )
            });
        let url = Url::parse(&given.origin().ascii_serialization()).map_err(|_| unusable())?;
        Ok(Self { url, authorization, variable })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(variables: &[(&str, &str)], url: &str, address: &str) -> Result<Option<Proxy>> {
        let proxies = Proxies::new(|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, v)| v.to_string())
        });
        let pinned = address
            .parse()
            .ok()
            .map(|address| Pinned::server("h", &[address], None, None).unwrap());
        proxies.choose(&url.parse().unwrap(), pinned.as_ref())
    }

    #[test]
    fn each_scheme_has_its_variable() {
        let variables =
            [("HTTPS_PROXY", "upper:1"), ("https_proxy", "me:p%40ss@lower:2"), ("http_proxy", "")];
        let proxy = choose(&variables, "https://a.test", "1.1.1.1").unwrap().unwrap();
        assert_eq!(proxy.url.as_str(), "http://lower:2/");
        assert_eq!(
            proxy.authorization.unwrap(),
            format!("Basic {}", BASE64_STANDARD.encode("me:p@ss"))
        );
        assert!(choose(&variables, "http://a.test", "1.1.1.1").unwrap().is_none());
    }

    #[test]
    fn no_proxy_takes_its_usual_forms() {
        let direct = |list, url, address| {
            choose(&[("HTTPS_PROXY", "p:1"), ("NO_PROXY", list)], url, address).unwrap().is_none()
        };
        for list in
            ["*", "a.test", ".a.test", "*.A.test", "x, mcp.a.test:443", "10.0.0.0/8", "10.0.0.1"]
        {
            assert!(direct(list, "https://mcp.a.test", "10.0.0.1"), "{list}");
        }
        for list in ["", ",", "cp.a.test", "mcp.a", "mcp.a.test:80", "10.1.0.0/16"] {
            assert!(!direct(list, "https://mcp.a.test", "10.0.0.1"), "{list}");
        }
        assert!(direct("[fd00::1]:8443", "https://[fd00::1]:8443", "fd00::1"));
        assert!(!direct("10.0.0.0/8", "https://mcp.a.test", "unresolved"));
    }

    #[test]
    fn loopback_is_never_proxied() {
        let variables = [("HTTP_PROXY", "p:1")];
        assert!(choose(&variables, "http://dev.a.test", "127.0.0.2").unwrap().is_none());
        assert!(choose(&variables, "http://app.localhost", "unresolved").unwrap().is_none());
    }

    #[test]
    fn an_unusable_proxy_is_an_error_that_keeps_its_password() {
        let error =
            choose(&[("HTTPS_PROXY", "socks5://me:hunter2@p:1")], "https://a.test", "1.1.1.1")
                .err()
                .unwrap();
        assert!(error.message().contains("HTTPS_PROXY") && !error.message().contains("hunter2"));
    }
}
