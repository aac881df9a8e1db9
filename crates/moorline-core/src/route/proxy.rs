//! Which proxy, if any, a connection goes through.

use std::net::IpAddr;

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::Pinned;
use crate::address::{Class, classify};
use crate::{Error, Result};

const SOCKS_PORT: u16 = 1080;

/// The proxy variables of a process.
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    all: Option<String>,
    exceptions: String,
}

/// An HTTP or SOCKS 5 proxy.
#[derive(Clone)]
pub struct Proxy {
    /// Its scheme, host and port, without credentials.
    pub url: Url,
    /// The user's name and password. They are secret.
    pub credentials: Option<(String, String)>,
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
            all: read("ALL_PROXY"),
            exceptions: read("NO_PROXY").unwrap_or_default(),
        }
    }

    /// The proxy for `url`, whose host has these addresses if it resolves here.
    pub fn choose(&self, url: &Url, pinned: Option<&Pinned>) -> Result<Option<Proxy>> {
        let (variable, value) = match (url.scheme(), &self.https, &self.http, &self.all) {
            ("https", Some(value), _, _) => ("HTTPS_PROXY", value),
            ("http", _, Some(value), _) => ("HTTP_PROXY", value),
            (_, _, _, Some(value)) => ("ALL_PROXY", value),
            _ => return Ok(None),
        };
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
                "{variable} is not an http, https or socks5 proxy. Write it as http://[USER:PASSWORD@]HOST:PORT, \
                 with special characters percent-encoded, or list the server in NO_PROXY."
            ))
        };
        let mut url = Url::parse(&text).map_err(|_| unusable())?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = match (url.username(), url.password()) {
            ("", None) => None,
            (user, password) => Some((decode(user), decode(password.unwrap_or_default()))),
        };
        let default_port = match url.scheme() {
            "http" | "https" => None,
            "socks5" | "socks5h" | "socks" => Some(SOCKS_PORT),
            _ => return Err(unusable()),
        };
        url.set_port(url.port().or(default_port))
            .and(url.set_username(""))
            .and(url.set_password(None))
            .map_err(|()| unusable())?;
        Ok(Self { url, credentials, variable })
    }

    /// Whether it speaks SOCKS 5, and not HTTP.
    pub fn is_socks(&self) -> bool {
        self.url.scheme().starts_with("socks")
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
        assert_eq!(proxy.credentials, Some(("me".to_owned(), "p@ss".to_owned())));
        assert!(choose(&variables, "http://a.test", "1.1.1.1").unwrap().is_none());
    }

    #[test]
    fn all_proxy_serves_a_scheme_without_a_variable_of_its_own() {
        let variables = [("ALL_PROXY", "socks5h://all"), ("HTTP_PROXY", "plain:1")];
        let chosen = |url| choose(&variables, url, "1.1.1.1").unwrap().unwrap().url.to_string();
        assert_eq!(chosen("https://a.test"), "socks5h://all:1080");
        assert_eq!(chosen("http://a.test"), "http://plain:1/");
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
            choose(&[("HTTPS_PROXY", "socks4://me:hunter2@p:1")], "https://a.test", "1.1.1.1")
                .err()
                .unwrap();
        assert!(error.message().contains("HTTPS_PROXY") && !error.message().contains("hunter2"));
    }
}
