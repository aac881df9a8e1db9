//! From a DNS answer to the addresses that may be dialled.

use std::fmt;
use std::net::IpAddr;

use crate::address::{AddressRule, Class, classify};
use crate::{Error, Result};

/// The most addresses that are kept of one answer.
const MAX_ADDRESSES: usize = 16;

/// The addresses of one host that passed the checks. Dialling takes this, and only a check makes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pinned {
    addresses: Vec<IpAddr>,
    class: Class,
}

/// The class of an earlier answer for the same host.
#[derive(Debug, Clone, Copy)]
pub enum Earlier {
    /// In this session.
    Session(Class),
    /// In a past session, over plain http.
    Remembered(Class),
}

impl Pinned {
    /// Checks an answer for the server's own host.
    pub fn server(
        host: &str,
        answer: &[IpAddr],
        allow: Option<&[AddressRule]>,
        earlier: Option<Earlier>,
    ) -> Result<Self> {
        if let Some(rules) = allow {
            return Self::keep(answer, |address| admitted(rules, address))
                .ok_or_else(|| refusal(host, answer, "`allow_addresses` admits none of that"));
        }
        let outermost = answer.iter().filter_map(|address| classify(*address).ok()).min();
        let pinned = Self::keep(answer, |address| {
            classify(address).is_ok_and(|class| Some(class) == outermost)
        })
        .ok_or_else(|| {
            refusal(host, answer, "a server must have a public, private or loopback address")
        })?;
        let (class, when) = match earlier {
            Some(Earlier::Session(class)) => (class, "earlier in this session"),
            Some(Earlier::Remembered(class)) => (class, "in an earlier session"),
            None => return Ok(pinned),
        };
        if pinned.class > class {
            let why =
                format!("it was {class} {when}, and a move inward is how DNS rebinding works");
            return Err(refusal(host, &pinned.addresses, &why));
        }
        Ok(pinned)
    }

    /// Checks an answer for a host that the server named, such as its authorization server. It may
    /// lie no further inward than the server, whose class is `server`, unless the policy admits it.
    pub fn supplied(
        host: &str,
        answer: &[IpAddr],
        allow: Option<&[AddressRule]>,
        server: Class,
    ) -> Result<Self> {
        Self::keep(answer, |address| {
            classify(address).is_ok_and(|class| class <= server)
                || allow.is_some_and(|rules| admitted(rules, address))
        })
        .ok_or_else(|| {
            refusal(
                host,
                answer,
                &format!("the server that named it is {server} and may not point inward"),
            )
        })
    }

    /// The part of an answer that a managed policy's `allow_addresses` admits. `server` is the
    /// server's class if `host` is one that it named, as for [`Self::supplied`].
    pub fn below_ceiling(
        host: &str,
        answer: &[IpAddr],
        ceiling: &[AddressRule],
        server: Option<Class>,
    ) -> Result<Vec<IpAddr>> {
        let is_outward =
            |address| classify(address).is_ok_and(|class| server.is_some_and(|own| class <= own));
        let kept = Self::keep(answer, |address| admitted(ceiling, address) || is_outward(address));
        kept.map(|pinned| pinned.addresses).ok_or_else(|| {
            Error::TransportSpoofing(format!(
                "{host} is at {}, but the managed policy's `allow_addresses` admits none of that. Nothing was sent \
                 there. Ask whoever manages this machine.",
                describe(answer)
            ))
        })
    }

    /// The addresses that pass `test`, with the two families taking turns (RFC 8305, section 4).
    fn keep(answer: &[IpAddr], test: impl Fn(IpAddr) -> bool) -> Option<Self> {
        let mut ranked: Vec<(usize, IpAddr)> = Vec::new();
        for address in answer.iter().map(IpAddr::to_canonical).filter(|address| test(*address)) {
            if ranked.iter().all(|(_, kept)| *kept != address) {
                let rank =
                    ranked.iter().filter(|(_, kept)| kept.is_ipv4() == address.is_ipv4()).count();
                ranked.push((rank, address));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let addresses: Vec<IpAddr> =
            ranked.into_iter().map(|(_, address)| address).take(MAX_ADDRESSES).collect();
        // A forbidden address that the policy admits is on the local network at best.
        let class =
            addresses.iter().map(|address| classify(*address).unwrap_or(Class::Private)).min()?;
        Some(Self { addresses, class })
    }

    /// The addresses, in the order to try them.
    pub fn addresses(&self) -> &[IpAddr] {
        &self.addresses
    }

    /// The outermost class among them.
    pub fn class(&self) -> Class {
        self.class
    }

    /// Moves `address` to the front, if it is one of the set.
    pub fn prefer(&mut self, address: IpAddr) {
        self.addresses.sort_by_key(|pinned| *pinned != address);
    }

    /// The rest of the set, if there is any.
    pub fn without(&self, address: IpAddr) -> Option<Self> {
        Self::keep(&self.addresses, |pinned| pinned != address)
    }

    /// Whether `other` has an address that this set lacks.
    pub fn lacks_any_of(&self, other: &Self) -> bool {
        other.addresses.iter().any(|address| !self.addresses.contains(address))
    }
}

impl fmt::Display for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(&self.addresses))
    }
}

