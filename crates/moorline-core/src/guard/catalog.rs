//! The verdict on each tool of a complete listing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::tool::Tool;
use super::{MAX_DEFINITION, Settings};
use crate::lock::{Held, Lock, Standing, Subject, short_digest};
use crate::message::{Canonical, fold_case};
use crate::origin::Identity;
use crate::poison::Finding;
use crate::policy::{Action, Verdict};

/// A tool and what the guard makes of it.
#[derive(Debug, Clone)]
pub struct ToolReport {
    /// Its name.
    pub name: String,
    /// Its definition, as it is pinned.
    pub definition: Canonical,
    /// It is hidden if this is `block`; otherwise this is the most that a call can get.
    pub verdict: Verdict,
    /// Whether `approve` can lift that verdict.
    pub held: bool,
    /// What the poisoning screen found.
    pub findings: Vec<Finding>,
}

pub struct Judged {
    pub tool: Arc<Tool>,
    pub verdict: Verdict,
    /// Whether the verdict comes from a check on the definition, and not from a tool rule.
    pub by_check: bool,
    /// Whether `approve` can lift it.
    held: bool,
    /// Whether it is let through on first use, and so must be recorded.
    first_use: bool,
}

/// A complete listing, judged against one state of the lock.
#[derive(Default)]
pub struct Catalog {
    pub judged: Vec<Judged>,
    pub holds_any: bool,
    by_name: HashMap<String, usize>,
}

/// The verdict of the pin and the screen on a value, unless both let it pass without a word.
pub fn check_pinned(
    standing: Standing,
    findings: &[Finding],
    on_poisoning: Action,
    locked: bool,
) -> Option<Verdict> {
    let flags: Vec<_> =
        findings.iter().map(|finding| format!("{}: {}", finding.rule, finding.reason)).collect();
    let flagged = format!("it looks poisoned ({})", flags.join(" "));
    let also = if flags.is_empty() || on_poisoning == Action::Allow {
        String::new()
    } else {
        format!(", and {flagged}")
    };
    match standing {
        Standing::Changed => Some(Verdict::new(
            Action::Block,
            "pin",
            format!("it has changed since it was pinned{also}"),
        )),
        Standing::Unpinned if locked => Some(Verdict::new(
            Action::Block,
            "locked",
            format!("it has no pin, and --locked is on{also}"),
        )),
        Standing::Approved => None,
        _ if also.is_empty() => None,
        _ => Some(Verdict::new(on_poisoning, "on_poisoning", flagged)),
    }
}

pub fn too_large() -> Verdict {
    let reason =
        format!("it is over the limit of {MAX_DEFINITION} bytes, and so cannot be screened");
    Verdict::new(Action::Block, "limit", reason)
}

fn name_digest(name: &str) -> String {
    short_digest(name, 24)
}

