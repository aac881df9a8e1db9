//! The exchange with the lock. Nothing that is used for the first time reaches the client before it
//! is pinned, and if another process pins something else first, that pin is the one that counts.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::catalog::{Catalog, Judged, check_pinned, too_large};
use super::listing::Listing;
use super::requests::Purpose;
use super::tool::Tool;
use super::{Effect, Guard, MAX_DEFINITION};
use crate::Result;
use crate::lock::{Held, Lock, Standing, Subject};
use crate::message::{Canonical, Id, Object, reply};
use crate::poison::{self, Finding};
use crate::policy::{Action, Verdict};

/// A result that is checked against the lock.
pub enum Unsettled {
    Greeting(Greeting),
    Listing(Listing),
}

/// The result of `initialize` or `server/discover`.
pub struct Greeting {
    id: Id,
    line: Bytes,
    instructions: Instructions,
    /// Whether it is the result of `initialize`.
    handshake: bool,
}

enum Instructions {
    Absent,
    Screened(Canonical, Vec<Finding>),
    Oversized,
}

impl Greeting {
    pub fn new(id: Id, result: &Object<'_>, line: Bytes, handshake: bool) -> Self {
        let instructions = match result.get("instructions").map(RawValue::get) {
            None | Some("\"\"") => Instructions::Absent,
            Some(text) => match (text.len() <= MAX_DEFINITION).then(|| Canonical::parse(text)) {
                Some(Ok(text)) => {
                    let findings = poison::screen(&text.to_value());
                    Instructions::Screened(text, findings)
                }
                _ => Instructions::Oversized,
            },
        };
        Self { id, line, instructions, handshake }
    }
}

fn tools_of(listing: &Listing) -> Vec<Arc<Tool>> {
    listing
        .pages
        .iter()
        .flat_map(|(_, page)| page.iter().filter_map(|(_, tool)| tool.clone()))
        .collect()
}

impl Guard {
    /// Whether something is held back, so that a change to the lock must be reported before the next input.
    pub fn awaits_approval(&self) -> bool {
        self.listings.catalog.holds_any
    }

    /// Adds to `lock` what is being used for the first time.
    pub fn record(&self, lock: &mut Lock) {
        let key = self.identity.key();
        for unsettled in &self.unsettled {
            match unsettled {
                Unsettled::Listing(listing) => {
                    self.judge(&tools_of(listing), lock).record(lock, key)
                }
                Unsettled::Greeting(greeting) if !self.is_first_greeting(greeting, lock) => {}
                Unsettled::Greeting(Greeting {
                    instructions: Instructions::Screened(text, _),
                    ..
                }) => {
                    lock.record(key, &Subject::Instructions, text);
                }
                Unsettled::Greeting(_) => lock.pins_mut(key).instructions = Some(Vec::new()),
            }
        }
    }

    /// Reports the lock as it is now, after [`Effect::Record`] or a change by someone else.
    pub fn on_lock(&mut self, lock: Result<Lock>) {
        match lock {
            Ok(lock) => self.lock = lock,
            Err(error) => return self.close(error),
        }
        let catalog = self.judge(&self.listings.tools, &self.lock);
        let visible =
            |catalog: &Catalog| catalog.judged.iter().map(Judged::is_visible).collect::<Vec<_>>();
        // Whoever changed the lock may have removed a pin. Then the next call lists, and pins, again.
        if self.listings.started > 0
            && catalog.adds_to(&self.lock, self.identity.key())
            && !self.settings.locked
        {
            self.listings.changed = self.moment;
            self.listings.pages.clear();
        } else if self.listings.started > 0 {
            if self.listings.shown && visible(&catalog) != visible(&self.listings.catalog) {
                self.announce_change();
            }
            self.adopt(catalog);
        }
        for unsettled in std::mem::take(&mut self.unsettled) {
            self.finish(unsettled, None);
        }
    }

    fn judge(&self, tools: &[Arc<Tool>], lock: &Lock) -> Catalog {
        Catalog::judge(tools, &self.identity, lock, &self.settings)
    }

    fn check_instructions(&self, standing: Standing, findings: &[Finding]) -> Option<Verdict> {
        check_pinned(standing, findings, self.identity.entry().on_poisoning, self.settings.locked)
    }

    fn is_first_greeting(&self, greeting: &Greeting, lock: &Lock) -> bool {
        let unpinned =
            lock.pins(self.identity.key()).is_none_or(|pins| pins.instructions.is_none());
        unpinned
            && match &greeting.instructions {
                Instructions::Absent => true,
                Instructions::Screened(_, findings) => self
                    .check_instructions(Standing::Unpinned, findings)
                    .is_none_or(|verdict| verdict.action != Action::Block),
                Instructions::Oversized => false,
            }
    }

