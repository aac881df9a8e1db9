//! Listings. The guard reads every page before the client gets the first, because a clash of names
//! or a new tool can only be told from the whole.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::catalog::{Catalog, Judged, ToolReport};
use super::pinning::Unsettled;
use super::requests::{Envelope, Parcel, Purpose, Request};
use super::tool::Tool;
use super::{Guard, Integrity, MAX_PAGES, MAX_TOOLS};
use crate::Error;
use crate::message::{Id, Object, reply};

/// The tools of one page, each with its text. Something that is not a tool has `None`.
pub type Page = Vec<(String, Option<Arc<Tool>>)>;

#[derive(Default)]
pub struct State {
    pub catalog: Catalog,
    /// Every tool of the latest listing, namesakes included.
    pub tools: Vec<Arc<Tool>>,
    /// The text and the tools of each of its pages. A page that has not changed is not parsed again.
    pub pages: Vec<(Arc<str>, Arc<Page>)>,
    /// The moment at which it was asked for.
    pub started: u64,
    /// The latest moment at which the tools may have changed.
    pub changed: u64,
    /// Whether a listing of the guard's own is open.
    pub own: bool,
    /// Whether the server turned away the guard's latest listing.
    pub turned_away: bool,
    /// When the latest failed listing was asked for, and why it failed.
    pub failure: Option<(u64, String)>,
    /// Whether the client has had a listing, which an approval would outdate.
    pub shown: bool,
}

/// A listing that is under way.
pub struct Listing {
    pub started: u64,
    /// The client's request, unless the guard is listing for itself.
    pub client: Option<(Id, Parcel)>,
    /// The reply that holds the first page.
    pub first: Option<Bytes>,
    pub pages: Vec<(Arc<str>, Arc<Page>)>,
    pub retried: bool,
    envelope: Option<Envelope>,
    bytes: usize,
    tools: usize,
}

impl Listing {
    fn new(
        started: u64,
        client: Option<(Id, Parcel)>,
        envelope: Option<&Envelope>,
        retried: bool,
    ) -> Box<Self> {
        let envelope = envelope.cloned();
        Box::new(Self {
            started,
            client,
            first: None,
            pages: Vec::new(),
            retried,
            envelope,
            bytes: 0,
            tools: 0,
        })
    }
}

/// Whether the catalog is recent enough for a request.
pub enum Freshness {
    Fresh,
    Stale,
    /// A listing was tried since the request arrived, and failed for this reason.
    Unavailable(String),
}

/// `None` if there are more tools than a listing may have.
fn parse_page(tools: &str) -> Option<Page> {
    let items: Vec<&RawValue> = serde_json::from_str(tools).unwrap_or_default();
    let tools =
        items.iter().map(|item| (item.get().to_owned(), Tool::parse(item.get()).map(Arc::new)));
    (items.len() <= MAX_TOOLS).then(|| tools.collect())
}

impl Guard {
    /// Each tool of the latest listing, with its verdict.
    pub fn tools(&self) -> Vec<ToolReport> {
        self.listings.catalog.judged.iter().map(Judged::report).collect()
    }

    /// `usable` says that the catalog will do if nothing has outdated it.
    pub(super) fn freshness(&self, arrived: u64, usable: bool) -> Freshness {
        let state = &self.listings;
        match &state.failure {
            _ if state.started > arrived || usable && state.started > state.changed => {
                Freshness::Fresh
            }
            Some((started, why)) if *started > arrived => Freshness::Unavailable(why.clone()),
            _ => Freshness::Stale,
        }
    }

    /// Whether a call to `name` can do without a listing of its own.
    pub(super) fn snapshot_has(&self, name: &str) -> bool {
        self.settings.integrity == Integrity::Snapshot && self.listings.catalog.get(name).is_some()
    }

    /// Makes `request` wait for a listing. Requests that wait together share one.
    pub(super) fn list_for(&mut self, request: Request<'_>) {
        if !std::mem::replace(&mut self.listings.own, true) {
            self.moment += 1;
            let listing =
                Listing::new(self.moment, None, request.envelope, self.listings.turned_away);
            self.ask(
                "tools/list",
                &Envelope::params(request.envelope, None),
                request.envelope,
                Purpose::Page(listing),
            );
        }
        self.wait(Some(request.id), request.parcel);
    }

    /// The client's `tools/list`.
    pub(super) fn list(&mut self, request: Request<'_>) {
        if request.params.get("cursor").is_none_or(|cursor| cursor.get() == "\"\"") {
            self.moment += 1;
            let client = Some((request.id.clone(), request.parcel.clone()));
            let listing =
                Listing::new(self.moment, client, request.envelope, request.parcel.retried);
            return self.forward(request, Purpose::Page(listing), Vec::new());
        }
        match self.freshness(request.parcel.arrived, true) {
            Freshness::Fresh => self.forward(request, Purpose::LaterPage, Vec::new()),
            Freshness::Stale => self.list_for(request),
            Freshness::Unavailable(why) => self.fail(&request.id, &Error::Connection(why)),
        }
    }

