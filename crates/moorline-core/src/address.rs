//! Address classes.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// How far inward an address is. The order is from the outside in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// Routed on the internet.
    Public,
    /// RFC 1918, ULA, CGNAT and 198.18.0.0/15.
    Private,
    /// This machine.
    Loopback,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "public",
            Self::Private => "private",
            Self::Loopback => "loopback",
        })
    }
}

/// An address's class, or the reason why no server should be there.
pub type Verdict = Result<Class, &'static str>;

/// The IANA special-purpose registries and the clouds' metadata services. The first match wins.
const RANGES: &[(&str, Verdict)] = &[
    ("169.254.169.254/32", Err("cloud metadata")),
    ("100.100.100.200/32", Err("cloud metadata")),
    ("168.63.129.16/32", Err("cloud metadata")),
    ("fd00:ec2::/64", Err("cloud metadata")),
    ("fd20:ce::254/128", Err("cloud metadata")),
    ("fd00:c1::a9fe:a9fe/128", Err("cloud metadata")),
    ("0.0.0.0/8", Err("unspecified")),
    ("10.0.0.0/8", Ok(Class::Private)),
    ("100.64.0.0/10", Ok(Class::Private)),
    ("127.0.0.0/8", Ok(Class::Loopback)),
    ("169.254.0.0/16", Err("link-local")),
    ("172.16.0.0/12", Ok(Class::Private)),
    ("192.0.0.0/24", Err("reserved")),
    ("192.0.2.0/24", Err("reserved")),
    ("192.88.99.0/24", Err("reserved")),
    ("192.168.0.0/16", Ok(Class::Private)),
    ("198.18.0.0/15", Ok(Class::Private)),
    ("198.51.100.0/24", Err("reserved")),
    ("203.0.113.0/24", Err("reserved")),
    ("224.0.0.0/4", Err("multicast")),
    ("240.0.0.0/4", Err("reserved")),
    ("0.0.0.0/0", Ok(Class::Public)),
    ("::/128", Err("unspecified")),
    ("::1/128", Ok(Class::Loopback)),
    ("2001::/23", Err("reserved")),
    ("2001:db8::/32", Err("reserved")),
    ("3fff::/20", Err("reserved")),
    ("2000::/3", Ok(Class::Public)),
    ("fc00::/7", Ok(Class::Private)),
    ("fe80::/10", Err("link-local")),
    ("ff00::/8", Err("multicast")),
];

static TABLE: LazyLock<Vec<(IpNet, Verdict)>> = LazyLock::new(|| {
    RANGES.iter().filter_map(|(range, verdict)| Some((range.parse().ok()?, *verdict))).collect()
});

/// The class of `address`.
pub fn classify(address: IpAddr) -> Verdict {
    let address = destination(address);
    TABLE
        .iter()
        .find(|(range, _)| range.contains(&address))
        .map_or(Err("reserved"), |(_, verdict)| *verdict)
}

/// The IPv4 address inside a mapped, NAT64 or 6to4 address; any other address as it is.
fn destination(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x64, 0xff9b, 1, _, _, _, high, low]
        | [0x2002, high, low, ..] => Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into(),
        _ => address,
    }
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
                .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
                .map(Self::Block)
                .map_err(|_| {
                    "write public, private, loopback, or a CIDR block such as 10.0.0.0/8".to_owned()
                }),
        }
    }
}

impl AddressRule {
    /// Whether the rule admits `address`. A forbidden address takes a block that lies within a
    /// forbidden range, so that `0.0.0.0/0` or `100.64.0.0/10` does not open a metadata service.
    pub fn admits(&self, address: IpAddr) -> bool {
        match self {
            Self::Class(class) => classify(address) == Ok(*class),
            Self::Block(block) => {
                let deliberate = || {
                    TABLE.iter().any(|(range, verdict)| verdict.is_err() && range.contains(block))
                };
                (block.contains(&address) || block.contains(&destination(address)))
                    && (classify(address).is_ok() || deliberate())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(expected: Verdict, addresses: &str) {
        for address in addresses.split_whitespace() {
            assert_eq!(classify(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn every_range_parses() {
        assert_eq!(TABLE.len(), RANGES.len());
    }

    #[test]
    fn each_range_holds_to_its_edges() {
        assert_all(
            Ok(Class::Private),
            "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 100.64.0.0
             100.127.255.255 198.18.0.0 198.19.255.255 fc00:: fdff::1",
        );
        assert_all(Ok(Class::Loopback), "127.0.0.0 127.255.255.255 ::1");
        assert_all(
            Err("cloud metadata"),
            "169.254.169.254 100.100.100.200 168.63.129.16 fd00:ec2::254",
        );
        assert_all(Err("link-local"), "169.254.0.0 169.254.255.255 fe80::1 febf::1");
        assert_all(Err("multicast"), "224.0.0.0 239.255.255.255 ff02::1");
        assert_all(Err("unspecified"), "0.0.0.0 0.255.255.255 ::");
        assert_all(
            Err("reserved"),
            "192.0.0.192 203.0.113.1 255.255.255.255 2001::1 2001:db8::1 fec0::1 ::7f00:1",
        );
    }

    #[test]
    fn just_outside_each_range_is_public() {
        assert_all(
            Ok(Class::Public),
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255
             169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0
             223.255.255.255 2001:200::1 2606:4700::1",
        );
    }

    #[test]
    fn ipv4_inside_ipv6_counts_as_itself() {
        assert_all(Ok(Class::Loopback), "::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::");
        assert_all(Ok(Class::Private), "::ffff:10.0.0.1 64:ff9b:1::a00:1 2002:c0a8:101::5");
        assert_all(Err("cloud metadata"), "::ffff:169.254.169.254 64:ff9b::a9fe:a9fe");
        assert_all(Ok(Class::Public), "::ffff:1.1.1.1 64:ff9b::101:101");
    }

    #[test]
    fn only_a_deliberate_block_admits_a_forbidden_address() {
        let admits = |rule: &str, address: &str| {
            rule.parse::<AddressRule>().unwrap().admits(address.parse().unwrap())
        };
        assert!(admits("10.0.0.0/8", "::ffff:10.1.2.3"));
        assert!(admits("169.254.7.0/24", "169.254.7.1"));
        assert!(!admits("0.0.0.0/0", "169.254.169.254"));
        assert!(!admits("100.64.0.0/10", "100.100.100.200"));
        assert!(!admits("private", "fd00:ec2::254"));
    }
}