fn admitted(rules: &[AddressRule], address: IpAddr) -> bool {
    rules.iter().any(|rule| rule.admits(address))
}

pub(crate) fn describe(addresses: &[IpAddr]) -> String {
    let one = |address: &IpAddr| match classify(*address) {
        Ok(class) => format!("{address} ({class})"),
        Err(reason) => format!("{address} ({reason})"),
    };
    addresses.iter().take(MAX_ADDRESSES).map(one).collect::<Vec<_>>().join(", ")
}

fn refusal(host: &str, found: &[IpAddr], why: &str) -> Error {
    let advice = match found.iter().filter_map(|address| classify(*address).ok()).min() {
        Some(class) => format!(
            "If that is where it belongs, add `allow_addresses: [{class}]` to the entry's transport, or `{class}` to its list."
        ),
        None if found.iter().any(IpAddr::is_unspecified) => {
            "For a server on this machine, write 127.0.0.1.".to_owned()
        }
        None => "Check the URL and this machine's DNS settings.".to_owned(),
    };
    Error::TransportSpoofing(format!(
        "{host} is at {}, but {why}. Nothing was sent there. {advice}",
        describe(found)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list<T: std::str::FromStr<Err: fmt::Debug>>(text: &str) -> Vec<T> {
        text.split_whitespace().map(|item| item.parse().unwrap()).collect()
    }

    fn server(answer: &str, allow: Option<&str>, earlier: Option<Earlier>) -> Result<Vec<IpAddr>> {
        Pinned::server("h", &list(answer), allow.map(list).as_deref(), earlier)
            .map(|pinned| pinned.addresses)
    }

    #[test]
    fn a_mixed_answer_keeps_its_outermost_class() {
        assert_eq!(
            server("127.0.0.1 10.0.0.1 1.1.1.1 169.254.169.254", None, None),
            Ok(list("1.1.1.1"))
        );
        assert_eq!(server("127.0.0.1 10.0.0.1", None, None), Ok(list("10.0.0.1")));
        assert_eq!(server("::1 fe80::1 127.0.0.1", None, None), Ok(list("::1 127.0.0.1")));
    }

    #[test]
    fn forbidden_addresses_alone_are_refused() {
        let error = server("169.254.169.254", None, None).unwrap_err();
        assert!(error.is_refusal() && error.message().contains("cloud metadata"), "{error}");
        assert!(server("0.0.0.0", None, None).unwrap_err().message().contains("write 127.0.0.1"));
    }

    #[test]
    fn allow_addresses_decides_alone() {
        let earlier = Some(Earlier::Remembered(Class::Public));
        assert_eq!(
            server("1.1.1.1 10.0.0.1 10.1.0.1", Some("10.0.0.0/16"), earlier),
            Ok(list("10.0.0.1"))
        );
        let error = server("198.18.0.7", Some("public"), None).unwrap_err();
        assert!(error.message().contains("`allow_addresses: [private]`"), "{error}");
    }

    #[test]
    fn an_answer_may_move_outward_but_not_inward() {
        let was = |class| Some(Earlier::Session(class));
        assert!(server("1.1.1.1", None, was(Class::Private)).is_ok());
        assert!(server("10.0.0.2", None, was(Class::Private)).is_ok());
        assert!(server("127.0.0.1", None, was(Class::Private)).unwrap_err().is_refusal());
        assert!(server("::ffff:10.0.0.1", None, was(Class::Public)).unwrap_err().is_refusal());
    }

    #[test]
    fn a_server_cannot_point_inward_unless_the_policy_admits_it() {
        let check = |answer, allow: Option<&str>, class| {
            Pinned::supplied("h", &list(answer), allow.map(list).as_deref(), class)
                .map(|pinned| pinned.addresses)
        };
        assert_eq!(check("10.0.0.1 1.1.1.1", None, Class::Public), Ok(list("1.1.1.1")));
        assert!(check("10.0.0.1", None, Class::Public).unwrap_err().is_refusal());
        assert!(check("127.0.0.1", Some("private"), Class::Private).unwrap_err().is_refusal());
        assert!(check("169.254.169.254", None, Class::Loopback).unwrap_err().is_refusal());
        assert!(check("10.0.0.1", Some("public 10.0.0.0/8"), Class::Public).is_ok());
        assert!(check("1.1.1.1", Some("10.0.0.0/8"), Class::Private).is_ok());
    }

    #[test]
    fn a_ceiling_narrows_an_answer() {
        let below = |answer, ceiling, server| {
            Pinned::below_ceiling("h", &list(answer), &list(ceiling), server)
        };
        assert_eq!(below("1.1.1.1 10.0.0.1", "private", None), Ok(list("10.0.0.1")));
        assert!(below("1.1.1.1", "private", None).unwrap_err().is_refusal());
        assert!(below("1.1.1.1", "private", Some(Class::Private)).is_ok());
        assert!(below("127.0.0.1", "private", Some(Class::Private)).is_err());
    }

    #[test]
    fn families_take_turns_and_repeats_go() {
        let kept = server("2606::1 2606::2 1.1.1.1 ::ffff:1.1.1.1 1.1.1.2", None, None);
        assert_eq!(kept, Ok(list("2606::1 1.1.1.1 2606::2 1.1.1.2")));
    }
}
