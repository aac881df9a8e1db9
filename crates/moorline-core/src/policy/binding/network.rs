//! The `network` key of a sandbox.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use url::Host;

use crate::address::classify;

/// What a confined server may connect to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Network {
    /// Whatever this machine can reach.
    Any,
    /// These hosts and ports, over TCP.
    Only(Vec<HostGrant>),
}

impl Default for Network {
    fn default() -> Self {
        Self::Only(Vec::new())
    }
}

impl Network {
    /// What both admit.
    pub(super) fn intersect(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Any, narrower) | (narrower, Self::Any) => narrower.clone(),
            (Self::Only(ours), Self::Only(theirs)) => {
                let mut common = Vec::new();
                for our in ours {
                    common.extend(theirs.iter().filter_map(|their| our.intersect(their)));
                }
                Self::Only(common)
            }
        }
    }
}

/// One `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostGrant {
    /// The hosts that it covers.
    pub host: HostPattern,
    /// The TCP port.
    pub port: u16,
    /// Whether the host must have a public address. That holds for whatever a wildcard admitted.
    pub public_only: bool,
}

/// The host of a [`HostGrant`]. Names are in lower-case ASCII, with no dot at the end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HostPattern {
    /// This name.
    Name(String),
    /// Every name below this one, but not the name itself.
    Below(String),
    /// This address.
    Address(IpAddr),
}

impl HostPattern {
    /// Whether it covers `name`, which is in lower case.
    pub fn covers_name(&self, name: &str) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Below(parent) => {
                name.strip_suffix(parent.as_str()).is_some_and(|labels| labels.ends_with('.'))
            }
            Self::Address(_) => false,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Below(_), Self::Name(name) | Self::Below(name)) => self.covers_name(name),
            _ => false,
        }
    }
}

impl HostGrant {
    fn intersect(&self, other: &Self) -> Option<Self> {
        if self.port != other.port {
            return None;
        }
        let host = if other.host.covers(&self.host) {
            &self.host
        } else if self.host.covers(&other.host) {
            &other.host
        } else {
            return None;
        };
        let public_only = self.public_only || other.public_only;
        Some(Self { host: host.clone(), port: self.port, public_only })
    }
}

impl FromStr for HostGrant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "write HOST:PORT, as in api.example.com:443 or \"*.example.com:443\"";
        let (host, port) = text.rsplit_once(':').filter(|_| !text.contains('/')).ok_or(FORM)?;
        let port =
            port.parse().ok().filter(|port| *port != 0).ok_or("write a port from 1 to 65535")?;
        let (is_wildcard, host) = match host.strip_prefix("*.") {
            Some(parent) => (true, parent),
            None => (false, host),
        };
        if host.contains('*') {
            return Err(
                "a wildcard is `*.` before a name; for every host, write `network: any`".to_owned()
            );
        }
        let host = match Host::parse(host.strip_suffix('.').unwrap_or(host)).map_err(|_| FORM)? {
            Host::Domain(name) if !is_host_name(&name) => return Err(FORM.to_owned()),
            Host::Domain(name) if is_wildcard => HostPattern::Below(name),
            Host::Domain(name) => HostPattern::Name(name),
            _ if is_wildcard => return Err(FORM.to_owned()),
            Host::Ipv4(address) => HostPattern::Address(address.into()),
            Host::Ipv6(address) => HostPattern::Address(address.to_canonical()),
        };
        if let HostPattern::Address(address) = host {
            classify(address).map_err(|kind| {
                format!("write a public, private or loopback address; this one is {kind}")
            })?;
        }
        Ok(Self { host, port, public_only: is_wildcard })
    }
}

/// Whether `name` is made of labels of letters, digits, `-` and `_`.
pub(super) fn is_host_name(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    name.split('.').all(is_label)
}

impl fmt::Display for HostGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.port;
        match &self.host {
            HostPattern::Name(name) => write!(f, "{name}:{port}"),
            HostPattern::Below(name) => write!(f, "*.{name}:{port}"),
            HostPattern::Address(address) => std::net::SocketAddr::new(*address, port).fmt(f),
        }
    }
}