impl Catalog {
    pub fn judge(
        tools: &[Arc<Tool>],
        identity: &Identity,
        lock: &Lock,
        settings: &Settings,
    ) -> Self {
        let mut catalog = Self::default();
        let mut clashes = HashSet::new();
        let mut distinct: Vec<&Arc<Tool>> = Vec::new();
        for tool in tools {
            match catalog.by_name.get(&tool.name).and_then(|at| distinct.get(*at)) {
                Some(first) if first.definition == tool.definition => {}
                Some(_) => _ = clashes.insert(&tool.name),
                None => {
                    catalog.by_name.insert(tool.name.clone(), distinct.len());
                    distinct.push(tool);
                }
            }
        }

        let (entry, pins) = (identity.entry(), lock.pins(identity.key()));
        let first_listing = pins.and_then(|pins| pins.listed_unpinned.as_ref());
        let pinned: HashSet<_> =
            pins.iter().flat_map(|pins| pins.tools.keys()).map(|name| fold_case(name)).collect();
        // Rules ignore case, so `READ` must not come in under the rule that was written for `read`.
        let named =
            |name: &str| entry.rules.name_exactly(name) && !pinned.contains(&fold_case(name));
        let is_new = |name: &str| {
            first_listing.is_some_and(|names| !names.contains(&name_digest(name)) && !named(name))
        };

        let judge = |tool: &Arc<Tool>| {
            let by_rule = entry.rules.at_best(&tool.name, identity.default_action());
            let mut judged = Judged {
                tool: tool.clone(),
                verdict: by_rule,
                by_check: false,
                held: false,
                first_use: false,
            };
            if judged.verdict.action == Action::Block {
                return judged;
            }
            let block = |rule, reason: &str| Some(Verdict::new(Action::Block, rule, reason));
            let malformed = if clashes.contains(&tool.name) {
                block("duplicate", "the server lists two different tools with this name")
            } else if let Some(Err(why)) = settings.http.then(|| tool.headers()) {
                block("x-mcp-header", &format!("it has an invalid x-mcp-header: {why}"))
            } else {
                tool.flaw.clone()
            };
            if let Some(verdict) = malformed {
                return Judged { verdict, by_check: true, ..judged };
            }
            let standing =
                lock.standing(identity.key(), &Subject::Tool(tool.name.clone()), &tool.definition);
            let new = standing == Standing::Unpinned
                && entry.on_new_tool != Action::Allow
                && is_new(&tool.name);
            let new = new.then(|| {
                Verdict::new(
                    entry.on_new_tool,
                    "on_new_tool",
                    "it is new since the first listing, and no rule names it",
                )
            });
            let checks =
                [new, check_pinned(standing, tool.findings(), entry.on_poisoning, settings.locked)];
            if let Some(verdict) =
                checks.into_iter().flatten().max_by_key(|verdict| verdict.action == Action::Block)
            {
                judged = Judged {
                    held: verdict.action == Action::Block,
                    verdict,
                    by_check: true,
                    ..judged
                };
            }
            Judged { first_use: standing == Standing::Unpinned && !judged.held, ..judged }
        };
        catalog.judged = distinct.into_iter().map(judge).collect();
        catalog.holds_any = catalog.judged.iter().any(|judged| judged.held);
        catalog
    }

    pub fn get(&self, name: &str) -> Option<&Judged> {
        self.judged.get(*self.by_name.get(name)?)
    }

    /// Whether `lock`, against which this was judged, lacks something of it.
    pub fn adds_to(&self, lock: &Lock, key: &str) -> bool {
        self.judged.iter().any(|judged| judged.first_use)
            || lock.pins(key).is_none_or(|pins| pins.listed_unpinned.is_none())
    }

    /// Pins what is used for the first time.
    pub fn record(&self, lock: &mut Lock, key: &str) {
        for Judged { tool, .. } in self.judged.iter().filter(|judged| judged.first_use) {
            lock.record(key, &Subject::Tool(tool.name.clone()), &tool.definition);
        }
        let pins = lock.pins_mut(key);
        let unpinned = self.by_name.keys().filter(|name| !pins.tools.contains_key(*name));
        pins.listed_unpinned
            .get_or_insert_with(|| unpinned.map(|name| name_digest(name)).collect());
    }

    pub fn held(&self) -> Vec<Held> {
        let held = self.judged.iter().filter(|judged| judged.held).map(
            |Judged { tool, verdict, .. }| Held {
                subject: Subject::Tool(tool.name.clone()),
                value: tool.definition.clone(),
                rule: verdict.rule.clone(),
                reason: verdict.reason.clone(),
            },
        );
        held.collect()
    }
}

impl Judged {
    pub fn is_visible(&self) -> bool {
        self.verdict.action != Action::Block
    }

    pub fn is_held(&self) -> bool {
        self.held
    }

    pub fn report(&self) -> ToolReport {
        let Tool { name, definition, .. } = &*self.tool;
        let findings = self.tool.findings().to_vec();
        ToolReport {
            name: name.clone(),
            definition: definition.clone(),
            verdict: self.verdict.clone(),
            held: self.held,
            findings,
        }
    }
}
