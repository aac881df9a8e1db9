//! Address classes.

use std::str::FromStr;

use ipnet::IpNet;

/// How far inward an address is. The order is from the outside in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// Routed on the internet.
    Public,
    /// RFC 1918, ULA, CGNAT and 198.18.0.0/15.
    Private,
    /// This machine.
    Loopback,
}

/// One item of `allow_addresses`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AddressRule {
    /// Every address of a class.
    Class(Class),
    /// Every address of a CIDR block.
    Block(IpNet),
}

impl FromStr for AddressRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "public" => Ok(Self::Class(Class::Public)),
            "private" => Ok(Self::Class(Class::Private)),
            "loopback" => Ok(Self::Class(Class::Loopback)),
            _ => text
                .parse()
                .or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from))
                .map(Self::Block)
                .map_err(|_| "write public, private, loopback, or a CIDR block such as 10.0.0.0/8".to_owned()),
        }
    }
}
