//! Deciding what `init` does with each server: above all, which entry of the policy it becomes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use moorline_core::origin::{Approved, loads_code};
use moorline_core::policy::{Binding, Entry, Policy, Template};
use moorline_core::secret;
use moorline_core::text::{is_invisible, quote};

use super::launch::{Launch, MASK};
use super::places::real;
use super::settings::Server;
use super::syntax::Object;
use super::transport::Transport;
use super::wrap::{Handover, Wrapped, wrap};

/// How one server is to be put behind the guard.
pub struct Plan {
    pub server: Server,
    /// Its key in the policy.
    pub name: String,
    /// Its new entry in the host's file.
    pub entry: Object,
    pub launch: Launch,
    pub transport: Transport,
}

/// Gives out the keys of one policy.
pub struct Planner<'a> {
    policy: &'a Arc<Policy>,
    guard: &'a Path,
    /// What each key starts for the hosts that use it. The same command with another token is another
    /// account, which may have other tools and deserve other rules.
    taken: BTreeMap<String, Launch>,
    /// The transports of the entries that are about to be added.
    planned: BTreeMap<String, Transport>,
    host_names: Vec<String>,
}

impl<'a> Planner<'a> {
    /// `known` is every server of every host file that may use `policy`.
    pub fn new(policy: &'a Arc<Policy>, guard: &'a Path, known: &[Server]) -> Self {
        let user = |server: &Server| {
            let wrapped =
                Wrapped::of(server).filter(|wrapped| wrapped.uses(server, &policy.path))?;
            Some((wrapped.name.clone()?, Launch::of(server, &wrapped).ok()?))
        };
        let host_names = known.iter().map(|server| key(&server.name)).collect();
        Self {
            policy,
            guard,
            taken: known.iter().filter_map(user).collect(),
            planned: BTreeMap::new(),
            host_names,
        }
    }

    /// An entry that binds the server already is used, rules and all. Otherwise it gets the first free key.
    pub fn plan(&mut self, server: &Server) -> Result<Plan, String> {
        if let Some(mistake) = server.mistake() {
            return Err(mistake);
        }
        let own = key(&server.name);
        let with_host =
            format!("{own}-{}", server.place.host.name().to_lowercase().replace(' ', "-"));
        let others = self
            .policy
            .entries
            .values()
            .filter(|entry| is_exact(entry) && !self.host_names.contains(&entry.name));
        let existing = std::iter::once(&own).chain(others.map(|entry| &entry.name));
        let existing: Vec<_> =
            existing.filter(|name| self.policy.entries.contains_key(*name)).cloned().collect();
        let numbered = (2..).map(|number| format!("{own}-{number}"));
        for name in existing.into_iter().chain([own.clone(), with_host]).chain(numbered) {
            let mut plan = self.draft(server, name)?;
            if !self.is_open_to(&plan) {
                continue;
            }
            match self.policy.entries.get(&plan.name) {
                Some(entry) if entry.transport.is_none() => plan.transport.warnings.push(format!(
                    "the policy's {} has no `transport`, so an edit of this entry would not be refused. Add one.",
                    quote(&plan.name)
                )),
                Some(_) => {}
                None => _ = self.planned.insert(plan.name.clone(), plan.transport.clone()),
            }
            self.taken.insert(plan.name.clone(), plan.launch.clone());
            return Ok(plan);
        }
        Err("the policy has no free key for it".into())
    }

    fn draft(&self, server: &Server, name: String) -> Result<Plan, String> {
        let entry = wrap(server, self.guard, &self.policy.path, &name);
        let rewritten = Server { entry: entry.clone().into(), ..server.clone() };
        let launch = Launch::of(&rewritten, &Wrapped::arguments(&rewritten).unwrap_or_default())?;
        let transport =
            Transport::of(server, &name, &launch).map_err(|reason| launch.explain(&reason))?;
        Ok(Plan { server: server.clone(), name, entry, launch, transport })
    }

    fn is_open_to(&self, plan: &Plan) -> bool {
        let same_account =
            self.taken.get(&plan.name).is_none_or(|other| other.is_same_account(&plan.launch));
        same_account
            && match (self.policy.entries.get(&plan.name), self.planned.get(&plan.name)) {
                (Some(entry), _) => self.serves(entry, plan),
                (None, Some(other)) => other.choices.first() == plan.transport.choices.first(),
                (None, None) => true,
            }
    }

    /// Whether `entry` would start the server just as its host does.
    fn serves(&self, entry: &Entry, plan: &Plan) -> bool {
        match plan.launch.admit(self.policy, Some(&plan.name)) {
            Ok((_, Approved::Command(command))) => {
                let mut folders = plan.transport.cwd.iter().chain([&plan.launch.folder]);
                let mut loading = plan.launch.env.iter().filter(|(name, _)| loads_code(name));
                folders.any(|folder| real(folder) == real(command.cwd()))
                    && loading.all(|(name, value)| {
                        command
                            .env()
                            .get(std::ffi::OsStr::new(name))
                            .is_some_and(|passed| *passed == *value.text)
                    })
            }
            Ok((_, Approved::Url(url))) => {
                let headers = Handover::of(&plan.server, &entry.name).headers;
                headers.iter().all(|(name, value)| {
                    url.binding().headers.get(name) == Template::parse(value).ok().as_ref()
                })
            }
            Err(_) => false,
        }
    }
}

impl Plan {
    /// The command or URL as the host's file has it, without its secrets.
    pub fn origin(&self) -> String {
        if let Some((_, url)) = self.server.url() {
            let (address, query) =
                url.split_once('?').map_or((url, ""), |(address, _)| (address, "?***"));
            let parts = self.launch.secret_parts(&[address]).concat();
            return secret::mask(address, parts, MASK) + query;
        }
        let words: Vec<_> =
            self.server.command_line().iter().filter_map(super::entry::text).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let mut shown = Vec::new();
        for (word, parts) in words.iter().zip(self.launch.secret_parts(&words)) {
            let word = secret::mask(word, parts, MASK);
            shown.push(if word.is_empty() || word.contains(' ') {
                format!("'{word}'")
            } else {
                word
            });
        }
        shown.join(" ")
    }
}

/// The host's name for a server, unless `run` would take it for an option or the host would expand it.
fn key(name: &str) -> String {
    let key = name.replace(|c| is_invisible(c) || "$~".contains(c), "-");
    Some(key.trim_matches(['-', ' '])).filter(|key| !key.is_empty()).unwrap_or("server").to_owned()
}

/// Whether `entry` spells out one server, and is no catch-all.
fn is_exact(entry: &Entry) -> bool {
    match &entry.transport {
        Some(Binding::Stdio(stdio)) => stdio.command.is_some() && stdio.args.is_some(),
        Some(Binding::Remote(remote)) => remote.url.is_some(),
        None => false,
    }
}
