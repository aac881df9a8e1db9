//! How recent the guard's knowledge of the server's tools is.

use std::collections::HashMap;
use std::time::Duration;

use super::listing::{Listing, PageReply};

/// Each `u64` here is a place in the session's sequence.
#[derive(Default)]
pub(crate) struct ToolCache {
    /// When the listing that is in use was asked for.
    listed: u64,
    /// When the tools last may have changed.
    changed: u64,
    /// When the server last lost its session. No earlier listing counts for anything.
    lost: u64,
    /// The time on the session's clock at which the listing runs out.
    expires: Option<Duration>,
    now: Duration,
    is_listing_for_itself: bool,
    /// When the guard's latest failed listing was asked for, and why it failed.
    failure: Option<(u64, String)>,
    client_has_listed: bool,
    /// The later pages of the client's latest listing, by cursor. A server may honour a cursor once.
    read_ahead: HashMap<String, PageReply>,
    read_ahead_listed: u64,
}

/// Whether the listing in use is recent enough for a request.
pub(crate) enum Freshness<'a> {
    Fresh,
    Stale,
    /// A listing was tried since the request arrived, and failed for this reason.
    Unavailable(&'a str),
}

impl ToolCache {
    pub fn set_clock(&mut self, now: Duration) {
        self.now = now;
    }

    /// A listing that began after the request `arrived` always does. An earlier one does if
    /// `accepts_earlier` and nothing has outdated it.
    pub fn freshness(&self, arrived: u64, accepts_earlier: bool) -> Freshness<'_> {
        let since = arrived.max(self.lost);
        let is_current = self.listed > self.changed && self.expires.is_none_or(|at| self.now < at);
        if self.listed > since || accepts_earlier && is_current {
            return Freshness::Fresh;
        }
        match &self.failure {
            Some((started, why)) if *started > since => Freshness::Unavailable(why),
            _ => Freshness::Stale,
        }
    }

    pub fn mark_changed(&mut self, sequence: u64) {
        self.changed = sequence;
    }

    /// No listing from before `sequence` counts any more, even for a request that waited for it.
    pub fn discard(&mut self, sequence: u64) {
        (self.changed, self.lost) = (sequence, sequence);
    }

    /// Whether the guard should start a listing of its own. Requests that wait together share one.
    pub fn start_own_listing(&mut self) -> bool {
        !std::mem::replace(&mut self.is_listing_for_itself, true)
    }

    /// Takes `listing` into use, at the place `sequence`.
    pub fn on_listed(&mut self, listing: &Listing, sequence: u64) {
        // It replaces a listing that was asked for later, and that may have shown a change.
        if listing.started < self.listed {
            self.changed = sequence;
        }
        self.listed = listing.started;
        self.expires = listing.time_to_live().and_then(|ttl| self.now.checked_add(ttl));
        if listing.caller.is_none() {
            self.is_listing_for_itself = false;
            return;
        }
        let later =
            listing.replies().iter().filter_map(|it| Some((it.cursor.clone()?, it.clone())));
        (self.read_ahead, self.read_ahead_listed) = (later.collect(), listing.started);
    }

    pub fn on_listing_failed(&mut self, listing: &Listing, why: &str, sequence: u64) {
        // The tools of an earlier listing are not to be trusted in its place.
        self.changed = sequence;
        if listing.caller.is_none() {
            self.is_listing_for_itself = false;
            self.failure = Some((listing.started, why.to_owned()));
        }
    }

    /// The page for `cursor`, if it was read ahead and is still current.
    pub fn take_read_ahead(&mut self, cursor: &str) -> Option<PageReply> {
        self.read_ahead.remove(cursor).filter(|_| self.read_ahead_listed > self.changed)
    }

    pub fn note_page_shown(&mut self) {
        self.client_has_listed = true;
    }

    /// Whether the client has had a listing, which an approval would outdate.
    pub fn client_has_listed(&self) -> bool {
        self.client_has_listed
    }
}
