//! The guard's own listings of prompts and skills, by which it checks one against its pin.

use super::Guard;
use crate::check::ItemPage;
use crate::message::Object;
use crate::policy::Verdict;
use crate::session::{Envelope, ItemCache, ItemKind, ListingEnd, Purpose};

const SKILLS_EXTENSION: &str = "io.modelcontextprotocol/skills";

impl Guard {
    /// Notes whether the server's reply to a handshake declares skills.
    pub(super) fn note_capabilities(&mut self, result: &Object<'_>) {
        let extensions = result.object("capabilities").object("extensions");
        self.session.items.lacks_skills = !extensions.has(SKILLS_EXTENSION);
    }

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

    #[cold]
    pub(super) fn on_item_page(&mut self, page: ItemPage, is_own: bool) {
        let Some(cache) = self.item_cache(page.kind) else { return };
        for (name, objection) in page.items {
            cache.insert(name, objection, page.asked);
        }
        if is_own {
            self.advance_item_listing(page.kind, page.next_cursor);
        }
    }

    /// Asks for the page with this cursor. With none, the listing has ended.
    fn advance_item_listing(&mut self, kind: ItemKind, cursor: Option<String>) {
        match self.item_cache(kind).and_then(|cache| cache.advance(cursor)) {
            Some((cursor, envelope)) => self.ask_for_items(kind, envelope.as_ref(), Some(&cursor)),
            None => self.waiting.wake(),
        }
    }

    /// Ends the guard's listing after a request that got no page.
    pub(super) fn end_item_listing(&mut self, kind: ItemKind, end: ListingEnd) {
        if let Some(cache) = self.item_cache(kind) {
            cache.end_own_listing(end);
        }
        self.waiting.wake();
    }
}
