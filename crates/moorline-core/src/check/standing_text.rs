//! The screens on standing text other than tools: what a server says of itself, its listings of
//! prompts and the like, and the tools of a sampling request.

use std::borrow::Cow;

use super::context::Basis;
use super::decision::{Decision, Event, Report};
use super::definition::{Candidate, Judge, Judgement, Treatment, too_large};
use super::review::without_marks;
use crate::lock::{Held, Subject};
use crate::message::{Canonical, Object, elements, object_text};
use crate::policy::{Action, Verdict};
use crate::session::{ItemKind, SERVER_INFO};
use crate::text::excerpt;
use crate::tool::{Definition, is_too_large};

/// How many levels of an object are searched for the member that is flagged, so that the rest can stay.
const FIELD_DEPTH: usize = 3;

/// How the items of a list are named.
#[derive(Clone, Copy)]
pub(super) struct ItemList {
    /// The member that holds the list.
    pub key: &'static str,
    /// The member by which a client refers to an item.
    pub name_key: &'static str,
    subject: fn(String) -> Subject,
}

impl ItemList {
    pub const SAMPLING_TOOLS: Self =
        Self { key: "tools", name_key: "name", subject: Subject::SamplingTool };

    pub fn of(kind: ItemKind) -> Self {
        let (key, name_key, subject): (_, _, fn(String) -> Subject) = match kind {
            ItemKind::Prompt => ("prompts", "name", Subject::Prompt),
            ItemKind::Resource => ("resources", "uri", Subject::Resource),
            ItemKind::Template => ("resourceTemplates", "uriTemplate", Subject::Template),
            ItemKind::Skill => ("skills", "uri", Subject::Skill),
        };
        Self { key, name_key, subject }
    }

    pub fn subject_of(self, item: &str, basis: &Basis) -> Subject {
        let name = Object::of(item).text(self.name_key).unwrap_or_default();
        (self.subject)(excerpt(&basis.secrets.redact(&name), 1024))
    }
}

/// Whether an item has a pin.
#[derive(Clone, Copy)]
pub(super) enum Pinning<'a> {
    None,
    /// The function tells what happens to this definition if the item has no pin yet.
    Pinned(&'a dyn Fn(&Canonical) -> Action),
    /// It has none, and only `mode: monitor` shows it.
    HiddenByRule,
}

/// Each method returns the text that the client gets in place of `json`, or `None` if that is `json`.
pub(super) struct Screen<'a, 'b> {
    pub judge: &'a mut Judge<'b>,
    pub report: &'a mut Report,
}

impl Screen<'_, '_> {
    /// Screens an array. An item that is to be hidden is left out of it.
    pub fn items(&mut self, list: ItemList, json: &str) -> Option<String> {
        filter_array(json, |item| {
            let subject = list.subject_of(item, self.judge.basis);
            self.item(subject, item, Some(list.name_key), Pinning::None).0
        })
    }

    /// Screens the `params` of a sampling request.
    fn sampling(&mut self, json: &str) -> Option<String> {
        let list = ItemList::SAMPLING_TOOLS;
        Object::of(json).rewrite(list.key, |tools| self.items(list, tools))
    }

    /// Screens the requests that a server of the stateless era puts into a result.
    pub fn input_requests(&mut self, json: &str) -> Option<String> {
        Object::of(json).rewrite_all(|_, request| {
            let edited = Object::of(request).rewrite("params", |params| {
                let unmarked = Object::of(params).rewrite("_meta", without_marks);
                self.sampling(unmarked.as_deref().unwrap_or(params)).or(unmarked)
            });
            Some(edited.map_or(request.into(), Cow::Owned))
        })
    }