    /// Passes a result on now, or once what is new in it has been recorded.
    pub(super) fn settle(&mut self, unsettled: Unsettled) {
        let (first_use, catalog) = match &unsettled {
            Unsettled::Greeting(greeting) => (self.is_first_greeting(greeting, &self.lock), None),
            Unsettled::Listing(listing) if self.is_unchanged(listing) => (false, None),
            Unsettled::Listing(listing) => {
                let catalog = self.judge(&tools_of(listing), &self.lock);
                (catalog.adds_to(&self.lock, self.identity.key()), Some(catalog))
            }
        };
        if self.settings.locked || !first_use {
            return self.finish(unsettled, catalog);
        }
        // Once it is pinned, a tool is not new any more, so this is the time to warn of it.
        for judged in catalog.iter().flat_map(|catalog| &catalog.judged) {
            if judged.verdict.rule == "on_new_tool" && judged.is_visible() {
                self.audit("list", Some(&judged.tool.name), judged.verdict.clone());
            }
        }
        if self.unsettled.is_empty() {
            self.effects.push_back(Effect::Record);
        }
        self.unsettled.push(unsettled);
    }

    fn is_unchanged(&self, listing: &Listing) -> bool {
        let (new, old) = (&listing.pages, &self.listings.pages);
        new.len() == old.len() && new.iter().zip(old).all(|(new, old)| Arc::ptr_eq(&new.1, &old.1))
    }

    fn finish(&mut self, unsettled: Unsettled, catalog: Option<Catalog>) {
        match unsettled {
            Unsettled::Greeting(greeting) => self.pass_greeting(greeting),
            Unsettled::Listing(listing) => {
                if !self.is_unchanged(&listing) {
                    self.listings.tools = tools_of(&listing);
                    self.listings.pages = listing.pages.clone();
                    let catalog =
                        catalog.unwrap_or_else(|| self.judge(&self.listings.tools, &self.lock));
                    self.adopt(catalog);
                }
                self.listing_done(listing);
            }
        }
        self.resume();
    }

    /// Makes `catalog` the current one, and logs each verdict of a check that is news.
    fn adopt(&mut self, catalog: Catalog) {
        let old = std::mem::take(&mut self.listings.catalog);
        for Judged { tool, verdict, .. } in catalog.judged.iter().filter(|judged| judged.by_check) {
            if old
                .get(&tool.name)
                .is_none_or(|old| old.verdict != *verdict || old.tool.definition != tool.definition)
            {
                self.audit("list", Some(&tool.name), verdict.clone());
            }
        }
        let held = catalog.held();
        if self.listings.started == 0 || held != old.held() {
            self.hold("tools", held);
        }
        self.listings.catalog = catalog;
    }

    fn pass_greeting(&mut self, Greeting { id, mut line, instructions, handshake }: Greeting) {
        let (verdict, text) = match instructions {
            Instructions::Absent => (None, None),
            Instructions::Screened(text, findings) => {
                let standing =
                    self.lock.standing(self.identity.key(), &Subject::Instructions, &text);
                (self.check_instructions(standing, &findings), Some(text))
            }
            Instructions::Oversized => (Some(too_large()), None),
        };
        let mut held = Vec::new();
        if let Some(verdict) = verdict {
            if verdict.action == Action::Block {
                line = reply::with_result(&line, "instructions", None);
                let (rule, reason) = (verdict.rule.clone(), verdict.reason.clone());
                held.extend(text.map(|value| Held {
                    subject: Subject::Instructions,
                    value,
                    rule,
                    reason,
                }));
            }
            self.audit("instructions", None, verdict);
        }
        self.hold("instructions", held);
        self.answer(&id, line);
        self.greeting_over(handshake);
    }

    fn hold(&mut self, part: &str, held: Vec<Held>) {
        if !held.is_empty() {
            let advice = format!("to review what is held back, run {}.", self.review_command());
            self.effects.push_back(Effect::Notice(advice));
        }
        self.effects.push_back(Effect::Hold(format!("{part} {}", self.handshake.client), held));
    }

    /// Tells the client to list again, in the way of its era.
    fn announce_change(&mut self) {
        let subscriptions = self
            .open
            .iter()
            .filter(|(_, open)| matches!(open.purpose, Purpose::Listen(true)) && !open.cancelled);
        let tagged = subscriptions.map(|(id, _)| {
            format!(r#"{{"_meta":{{"io.modelcontextprotocol/subscriptionId":{id}}}}}"#)
        });
        let untagged = self.handshake.stateless.is_none().then(|| "{}".to_owned());
        let notifications = tagged
            .chain(untagged)
            .map(|params| reply::request(None, "notifications/tools/list_changed", &params));
        self.effects.extend(notifications.map(Effect::ToClient));
    }
}
