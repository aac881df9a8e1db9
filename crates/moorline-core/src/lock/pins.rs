//! The pins of one server.

use std::collections::{BTreeMap, BTreeSet};

use super::compare::{comparable, is_harmless_change};
use super::subject::Subject;
use crate::digest::short_digest;
use crate::message::{Canonical, Object, edit, to_value};
use crate::poison;
use crate::secret::Secrets;
use crate::trim::Cut;

/// What one server was first seen, or later approved, to be.
///
/// Tools that got no pin are kept as digests, so that no text of theirs enters a file that people commit.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pins {
    /// A server that was seen to have no instructions has an empty list for them.
    pub(super) variants: BTreeMap<Subject, Vec<Variant>>,
    /// The names that a rule hid in the first listing. It is `None` until that listing.
    pub(super) hidden_by_rule: Option<BTreeSet<String>>,
    /// The definitions that a check refused at first sight.
    pub(super) refused: BTreeSet<String>,
    /// Which of `prompts` and `skills` have had their first listing.
    pub(super) listed: BTreeSet<String>,
}

/// One accepted form of a pinned thing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Variant {
    pub value: Canonical,
    /// Whether a person accepted it, which overrides the screen.
    pub approved: bool,
    /// Where the model found it suspicious when it was pinned.
    pub cuts: Vec<Cut>,
    pub source: Source,
}

/// Which format of the lock a variant was pinned in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Current,
    /// Format 1 pinned no `_meta`, and had no model.
    Format1,
    /// It came from format 1, and has since been given its `_meta` and its cuts.
    Format1Completed,
}

impl Variant {
    /// A variant that is pinned on first use.
    pub fn first_seen(value: Canonical, cuts: Vec<Cut>) -> Self {
        Self { value, approved: false, cuts, source: Source::Current }
    }
}

