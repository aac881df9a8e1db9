//! Where a confined server's connections may go.
//!
//! The server's network has no way out. The guard answers its lookups, and takes each connection
//! at the address that it gave for the name. It then dials the addresses that it pinned.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::address::{AddressRule, Class};
use crate::policy::binding::network::{HostGrant, HostPattern, is_host_name};
use crate::route::{Pinned, describe_addresses};
use crate::text::excerpt;

/// How many names one session may resolve. Only a wildcard admits so many.
const MAX_NAMES: usize = 4096;
/// How many different refusals are reported in one session.
const MAX_REPORTS: usize = 100;
/// The addresses that stand for names are counted from here, in a range that is never routed.
const FIRST_STAND_IN: Ipv4Addr = Ipv4Addr::new(198, 18, 1, 0);

/// What to do about a name that the server asks for.
#[derive(Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Give it this address.
    Answer(Ipv4Addr),
    /// Resolve the name, and give the result to [`Gate::resolved`].
    Resolve,
    /// Say that there is no such name, for this reason.
    Refuse(String),
}

/// The grants of one sandbox, and what its names have resolved to.
pub struct Gate {
    grants: Vec<HostGrant>,
    /// For each name, the address that the server is given, or why it gets none.
    names: HashMap<String, Result<Ipv4Addr, String>>,
    /// For each address that the server may dial, the host and what is dialled for it.
    routes: HashMap<SocketAddr, (String, Pinned)>,
    reported: HashSet<String>,
}

