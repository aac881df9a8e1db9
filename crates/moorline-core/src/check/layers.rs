//! The policies that govern a session: the user's, and any managed ones. The strictest verdict wins.

use std::path::PathBuf;
use std::sync::Arc;

use moorline_eval::Condition;
use serde_json::json;
use url::Url;

use crate::origin::{Identity, Location, ServerPaths};
use crate::policy::{Action, Check, Entry, Limit, Mode, Policy, Rule, SecretAction, Verdict};
use crate::session::Quota;

/// One policy's say in a session.
pub(super) struct Layer {
    policy: Arc<Policy>,
    pub entry: Arc<Entry>,
    /// Whether its verdicts are only logged.
    pub is_monitoring: bool,
    is_managed: bool,
    pub paths: ServerPaths,
}

pub(crate) struct Layers {
    /// The user's is first.
    all: Vec<Layer>,
    /// The folders that every enforcing layer's `roots` cover, if any has the key.
    roots: Option<Vec<PathBuf>>,
    /// Whether any rule has a condition that reads `tool` or the disk. Most policies have none.
    has_special_conditions: bool,
}

/// What the rules of all layers say of one request.
#[derive(Clone)]
pub(super) struct Ruling {
    pub verdict: Verdict,
    pub limits: Vec<RuleLimit>,
}

/// The `limit` of a rule that has matched.
#[derive(Clone)]
pub(super) struct RuleLimit {
    pub quota: Quota,
    /// The verdict on a request that is over it.
    pub exceeded: Verdict,
}

impl Layer {
    fn new(identity: &Identity, is_managed: bool, location: &Location) -> Self {
        let policy = identity.policy().clone();
        Self {
            entry: identity.entry().clone(),
            is_monitoring: match identity.mode() {
                Mode::Enforce => false,
                Mode::Monitor => true,
            },
            is_managed,
            paths: location.paths(policy.folder()),
            policy,
        }
    }

    pub fn default_action(&self) -> Action {
        self.policy.default_action
    }

    /// `verdict` with this layer named in it, unless that is the user's.
    pub fn attribute(&self, mut verdict: Verdict) -> Verdict {
        if self.is_managed {
            let path = self.policy.path.display();
            verdict.reason = format!("by the managed policy {path}, {}", verdict.reason);
        }
        verdict
    }

    /// What a verdict of this layer comes to.
    pub fn apply(&self, verdict: Verdict) -> Verdict {
        let verdict = self.attribute(verdict);
        if self.is_monitoring { verdict.monitored() } else { verdict }
    }

    /// The count outlives an edit of the policy, as long as the rule matches the same requests.
    #[cold]
    fn limit(&self, list: &str, rule: &Rule, limit: Limit) -> RuleLimit {
        let condition = rule.condition.as_ref().map(|condition| condition.source());
        let key = format!("{:?} {list} {:?} {condition:?}", self.policy.path, rule.name);
        let why = rule.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let reason = format!("it is over the limit of {limit} on line {}{why}", rule.line);
        RuleLimit {
            quota: Quota { key, count: limit.count, period: limit.period },
            exceeded: self.apply(Verdict::block(Check::Limit, reason)),
        }
    }
}

/// The folders that are within one of `a` and within one of `b`.
fn common_folders(a: Vec<PathBuf>, b: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut common = Vec::new();
    for (folders, others) in [(&a, &b), (&b, &a)] {
        for folder in folders {
            if others.iter().any(|other| folder.starts_with(other)) && !common.contains(folder) {
                common.push(folder.clone());
            }
        }
    }
    common
}

impl Layers {
    pub fn new(identity: &Identity, location: &Location) -> Self {
        let ceilings = identity.ceilings().iter().map(|it| Layer::new(it, true, location));
        let all: Vec<_> =
            [Layer::new(identity, false, location)].into_iter().chain(ceilings).collect();
        let roots_of = |layer: &Layer| {
            let written = layer.entry.roots.as_ref().filter(|_| !layer.is_monitoring)?;
            Some(written.iter().map(|root| location.root(root, layer.policy.folder())).collect())
        };
        let rules = all.iter().flat_map(|layer| layer.entry.rules.iter());
        let has_special_conditions = rules
            .filter_map(|rule| rule.condition.as_ref())
            .any(|it| it.reads_tool() || it.reads_disk());
        Self {
            has_special_conditions,
            roots: all.iter().filter_map(roots_of).reduce(common_folders),
            all,
        }
    }

