//! Who a session's server is, and whether what it says of itself agrees.

use std::sync::Arc;

use crate::policy::{Action, Entry, Mode, Policy};
use crate::text::quote;
use crate::{Error, Result};

/// The policy entry that governs a session.
#[derive(Debug, Clone)]
pub struct Identity {
    policy: Arc<Policy>,
    /// For a server that has no entry, an empty one, whose name is the key of its pins.
    entry: Arc<Entry>,
    /// Whether the origin or the caller chose the entry. If not, the reported name may.
    chosen: bool,
    /// `None` for a session that somebody else connected.
    origin: Option<String>,
    has_reported_name: bool,
    /// Who the server is in each managed policy.
    ceilings: Vec<Identity>,
}

/// The key of a server that has no entry. The digest of `fingerprint` identifies the server, and
/// stored pins are found by it. The label is only for people, and must hold nothing secret.
pub(super) fn unlisted_key(label: &str, fingerprint: &str) -> String {
    let digest = crate::lock::short_digest(fingerprint, 12);
    let label: String = label.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
    format!("unlisted-{label}-{digest}")
}

/// The refusal of a server by a managed policy, which the user cannot change.
pub(super) fn managed_refusal(policy: &Policy, cause: &Error) -> Error {
    Error::TransportSpoofing(format!(
        "the managed policy {} does not admit this server; ask whoever manages it. In that policy, {}",
        policy.path.display(),
        cause.message()
    ))
}

fn unlisted(key: String) -> Arc<Entry> {
    Arc::new(Entry { name: key, ..Entry::default() })
}

impl Identity {
    pub(super) fn new(
        policy: &Arc<Policy>,
        entry: Option<&Arc<Entry>>,
        origin: String,
        unlisted_key: String,
    ) -> Self {
        Self {
            policy: policy.clone(),
            entry: entry.cloned().unwrap_or_else(|| unlisted(unlisted_key)),
            chosen: entry.is_some(),
            origin: Some(origin),
            has_reported_name: false,
            ceilings: Vec::new(),
        }
    }

    /// The identity of a session that is connected already, so that its origin is unknown. By naming
    /// an entry, the caller vouches for it.
    pub fn connected(policy: &Arc<Policy>, vouched: Option<&str>) -> Result<Self> {
        let entry = vouched.map(|name| policy.entry(name)).transpose()?;
        let chosen = entry.is_some();
        let entry = entry.cloned().unwrap_or_else(|| unlisted(unlisted_key("", "")));
        Ok(Self {
            policy: policy.clone(),
            entry,
            chosen,
            origin: None,
            has_reported_name: false,
            ceilings: Vec::new(),
        })
    }

    /// The name under which the lock and the audit log know the server.
    pub fn key(&self) -> &str {
        &self.entry.name
    }

    /// The command or URL, without what may be secret.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// A warning for an origin that no entry binds.
    pub fn warning(&self) -> Option<String> {
        let origin = quote(self.origin.as_deref()?);
        self.entry.transport.is_none().then(|| {
            format!("{origin} is bound by no `transport` in the policy, so nothing proves who this server is.")
        })
    }

    pub(crate) fn entry(&self) -> &Arc<Entry> {
        &self.entry
    }