    /// Screens the members of an object that `is_wanted` accepts. One that is to be hidden is removed.
    pub fn fields(
        &mut self,
        path: &str,
        json: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Option<String> {
        if !json.starts_with('{') {
            let shown = self.item(Subject::Field(path.to_owned()), json, None, Pinning::None).0;
            return (shown.as_deref() != Some(json))
                .then(|| shown.unwrap_or("{}".into()).into_owned());
        }
        self.members(path, json, is_wanted, FIELD_DEPTH)
    }

    fn members(
        &mut self,
        path: &str,
        json: &str,
        is_wanted: &dyn Fn(&str) -> bool,
        depth: usize,
    ) -> Option<String> {
        let object = Object::of(json);
        if self.is_clean(&object.filtered(is_wanted)) {
            return None;
        }
        object.rewrite_all(|key, value| {
            if !is_wanted(key) {
                return Some(value.into());
            }
            let member_path = match key {
                SERVER_INFO => "serverInfo".to_owned(),
                _ => format!("{path}.{}", excerpt(&self.judge.basis.secrets.redact(key), 100)),
            };
            if depth > 1
                && value.starts_with('{')
                && self.is_clean(&object_text([(key, "0")].into_iter()))
            {
                let edited = self.members(&member_path, value, &|_| true, depth - 1);
                return Some(edited.map_or(value.into(), Cow::Owned));
            }
            let member = object_text([(key, value)].into_iter());
            match self.item(Subject::Field(member_path), &member, None, Pinning::None).0 {
                Some(Cow::Borrowed(_)) => Some(value.into()),
                Some(Cow::Owned(trimmed)) => Some(Object::of(&trimmed).get(key)?.to_owned().into()),
                // A client would refuse a `serverInfo` that lacks one of these.
                None if path == "serverInfo" && matches!(key, "name" | "version") => {
                    Some("\"\"".into())
                }
                None => None,
            }
        })
    }

    /// Whether neither screen finds anything in `json`.
    pub fn is_clean(&mut self, json: &str) -> bool {
        if is_too_large(json) {
            return false;
        }
        let definition =
            Definition::new(Subject::Field(String::new()), json, &self.judge.basis.secrets);
        definition.findings().is_empty() && self.judge.cuts(&definition).is_empty()
    }

    /// What the client gets of one item or field, if anything, and the objection to it.
    pub fn item<'j>(
        &mut self,
        subject: Subject,
        json: &'j str,
        name_key: Option<&str>,
        pinning: Pinning<'_>,
    ) -> (Option<Cow<'j, str>>, Option<Verdict>) {
        if is_too_large(json) {
            return self.defective(subject, json, too_large());
        }
        let definition = Definition::new(subject, json, &self.judge.basis.secrets);
        let candidate = Candidate { definition: &definition, json, name_key };
        let judgement = match pinning {
            Pinning::None => self.judge.unpinned(candidate),
            Pinning::Pinned(if_new) => self.judge.pinned(candidate, || if_new(&definition.value)),
            Pinning::HiddenByRule => self.judge.under_layers(candidate, Judgement::default()),
        };
        let shown = match judgement.treatment() {
            Treatment::Hide => None,
            Treatment::Show | Treatment::Warn | Treatment::Revert | Treatment::Trim => {
                Some(judgement.replacement.map_or(json.into(), Cow::Owned))
            }
        };
        let verdict = judgement.objection.map(|objection| objection.verdict);
        if let Some(verdict) = &verdict {
            self.report.add(decision(&definition.subject, verdict.clone()), judgement.held);
        }
        (shown, verdict)
    }

    /// The same for an item that cannot be checked.
    pub fn defective<'j>(
        &mut self,
        subject: Subject,
        json: &'j str,
        verdict: Verdict,
    ) -> (Option<Cow<'j, str>>, Option<Verdict>) {
        let verdict = self.judge.basis.layers.uncheckable(verdict);
        let held = Held::defective(subject.clone(), &verdict);
        self.report.add(decision(&subject, verdict.clone()), Some(held));
        (verdict.action.passes().then_some(json.into()), Some(verdict))
    }
}

/// The array `json` with each item replaced by what `show` gives for it, unless that changes nothing.
pub(super) fn filter_array<'j>(
    json: &'j str,
    mut show: impl FnMut(&'j str) -> Option<Cow<'j, str>>,
) -> Option<String> {
    let (mut kept, mut has_changed) = (String::new(), false);
    for item in elements(json) {
        let shown = show(item);
        has_changed |= shown.as_deref() != Some(item);
        if let Some(shown) = shown {
            kept.push(if kept.is_empty() { '[' } else { ',' });
            kept.push_str(&shown);
        }
    }
    has_changed.then(|| if kept.is_empty() { "[]".to_owned() } else { kept + "]" })
}

pub(super) fn decision(subject: &Subject, verdict: Verdict) -> Decision {
    let reason = format!("the {}: {}", subject.describe(), verdict.reason);
    Decision::new(Event::Text, Verdict { reason, ..verdict })
}