    pub(super) fn page(&mut self, mut listing: Listing, result: &Object<'_>, line: Bytes) {
        let text = result.get("tools").map_or("[]", RawValue::get);
        let known = self
            .listings
            .pages
            .get(listing.pages.len())
            .filter(|(known, _)| **known == *text)
            .cloned();
        let page = known.or_else(|| Some((text.into(), parse_page(text)?.into())));
        let cursor = result.get("nextCursor").map(RawValue::get).filter(|cursor| *cursor != "\"\"");
        listing.bytes += text.len();
        listing.tools += page.as_ref().map_or(MAX_TOOLS + 1, |(_, tools)| tools.len());
        listing.pages.extend(page);
        listing.first.get_or_insert(line);
        let limit = if listing.tools > MAX_TOOLS {
            format!("{MAX_TOOLS} tools")
        } else if cursor.is_some() && listing.pages.len() >= MAX_PAGES {
            format!("{MAX_PAGES} pages")
        } else if listing.bytes > self.settings.max_message {
            format!("{} bytes (--max-message)", self.settings.max_message)
        } else if cursor.is_some() {
            let envelope = listing.envelope.clone();
            let params = Envelope::params(envelope.as_ref(), cursor);
            return self.ask(
                "tools/list",
                &params,
                envelope.as_ref(),
                Purpose::Page(Box::new(listing)),
            );
        } else {
            return self.settle(Unsettled::Listing(listing));
        };
        let error =
            Error::Connection(format!("the server's listing is over the limit of {limit}."));
        self.listing_failed(listing, error.message(), |id| reply::failure(id, &error));
    }

    /// Ends a listing whose tools are in the catalog.
    pub(super) fn listing_done(&mut self, listing: Listing) {
        self.listings.started = listing.started;
        match (listing.client, listing.first, listing.pages.first()) {
            (Some((id, _)), Some(line), Some((_, page))) => {
                self.listings.shown = true;
                let line = self.filter(page, line);
                self.answer(&id, line);
            }
            _ => (self.listings.own, self.listings.turned_away) = (false, false),
        }
    }

    pub(super) fn listing_failed(
        &mut self,
        listing: Listing,
        why: &str,
        reply: impl Fn(&Id) -> Bytes,
    ) {
        // The tools of an earlier listing are not to be trusted in its place.
        self.listings.changed = self.moment;
        match listing.client {
            Some((id, _)) => self.answer(&id, reply(&id)),
            None => {
                (self.listings.own, self.listings.turned_away) = (false, false);
                self.listings.failure = Some((listing.started, why.to_owned()));
                self.resume();
            }
        }
    }

    /// A cursor does not outlive its session, so the listing starts over.
    pub(super) fn listing_turned_away(&mut self, listing: Listing) {
        match listing.client {
            Some((_, parcel)) => self.reconsider(Parcel { retried: true, ..parcel }),
            None => {
                (self.listings.own, self.listings.turned_away) = (false, true);
                self.resume();
            }
        }
    }

    pub(super) fn filter_later_page(&mut self, result: &Object<'_>, line: Bytes) -> Bytes {
        let Some(page) = parse_page(result.get("tools").map_or("[]", RawValue::get)) else {
            return reply::with_result(&line, "tools", Some("[]"));
        };
        if page
            .iter()
            .filter_map(|(_, tool)| tool.as_deref())
            .any(|tool| self.judged_as(tool).is_none())
        {
            self.listings.changed = self.moment;
        }
        self.filter(&page, line)
    }

    /// The catalog's verdict, if it is on exactly this definition.
    fn judged_as(&self, tool: &Tool) -> Option<&Judged> {
        let same = |judged: &&Judged| {
            std::ptr::eq(&*judged.tool, tool) || judged.tool.definition == tool.definition
        };
        self.listings.catalog.get(&tool.name).filter(same)
    }

    /// `line`, the reply that holds `page`, without the tools that are hidden.
    fn filter(&self, page: &Page, line: Bytes) -> Bytes {
        let visible = |tool: &Option<Arc<Tool>>| {
            tool.as_deref().and_then(|t| self.judged_as(t)).is_some_and(Judged::is_visible)
        };
        let kept: Vec<_> =
            page.iter().filter(|(_, tool)| visible(tool)).map(|(text, _)| text.as_str()).collect();
        if kept.len() == page.len() {
            return line;
        }
        crate::message::single_line(reply::with_result(
            &line,
            "tools",
            Some(&format!("[{}]", kept.join(","))),
        ))
    }
}