    /// The policy that has the entry.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    pub(super) fn is_chosen(&self) -> bool {
        self.chosen
    }

    pub(crate) fn ceilings(&self) -> &[Self] {
        &self.ceilings
    }

    pub(super) fn add_ceiling(&mut self, ceiling: Self) {
        self.ceilings.push(ceiling);
    }

    pub(crate) fn mode(&self) -> Mode {
        if self.is_listed() { self.entry.mode } else { self.policy.mode }
    }

    /// The same server under an edited policy, which replaces the one that has its path. It is an
    /// error if the session cannot go on under that.
    pub(crate) fn under(&self, edited: &Arc<Policy>) -> Result<Self> {
        let mut identity = self.clone();
        identity.ceilings =
            self.ceilings.iter().map(|it| it.under(edited)).collect::<Result<_>>()?;
        if edited.path != self.policy.path {
            return Ok(identity);
        }
        let ending = |what: &str| {
            let (key, path) = (quote(self.key()), edited.path.display());
            Err(Error::TransportSpoofing(format!(
                "the session has ended, because {path} {what} {key}. Start the server again."
            )))
        };
        identity.policy = edited.clone();
        match edited.entries.get(self.key()) {
            Some(entry) if entry.transport == self.entry.transport => {
                identity.entry = entry.clone()
            }
            Some(_) => return ending("now has another `transport` for"),
            None if self.is_listed() => return ending("no longer has the server"),
            None if self.policy.default_action.passes() && !edited.default_action.passes() => {
                return ending("no longer admits");
            }
            None => {}
        }
        Ok(identity)
    }

    /// Whether the policy has an entry for the server.
    pub(crate) fn is_listed(&self) -> bool {
        self.policy.entries.contains_key(&self.entry.name)
    }

    pub(crate) fn default_action(&self) -> Action {
        self.policy.default_action
    }

    /// Whether nothing may pass until the server has said who it is.
    pub(crate) fn requires_server_info(&self) -> bool {
        let may_be_refused = |it: &Self| it.requires_server_info() || it.lacks_an_entry();
        self.entry.server_name.is_some()
            || self.entry.version.is_some()
            || self.ceilings.iter().any(may_be_refused)
    }

    /// Whether the policy has no entry for the server, and lets such a server do nothing.
    fn lacks_an_entry(&self) -> bool {
        !self.is_listed() && !self.policy.default_action.passes()
    }

    /// Whether the server's name could change any decision.
    pub(crate) fn wants_server_info(&self) -> bool {
        let other_bound =
            |entry: &Arc<Entry>| entry.transport.is_some() && entry.name != self.entry.name;
        !self.chosen
            || self.requires_server_info()
            || self.policy.entries.values().any(other_bound)
            || self.ceilings.iter().any(Self::wants_server_info)
    }

    /// Checks the name and version that the server reports, and lets the name pick the entry if
    /// nothing else has.
    pub(crate) fn check_server_info(
        &mut self,
        name: Option<&str>,
        version: Option<&str>,
    ) -> Result<()> {
        for ceiling in &mut self.ceilings {
            let mut checked = ceiling.check_server_info(name, version);
            if checked.is_ok() && ceiling.lacks_an_entry() {
                checked =
                    Err(Error::TransportSpoofing("it has no entry for the server.".to_owned()));
            }
            checked.map_err(|error| managed_refusal(&ceiling.policy, &error))?;
        }
        if !self.chosen {
            let entry = self.pick(name)?;
            if self.has_reported_name && entry.name != self.entry.name {
                return Err(Error::TransportSpoofing(format!(
                    "the server was {} and now reports the name {}. Open a new session.",
                    quote(&self.entry.name),
                    quote(name.unwrap_or_default())
                )));
            }
            self.entry = entry;
        }
        self.has_reported_name |= name.is_some();
        let key = quote(&self.entry.name);
        let claimed = name.filter(|name| {
            *name != self.entry.name && self.entry.server_name.as_deref() != Some(name)
        });
        if let Some(other) =
            claimed.and_then(|name| self.policy.entries.get(name)).filter(|e| e.transport.is_some())
        {
            return Err(Error::TransportSpoofing(format!(
                "the server {key} reports the name {0}, which the policy binds to another transport. If that is \
                 its real name, add `server_name` with it to {key}.",
                quote(&other.name)
            )));
        }
        let mismatch = |what: &str, key_name: &str, wanted: String, found: Option<&str>| {
            let found = found.map_or("none".to_owned(), quote);
            Err(Error::ServerIdentity(format!(
                "the server {key} must report the {what} {}, and reports {found}. If this is the right server, \
                 change its `{key_name}` in {}.",
                quote(&wanted),
                self.policy.path.display()
            )))
        };
        match (&self.entry.server_name, &self.entry.version) {
            (Some(wanted), _) if name != Some(wanted) => {
                mismatch("name", "server_name", wanted.clone(), name)
            }
            (_, Some(range)) if !version.is_some_and(|version| range.allows(version)) => {
                mismatch("version", "version", range.to_string(), version)
            }
            _ => Ok(()),
        }
    }

    fn pick(&self, name: Option<&str>) -> Result<Arc<Entry>> {
        let entries = || self.policy.entries.values();
        let by_key = || entries().filter(|entry| Some(entry.name.as_str()) == name);
        let by_server_name =
            || entries().filter(|entry| name.is_some() && entry.server_name.as_deref() == name);
        let claimed = || by_key().chain(by_server_name());
        if let Some(bound) = claimed().find(|entry| entry.transport.is_some()) {
            let (name, key) = (quote(name.unwrap_or_default()), quote(&bound.name));
            return Err(Error::TransportSpoofing(match &self.origin {
                Some(origin) => format!(
                    "{} reports the name {name}, but the policy binds {key} to another transport. If this is the \
                     real server, correct that `transport`.",
                    quote(origin)
                ),
                None => format!(
                    "the server reports the name {name}, and the policy binds {key} to a transport, which cannot be \
                     checked on a session that is connected already. Open it with a secure session function, or \
                     vouch for it with the `server` option."
                ),
            }));
        }
        Ok(match (claimed().next(), &self.origin) {
            (Some(entry), _) => entry.clone(),
            (None, Some(_)) if !self.is_listed() => self.entry.clone(),
            (None, _) => unlisted(unlisted_key(name.unwrap_or_default(), name.unwrap_or_default())),
        })
    }
}