impl Gate {
    /// A gate that has resolved nothing.
    pub fn new(grants: &[HostGrant]) -> Self {
        let mut routes = HashMap::new();
        for grant in grants {
            let (host, addresses) = match &grant.host {
                HostPattern::Address(address) => (address.to_string(), vec![*address]),
                // Programs know this name without asking.
                HostPattern::Name(name) if name == "localhost" => {
                    (name.clone(), vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
                }
                HostPattern::Name(_) | HostPattern::Below(_) => continue,
            };
            if let (Some(first), Some(pinned)) = (addresses.first(), pin(grant, &addresses)) {
                routes.insert(SocketAddr::new(*first, grant.port), (host, pinned));
            }
        }
        Self { grants: grants.to_vec(), names: HashMap::new(), routes, reported: HashSet::new() }
    }

    /// Where to listen from the start. A wildcard's port is taken at every address.
    pub fn listeners(&self) -> Vec<SocketAddr> {
        let wildcards = self.grants.iter().filter(|it| matches!(it.host, HostPattern::Below(_)));
        let mut listeners: Vec<SocketAddr> =
            wildcards.map(|grant| (Ipv4Addr::UNSPECIFIED, grant.port).into()).collect();
        listeners.extend(self.routes.keys().filter(|address| !self.has_wildcard(address)));
        listeners.sort();
        listeners.dedup();
        listeners
    }

    /// The most listeners that resolving names can add.
    pub fn later_listeners(&self) -> usize {
        self.grants.iter().filter(|grant| matches!(grant.host, HostPattern::Name(_))).count()
    }

    fn has_wildcard(&self, address: &SocketAddr) -> bool {
        let is_wildcard = |grant: &HostGrant| matches!(grant.host, HostPattern::Below(_));
        address.is_ipv4()
            && self.grants.iter().any(|it| is_wildcard(it) && it.port == address.port())
    }

    /// Decides about `name`, which is in lower case. One that no grant covers is never resolved,
    /// since the lookup alone would carry its text to a stranger's name server.
    pub fn look_up(&self, name: &str) -> Lookup {
        let is_granted =
            is_host_name(name) && self.grants.iter().any(|grant| grant.host.covers_name(name));
        match self.names.get(name) {
            Some(Ok(address)) => Lookup::Answer(*address),
            Some(Err(reason)) => Lookup::Refuse(reason.clone()),
            None if !is_granted => {
                let name = excerpt(name, 253);
                Lookup::Refuse(format!(
                    "the sandbox refused a lookup of {name}. To allow it, {}, or the same with the port that it needs.",
                    advice(&format!("{name}:443"))
                ))
            }
            None if self.names.len() >= MAX_NAMES => Lookup::Refuse(format!(
                "the sandbox has resolved {MAX_NAMES} names, and refuses more. Start the server again."
            )),
            None => Lookup::Resolve,
        }
    }

    /// Classes and pins the answer for `name`, unless it has one. Returns the listeners to add.
    pub fn resolved(&mut self, name: &str, answer: &[IpAddr]) -> Vec<SocketAddr> {
        if self.look_up(name) != Lookup::Resolve {
            return Vec::new();
        }
        let grants: Vec<_> = self.grants.iter().filter(|it| it.host.covers_name(name)).collect();
        let pins: Vec<_> =
            grants.iter().filter_map(|it| Some((it.port, pin(it, answer)?))).collect();
        let Some((_, first)) = pins.first() else {
            let reason = refusal_of_answer(name, answer, grants.first().map_or(443, |it| it.port));
            self.names.insert(name.to_owned(), Err(reason));
            return Vec::new();
        };
        // Many servers refuse to fetch from an address that is not public, so they see the real one.
        let public = first.addresses().iter().find_map(|address| match address {
            IpAddr::V4(address) if first.class() == Class::Public => Some(*address),
            _ => None,
        });
        let count = u32::try_from(self.names.len()).unwrap_or_default();
        let given = public.unwrap_or(Ipv4Addr::from_bits(FIRST_STAND_IN.to_bits() + count));
        self.names.insert(name.to_owned(), Ok(given));

        let mut listeners = Vec::new();
        for (port, pinned) in pins {
            let address = SocketAddr::from((given, port));
            if let Entry::Vacant(route) = self.routes.entry(address) {
                route.insert((name.to_owned(), pinned));
                listeners.extend(Some(address).filter(|address| !self.has_wildcard(address)));
            }
        }
        listeners
    }

    /// The host that the server means by `dialled`, and its pinned addresses.
    pub fn route(&self, dialled: SocketAddr) -> Option<&(String, Pinned)> {
        self.routes.get(&SocketAddr::new(dialled.ip(), dialled.port()))
    }

    /// The report of a connection that has no route.
    pub fn refusal(&self, dialled: SocketAddr) -> String {
        let is_given = |given: &Result<Ipv4Addr, String>| {
            given.as_ref().is_ok_and(|given| dialled.ip() == *given)
        };
        let target = match self.names.iter().find(|(_, given)| is_given(given)) {
            Some((name, _)) => format!("{name}:{}", dialled.port()),
            None => SocketAddr::new(dialled.ip(), dialled.port()).to_string(),
        };
        match crate::address::classify(dialled.ip()) {
            Ok(_) => format!(
                "the sandbox refused a connection to {target}. To allow it, {}.",
                advice(&target)
            ),
            Err(kind) => format!(
                "the sandbox refused a connection to {target} ({kind}), which no list of hosts can allow."
            ),
        }
    }

    /// What to report for `reason`: nothing for a repeat, or once there have been too many.
    pub fn report(&mut self, reason: String) -> Option<String> {
        if self.reported.len() > MAX_REPORTS || !self.reported.insert(reason.clone()) {
            return None;
        }
        if self.reported.len() > MAX_REPORTS {
            return Some(format!(
                "the sandbox has reported {MAX_REPORTS} refusals. It goes on refusing, and reports no more."
            ));
        }
        Some(reason)
    }
}

fn pin(grant: &HostGrant, answer: &[IpAddr]) -> Option<Pinned> {
    let public = [AddressRule::Class(Class::Public)];
    Pinned::server("", answer, grant.public_only.then_some(&public), None).ok()
}

fn advice(target: &str) -> String {
    format!("add `network: [\"{target}\"]` to the server's `sandbox` in the policy")
}

fn refusal_of_answer(name: &str, answer: &[IpAddr], port: u16) -> String {
    let found = describe_addresses(answer);
    if Pinned::server(name, answer, None, None).is_err() {
        return format!("the sandbox refused {name}, which is at {found}, where no server may be.");
    }
    format!(
        "the sandbox refused {name}, which is at {found}: a name that a wildcard admits must be public. To allow it, {}.",
        advice(&format!("{name}:{port}"))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gate(grants: &str) -> Gate {
        Gate::new(&grants.split(' ').map(|it| it.parse().unwrap()).collect::<Vec<_>>())
    }

    fn resolve(gate: &mut Gate, name: &str, address: &str) -> Lookup {
        gate.resolved(name, &[address.parse().unwrap()]);
        gate.look_up(name)
    }

    fn dialled(gate: &Gate, address: &str) -> Option<String> {
        gate.route(address.parse().unwrap()).map(|(_, pinned)| pinned.addresses()[0].to_string())
    }

    fn refuses(lookup: Lookup, text: &str) -> bool {
        matches!(lookup, Lookup::Refuse(reason) if reason.contains(text))
    }

    #[test]
    fn only_a_listed_name_is_resolved() {
        let gate = gate("a.test:1 *.b.test:1");
        for name in ["a.test", "x.b.test", "y.x.b.test"] {
            assert_eq!(gate.look_up(name), Lookup::Resolve, "{name}");
        }
        for name in ["x.a.test", "b.test", "xb.test", "a.test.evil", "evil\0.b.test", ".b.test"] {
            assert!(refuses(gate.look_up(name), "network: ["), "{name}");
        }
    }

    #[test]
    fn a_wildcard_admits_only_public_addresses() {
        let mut gate = gate("*.b.test:443 in.b.test:80");
        assert_eq!(resolve(&mut gate, "x.b.test", "1.1.1.1"), Lookup::Answer([1, 1, 1, 1].into()));
        assert_eq!(dialled(&gate, "1.1.1.1:443").unwrap(), "1.1.1.1");
        assert_eq!(dialled(&gate, "1.1.1.1:80"), None);
        assert!(refuses(resolve(&mut gate, "y.b.test", "10.0.0.1"), "[\"y.b.test:443\"]"));

        let Lookup::Answer(given) = resolve(&mut gate, "in.b.test", "10.0.0.1") else { panic!() };
        assert_eq!(dialled(&gate, &format!("{given}:80")).unwrap(), "10.0.0.1");
        assert_eq!(dialled(&gate, &format!("{given}:443")), None);
        assert_eq!(dialled(&gate, "10.0.0.1:80"), None);
    }

    #[test]
    fn a_full_name_may_not_be_at_a_forbidden_address() {
        assert!(refuses(resolve(&mut gate("a.test:80"), "a.test", "169.254.169.254"), "metadata"));
    }

    #[test]
    fn the_first_answer_holds() {
        let mut gate = gate("a.test:80");
        let first = resolve(&mut gate, "a.test", "1.1.1.1");
        assert_eq!(resolve(&mut gate, "a.test", "127.0.0.1"), first);
        assert_eq!(dialled(&gate, "1.1.1.1:80").unwrap(), "1.1.1.1");
    }

    #[test]
    fn names_and_reports_are_bounded() {
        let mut gate = gate("*.b.test:1");
        let names = (0..2 * MAX_NAMES).map(|n| format!("{n}.b.test"));
        let answers = names.map(|name| resolve(&mut gate, &name, "1.1.1.1"));
        assert_eq!(answers.filter(|it| matches!(it, Lookup::Answer(_))).count(), MAX_NAMES);
        let reports = (0..1000).filter_map(|n| gate.report((n / 2).to_string()));
        assert_eq!(reports.count(), MAX_REPORTS + 1);
    }
}
