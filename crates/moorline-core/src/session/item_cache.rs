//! What the listings of a server's prompts, or of its skills, have shown.

use std::collections::HashMap;

use super::request::Envelope;
use crate::settings::{MAX_PAGES, MAX_TOOLS};

/// Each `u64` here is a place in the session's sequence. `Finding` is what the checks made of an item.
pub(crate) struct ItemCache<Finding> {
    /// Each item, with when it was last listed.
    items: HashMap<String, (u64, Finding)>,
    /// When the items last may have changed.
    changed: u64,
    /// When the guard's latest finished listing was asked for, whether or not it failed.
    listed: u64,
    own_listing: Option<OwnListing>,
}

struct OwnListing {
    started: u64,
    envelope: Option<Envelope>,
    /// The cursor of the page that is awaited, as JSON text.
    cursor: Option<String>,
    pages: usize,
}

impl<Finding> Default for ItemCache<Finding> {
    fn default() -> Self {
        Self { items: HashMap::new(), changed: 0, listed: 0, own_listing: None }
    }
}

impl<Finding> ItemCache<Finding> {
    /// The item as a listing after `since` has shown it.
    pub fn get(&self, name: &str, since: u64) -> Option<&Finding> {
        self.items.get(name).filter(|(listed, _)| *listed > since).map(|(_, finding)| finding)
    }

    pub fn changed(&self) -> u64 {
        self.changed
    }

    /// Whether the guard has finished a listing that it asked for after `since`.
    pub fn has_listed_since(&self, since: u64) -> bool {
        self.listed > since
    }

    pub fn mark_changed(&mut self, sequence: u64) {
        self.changed = sequence;
    }

    /// Notes an item of a page that was asked for at `listed`.
    pub fn insert(&mut self, name: String, finding: Finding, listed: u64) {
        if self.items.len() >= MAX_TOOLS {
            self.items.retain(|_, (listed, _)| *listed > self.changed);
        }
        if self.items.len() < MAX_TOOLS || self.items.contains_key(&name) {
            self.items.insert(name, (listed, finding));
        }
    }

    /// Whether the guard should start a listing of its own. Requests that wait together share one.
    pub fn start_own_listing(&mut self, started: u64, envelope: Option<&Envelope>) -> bool {
        let is_idle = self.own_listing.is_none();
        let envelope = envelope.cloned();
        self.own_listing.get_or_insert(OwnListing { started, envelope, cursor: None, pages: 0 });
        is_idle
    }

    /// Moves the guard's listing on by a page that names this next cursor. Returns the cursor and
    /// the envelope of the request to send, or `None` if the listing has ended.
    pub fn advance(&mut self, cursor: Option<String>) -> Option<(String, Option<Envelope>)> {
        let listing = self.own_listing.as_mut()?;
        listing.pages += 1;
        match cursor {
            Some(cursor)
                if listing.pages < MAX_PAGES && listing.cursor.as_ref() != Some(&cursor) =>
            {
                listing.cursor = Some(cursor.clone());
                Some((cursor, listing.envelope.clone()))
            }
            _ => {
                self.listed = listing.started;
                self.own_listing = None;
                None
            }
        }
    }
}
