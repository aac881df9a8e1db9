//! Listings of prompts, resources, templates and skills: the rules, then the pins and the screens.

use std::borrow::Cow;
use std::collections::HashMap;

use super::context::Basis;
use super::item_rules::{has_rules, item_of, rule_on, rules_of, skill_by_scheme};
use super::review::{Draft, ItemPage, News};
use super::standing_text::{ItemList, Pinning, Screen, decision, filter_array};
use crate::message::{Canonical, Object};
use crate::policy::{Action, Check, Item, Verdict};
use crate::session::{ItemKind, cursor_in};

/// The items of one reply that have been judged.
struct Listed {
    kind: ItemKind,
    list: ItemList,
    /// Each prompt or skill, with its definition and the objection to it.
    known: HashMap<String, (Canonical, Option<Verdict>)>,
}

/// Whether the user's entry has items of this kind pinned.
pub(super) fn is_pinned(kind: ItemKind, basis: &Basis) -> bool {
    matches!(kind, ItemKind::Prompt | ItemKind::Skill) && rules_of(&basis.entry, kind).is_some()
}

/// Reviews one page. `asked` is its request's place in the session's sequence.
#[cold]
pub(super) fn review_page(draft: &mut Draft<'_>, kind: ItemKind, asked: u64, is_stateless: bool) {
    let (basis, list) = (draft.judge.basis, ItemList::of(kind));
    let mut listed = Listed { kind, list, known: HashMap::new() };
    draft.screen(list.key, |screen, json| match has_rules(kind, &basis.layers) {
        true => filter_array(json, |item| listed.judge(screen, item)),
        false => screen.items(list, json),
    });
    draft.screen_fields("_meta");

    let next_cursor = cursor_in(&draft.members, "nextCursor", is_stateless);
    // A gateway that is still starting lists nothing, and its items are not new when they come.
    let has_items = !listed.known.is_empty()
        || basis.pins.subjects().any(|subject| subject.section() == list.key);
    if is_pinned(kind, basis)
        && next_cursor.is_none()
        && has_items
        && !basis.pins.has_listed(list.key)
    {
        draft.judge.record(|pins| pins.note_listed(list.key));
    }
    draft.news = listed.into_news(asked, next_cursor);
}

/// Reviews the result of `skills/get`. The error is what the client is told in place of it.
#[cold]
pub(super) fn review_skill(draft: &mut Draft<'_>, asked: u64) -> Result<(), String> {
    let (kind, list) = (ItemKind::Skill, ItemList::of(ItemKind::Skill));
    let mut listed = Listed { kind, list, known: HashMap::new() };
    let mut is_hidden = false;
    draft.screen("skill", |screen, json| {
        let shown = listed.judge(screen, json);
        is_hidden |= shown.is_none();
        shown.filter(|shown| shown != json).map(Cow::into_owned)
    });
    draft.news = listed.into_news(asked, None);
    match is_hidden {
        true => Err("Moorline holds the skill back. To see why, run `moorline status`.".to_owned()),
        false => Ok(()),
    }
}

impl Listed {
    fn into_news(self, asked: u64, next_cursor: Option<String>) -> News {
        let items = self.known.into_iter().map(|(name, (_, verdict))| (name, verdict)).collect();
        News::Items(ItemPage { kind: self.kind, asked, items, next_cursor })
    }

    /// What the client gets of one item, if anything.
    fn judge<'j>(&mut self, screen: &mut Screen<'_, '_>, json: &'j str) -> Option<Cow<'j, str>> {
        let (basis, list) = (screen.judge.basis, self.list);
        let (members, subject) = (Object::of(json), list.subject_of(json, basis));
        if !has_rules(self.kind, &basis.layers) {
            return screen.item(subject, json, Some(list.name_key), Pinning::None).0;
        }
        let item = members
            .exact_keys(&[list.name_key])
            .map_err(|why| Verdict::block(Check::OneReading, why))
            .and_then(|()| item_of(self.kind, members.text(list.name_key).as_deref()));
        let item = match item {
            Ok(item) => item,
            Err(verdict) => return screen.defective(subject, json, verdict).0,
        };
        let key = match &item {
            Item::Prompt(name) => Some(name.clone()),
            Item::Skill(uri, _) => Some(uri.address()),
            Item::Resource(_) | Item::Template(_) => None,
        };
        let (shown, objection) = match key.as_ref().and_then(|key| self.known.get(key)) {
            Some((first, _)) if *first != Canonical::new(json) => {
                let reason = "the server lists two different ones with this name";
                screen.defective(subject, json, Verdict::block(Check::Duplicate, reason))
            }
            Some(_) if !basis.layers.only_monitor() => return None,
            Some(_) | None => self.judge_by_rules(screen, &item, json),
        };
        if let Some(key) = key {
            self.known.insert(key, (Canonical::new(json), objection));
        }
        shown
    }

    fn judge_by_rules<'j>(
        &self,
        screen: &mut Screen<'_, '_>,
        item: &Item,
        json: &'j str,
    ) -> (Option<Cow<'j, str>>, Option<Verdict>) {
        let (basis, list) = (screen.judge.basis, self.list);
        let subject = list.subject_of(json, basis);
        let skill = match item {
            Item::Resource(uri) => skill_by_scheme(uri),
            Item::Template(_) | Item::Prompt(_) | Item::Skill(..) => None,
        };
        let ruling = rule_on(self.kind, item, skill.as_deref(), &basis.layers);
        let if_new = |value: &Canonical| {
            let pins = [&*basis.pins, &basis.lost_pins];
            let is_new =
                pins.iter().any(|pins| pins.has_listed(list.key) && !pins.was_refused(value));
            let is_named =
                rules_of(&basis.entry, self.kind).is_some_and(|it| it.name_exactly(item));
            if is_new && !is_named { basis.on_new_item() } else { Action::Allow }
        };
        let pinning = match ruling.map(|ruling| ruling.verdict) {
            Some(verdict) if !verdict.action.may_pass() => return (None, None),
            Some(verdict) if verdict.would == Some(Action::Block) => {
                screen.report.add(decision(&subject, verdict), None);
                if basis.layers.is_user_monitoring() {
                    Pinning::HiddenByRule
                } else {
                    self.pinning(basis, &if_new)
                }
            }
            Some(_) | None => self.pinning(basis, &if_new),
        };
        screen.item(subject, json, Some(list.name_key), pinning)
    }

    fn pinning<'a>(&self, basis: &Basis, if_new: &'a dyn Fn(&Canonical) -> Action) -> Pinning<'a> {
        if is_pinned(self.kind, basis) { Pinning::Pinned(if_new) } else { Pinning::None }
    }
}