/// How a value compares with its pins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing<'a> {
    Unpinned,
    Pinned(&'a Variant),
    /// It differs from this variant only in icons, or by claims of safety.
    HarmlessChange(&'a Variant),
    Changed,
}

fn name_digest(name: &str) -> String {
    short_digest(name, 24)
}

fn definition_digest(value: &Canonical) -> String {
    short_digest(comparable(value).as_json(), 24)
}

/// A tool as format 1 would have pinned it: without its `_meta`, unless the rules flag that.
fn as_in_format_1(tool: &Canonical) -> Canonical {
    match Object::of(tool.as_json()).get("_meta") {
        Some(meta) if poison::screen(&to_value(meta)).is_empty() => {
            Canonical::new(&edit(tool.as_json(), &["_meta"], None))
        }
        _ => tool.clone(),
    }
}

impl Pins {
    /// Compares `value`, which has placeholders for `secrets`, with the variants of `subject`.
    pub(crate) fn standing(
        &self,
        subject: &Subject,
        value: &Canonical,
        secrets: &Secrets,
    ) -> Standing<'_> {
        let Some(variants) = self.variants.get(subject) else { return Standing::Unpinned };
        if let Some(variant) = variants.iter().rfind(|variant| variant.value == *value) {
            return Standing::Pinned(variant);
        }
        if variants.is_empty() && self.was_refused(value) {
            return Standing::Unpinned;
        }
        let is_tool = matches!(subject, Subject::Tool(_));
        let current = comparable(value);
        let mut standing = Standing::Changed;
        for variant in variants.iter().rev() {
            // A pin from format 1 may hold a secret where there is now a placeholder.
            let redacted =
                Canonical::with_strings(variant.value.as_json(), |text| secrets.redact(text));
            let pinned = comparable(&redacted);
            let current = match variant.source {
                Source::Format1 => as_in_format_1(&current),
                Source::Current | Source::Format1Completed => current.clone(),
            };
            if pinned == current {
                return Standing::Pinned(variant);
            }
            if is_tool && standing == Standing::Changed && is_harmless_change(&pinned, &current) {
                standing = Standing::HarmlessChange(variant);
            }
        }
        standing
    }

    /// The variant that was accepted last, to compare a refused one with.
    pub fn latest(&self, subject: &Subject) -> Option<&Canonical> {
        self.variants.get(subject)?.last().map(|variant| &variant.value)
    }

    pub(crate) fn has(&self, subject: &Subject) -> bool {
        self.variants.contains_key(subject)
    }

    /// All that has an accepted variant.
    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.variants.keys().filter(|subject| self.latest(subject).is_some())
    }

    /// The names of the tools that have a pin.
    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.variants.keys().filter_map(|subject| match subject {
            Subject::Tool(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Whether a first listing has been recorded, against which a later tool can be new.
    pub(crate) fn has_first_listing(&self) -> bool {
        self.hidden_by_rule.is_some()
    }

    /// The same for the list with this key, which is `prompts` or `skills`.
    pub(crate) fn has_listed(&self, key: &str) -> bool {
        self.listed.contains(key)
    }

    pub(crate) fn note_listed(&mut self, key: &str) {
        self.listed.insert(key.to_owned());
    }

    /// Whether `subject` may still be pinned without being new: nothing has been recorded yet that
    /// it was missing from.
    pub(crate) fn is_first_sight(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Tool(name) => !self.has_first_listing() || self.was_hidden_by_rule(name),
            _ => !self.has(subject),
        }
    }

    pub(crate) fn was_hidden_by_rule(&self, name: &str) -> bool {
        self.hidden_by_rule.as_ref().is_some_and(|names| names.contains(&name_digest(name)))
    }

    pub(crate) fn was_refused(&self, value: &Canonical) -> bool {
        !self.refused.is_empty() && self.refused.contains(&definition_digest(value))
    }

    pub(crate) fn add(&mut self, subject: &Subject, variant: Variant) {
        self.variants.entry(subject.clone()).or_default().push(variant);
    }

    /// Puts `new` in the place of the variant `old`.
    pub(crate) fn replace(&mut self, subject: &Subject, old: &Variant, new: Variant) {
        let mut variants = self.variants.get_mut(subject).into_iter().flatten();
        if let Some(variant) = variants.find(|variant| *variant == old) {
            *variant = new;
        }
    }

    /// Records that `subject` was seen to be absent, so that it is a change if it appears.
    pub(crate) fn note_absent(&mut self, subject: &Subject) {
        self.variants.entry(subject.clone()).or_default();
    }

    /// Records the first listing, by the names in it that a rule hid.
    pub(crate) fn note_first_listing<'a>(&mut self, hidden_by_rule: impl Iterator<Item = &'a str>) {
        self.hidden_by_rule = Some(hidden_by_rule.map(name_digest).collect());
    }

    /// Records that a check refused this definition at first sight. It is not new if the policy
    /// later lets it in, and any other definition of that subject is.
    pub(crate) fn note_refused(&mut self, subject: &Subject, value: &Canonical) {
        self.refused.insert(definition_digest(value));
        match (subject, &mut self.hidden_by_rule) {
            (Subject::Tool(name), Some(names)) => _ = names.remove(&name_digest(name)),
            (Subject::Tool(_), None) => {}
            _ => self.note_absent(subject),
        }
    }

    /// Accepts exactly `value`, beside the earlier variants.
    pub fn approve(&mut self, subject: &Subject, value: &Canonical) {
        let approved = comparable(value);
        let variants = self.variants.entry(subject.clone()).or_default();
        variants.retain(|variant| comparable(&variant.value) != approved);
        variants.push(Variant { approved: true, ..Variant::first_seen(value.clone(), Vec::new()) });
    }

    /// Accepts that `subject` has gone. If it comes back, in whatever form, that is a change.
    pub fn approve_absence(&mut self, subject: &Subject) {
        self.variants.insert(subject.clone(), Vec::new());
    }

    /// Drops every variant of `subject`.
    pub fn forget(&mut self, subject: &Subject) {
        self.variants.remove(subject);
    }

    /// Takes the variants of `subject` from `earlier`, without their approvals: someone may have
    /// removed the pin in order to withdraw one.
    pub(crate) fn restore(&mut self, subject: &Subject, earlier: &Self) {
        let variants = earlier.variants.get(subject).into_iter().flatten();
        let restored = variants.map(|variant| Variant { approved: false, ..variant.clone() });
        self.variants.insert(subject.clone(), restored.collect());
    }

    /// Takes the record of the first listing from `earlier`, and the pins that go with it. Without
    /// them, a tool of that listing would count as new.
    pub(crate) fn restore_first_listing(&mut self, earlier: &Self) {
        self.copy_first_listing(earlier);
        for subject in earlier.variants.keys() {
            if matches!(subject, Subject::Tool(_)) && !self.has(subject) {
                self.restore(subject, earlier);
            }
        }
    }

    fn copy_first_listing(&mut self, other: &Self) {
        self.hidden_by_rule.clone_from(&other.hidden_by_rule);
        self.refused.extend(other.refused.iter().cloned());
    }

    /// What `self` and then `older` know of the things that `current` lacks.
    pub(crate) fn missing_from(&self, current: &Self, older: &Self) -> Self {
        let mut missing = Self::default();
        for pins in [older, self] {
            let lost = pins.variants.iter().filter(|(subject, _)| !current.has(subject));
            missing.variants.extend(lost.map(|(subject, it)| (subject.clone(), it.clone())));
            missing.listed.extend(pins.listed.difference(&current.listed).cloned());
            if pins.has_first_listing() && !current.has_first_listing() {
                missing.copy_first_listing(pins);
            }
        }
        missing
    }
}
