//! The guard's own listings of prompts and skills, by which it checks one against its pin.

use super::Guard;
use crate::check::ItemPage;
use crate::policy::Verdict;
use crate::session::{Envelope, ItemCache, ItemKind, Purpose};

impl Guard {
    /// Resources and templates have no pins, so the guard keeps nothing of them.
    fn item_cache(&mut self, kind: ItemKind) -> Option<&mut ItemCache<Option<Verdict>>> {
        match kind {
            ItemKind::Prompt => Some(&mut self.session.items.prompts),
            ItemKind::Skill => Some(&mut self.session.items.skills),
            ItemKind::Resource | ItemKind::Template => None,
        }
    }

    pub(super) fn start_item_listing(&mut self, kind: ItemKind, envelope: Option<&Envelope>) {
        let started = self.session.sequence.next();
        if self.item_cache(kind).is_some_and(|cache| cache.start_own_listing(started, envelope)) {
            self.ask_for_items(kind, envelope, None);
        }
    }

    fn ask_for_items(&mut self, kind: ItemKind, envelope: Option<&Envelope>, cursor: Option<&str>) {
        let (params, asked) = (Envelope::params(envelope, cursor), self.session.sequence.next());
        self.session.send_own_request(
            kind.list_method(),
            &params,
            envelope,
            Purpose::Items(kind, asked),
        );
    }

    pub(super) fn on_item_page(&mut self, page: ItemPage, is_own: bool) {
        let Some(cache) = self.item_cache(page.kind) else { return };
        for (name, objection) in page.items {
            cache.insert(name, objection, page.asked);
        }
        if is_own {
            self.advance_item_listing(page.kind, page.next_cursor);
        }
    }

    /// Asks for the page with this cursor. With none, the listing has ended, or has failed.
    pub(super) fn advance_item_listing(&mut self, kind: ItemKind, cursor: Option<String>) {
        match self.item_cache(kind).and_then(|cache| cache.advance(cursor)) {
            Some((cursor, envelope)) => self.ask_for_items(kind, envelope.as_ref(), Some(&cursor)),
            None => self.waiting.wake(),
        }
    }
}