    pub(super) fn ceilings(&self) -> &[Layer] {
        self.all.get(1..).unwrap_or_default()
    }

    pub(super) fn any(&self, test: impl Fn(&Entry) -> bool) -> bool {
        self.all.iter().any(|layer| test(&layer.entry))
    }

    /// Whether a condition needs the definition of the tool with this name.
    pub(super) fn reads_tool(&self, name: &str) -> bool {
        self.has_special_conditions
            && self.any(|entry| entry.rules.conditions(name).any(Condition::reads_tool))
    }

    /// Whether a condition looks at the disk for a call to it.
    pub(super) fn reads_disk(&self, name: &str) -> bool {
        self.has_special_conditions
            && self.any(|entry| entry.rules.conditions(name).any(Condition::reads_disk))
    }

    /// Whether the user's own policy, and with it the lock, is only monitored.
    pub(super) fn is_user_monitoring(&self) -> bool {
        self.all.first().is_some_and(|layer| layer.is_monitoring)
    }

    /// Whether no layer enforces anything.
    pub(super) fn only_monitor(&self) -> bool {
        self.all.iter().all(|layer| layer.is_monitoring)
    }

    /// What the refusal of something that no layer can check comes to.
    pub(super) fn uncheckable(&self, verdict: Verdict) -> Verdict {
        if self.only_monitor() { verdict.monitored() } else { verdict }
    }

    pub(super) fn logs_arguments(&self) -> bool {
        self.all.iter().any(|layer| layer.policy.logs_arguments)
    }

    /// Whether the model is told that something is held back.
    pub(super) fn announces(&self) -> bool {
        !self.is_user_monitoring() && self.all.iter().any(|layer| layer.policy.announce)
    }

    pub(super) fn looks_for_secrets(&self) -> bool {
        self.any(|entry| entry.on_secret != SecretAction::Allow)
    }

    /// The strictest of the layers' verdicts, if any has one. Of equals, the user's counts.
    pub(super) fn strictest(&self, judge: impl Fn(&Layer) -> Option<Verdict>) -> Option<Verdict> {
        let verdicts = self.all.iter().rev().filter_map(|layer| Some(layer.apply(judge(layer)?)));
        verdicts.reduce(Verdict::or_stricter)
    }

    /// The same for the rules of the list with this key, which may have limits.
    pub(super) fn rule_on<'a>(
        &'a self,
        list: &str,
        decide: impl Fn(&'a Layer) -> Option<(Verdict, Option<&'a Rule>)>,
    ) -> Option<Ruling> {
        let (mut strictest, mut limits) = (None::<Verdict>, Vec::new());
        for layer in self.all.iter().rev() {
            let Some((verdict, rule)) = decide(layer) else { continue };
            if let Some(rule) = rule
                && let Some(limit) = rule.limit
            {
                limits.push(layer.limit(list, rule, limit));
            }
            let verdict = layer.apply(verdict);
            strictest = Some(match strictest {
                Some(earlier) => earlier.or_stricter(verdict),
                None => verdict,
            });
        }
        Some(Ruling { verdict: strictest?, limits })
    }

    /// The URIs of the roots, if the guard answers for the host.
    pub(super) fn root_uris(&self) -> Option<Vec<String>> {
        let uris = self.roots.as_ref()?.iter().filter_map(|root| Url::from_file_path(root).ok());
        Some(uris.map(String::from).collect())
    }

    /// The result of `roots/list`, if the guard answers for the host.
    pub fn roots_result(&self) -> Option<String> {
        let roots: Vec<_> = self.root_uris()?.into_iter().map(|uri| json!({"uri": uri})).collect();
        Some(json!({"roots": roots}).to_string())
    }

    pub(super) fn sets_roots(&self) -> bool {
        self.roots.is_some()
    }
}
