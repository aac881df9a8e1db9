//! Listings. The guard reads every page before the client gets the first, because a clash of names
//! or a new tool can only be told from the whole.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::catalog::{Catalog, Judged, ToolReport};
use super::later_pages::ReadAhead;
use super::pinning::Unsettled;
use super::requests::{Envelope, Parcel, Purpose, Request};
use super::tool::Tool;
use super::{Guard, Integrity, MAX_LISTING, MAX_PAGES, MAX_TOOLS};
use crate::Error;
use crate::message::{Id, Object, items, reply};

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
    /// When the latest failed listing was asked for, and why it failed.
    pub failure: Option<(u64, String)>,
    /// Whether the client has had a listing, which an approval would outdate.
    pub shown: bool,
    /// The later pages of the client's latest listing.
    pub read_ahead: ReadAhead,
}

/// A listing that is under way.
pub struct Listing {
    pub started: u64,
    /// The client's request, unless the guard is listing for itself.
    pub client: Option<(Id, Parcel)>,
    /// The reply that holds the first page.
    pub first: Option<Bytes>,
    read_ahead: ReadAhead,
    pub pages: Vec<(Arc<str>, Arc<Page>)>,
    /// Whether the page that is awaited was asked for with the cursor `""`.
    after_empty_cursor: bool,
    envelope: Option<Envelope>,
    bytes: usize,
    tools: usize,
}

impl Listing {
    fn new(started: u64, client: Option<(Id, Parcel)>, envelope: Option<&Envelope>) -> Box<Self> {
        let envelope = envelope.cloned();
        Box::new(Self {
            started,
            client,
            first: None,
            read_ahead: ReadAhead::new(started),
            pages: Vec::new(),
            after_empty_cursor: false,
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

const EMPTY_CURSOR: &str = "\"\"";

/// In the stateless era `""` is a cursor like any other. Before, it is how Go spells that there is none.
fn cursor<'a>(object: &Object<'a>, key: &str, envelope: Option<&Envelope>) -> Option<&'a str> {
    object
        .get(key)
        .map(RawValue::get)
        .filter(|cursor| envelope.is_some() || *cursor != EMPTY_CURSOR)
}

fn over_limit(most: usize, unit: &str) -> Error {
    Error::Connection(format!("the server's listing is over the limit of {most} {unit}."))
}

/// Reads a page that follows so many bytes and tools. One that breaks a limit is not screened.
pub fn parse_page(text: &str, bytes: usize, tools: usize) -> Result<Page, Error> {
    if bytes + text.len() > MAX_LISTING {
        return Err(over_limit(MAX_LISTING, "bytes"));
    }
    let items =
        items(text.as_bytes(), MAX_TOOLS - tools).ok_or_else(|| over_limit(MAX_TOOLS, "tools"))?;
    Ok(items
        .iter()
        .map(|item| (item.get().to_owned(), Tool::parse(item.get()).map(Arc::new)))
        .collect())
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
            let listing = Listing::new(self.moment, None, request.envelope);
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
        if cursor(request.params, "cursor", request.envelope).is_none() {
            self.moment += 1;
            let client = Some((request.id.clone(), request.parcel.clone()));
            let listing = Listing::new(self.moment, client, request.envelope);
            return self.forward(request, Purpose::Page(listing), Vec::new());
        }
        match self.freshness(request.parcel.arrived, true) {
            Freshness::Fresh => self.page_for(request),
            Freshness::Stale => self.list_for(request),
            Freshness::Unavailable(why) => self.fail(&request.id, &Error::Connection(why)),
        }
    }

    pub(super) fn page(&mut self, mut listing: Listing, result: &Object<'_>, line: Bytes) {
        listing.first.get_or_insert(line.clone());
        let known = listing.pages.len();
        let next = self.add_page(&mut listing, result);
        if let (Some(_), Some((_, page))) = (&listing.client, listing.pages.get(known)) {
            listing.read_ahead.keep(page.clone(), result, line);
        }
        match next {
            Ok(Some(cursor)) => {
                listing.after_empty_cursor = cursor == EMPTY_CURSOR;
                let envelope = listing.envelope.clone();
                let params = Envelope::params(envelope.as_ref(), Some(cursor));
                self.ask(
                    "tools/list",
                    &params,
                    envelope.as_ref(),
                    Purpose::Page(Box::new(listing)),
                );
            }
            Ok(None) => self.settle(Unsettled::Listing(listing)),
            Err(error) => {
                self.listing_failed(listing, error.message(), |id| reply::failure(id, &error))
            }
        }
    }

    /// Returns the cursor of the next page.
    fn add_page<'a>(
        &self,
        listing: &mut Listing,
        result: &Object<'a>,
    ) -> Result<Option<&'a str>, Error> {
        let text = result.get("tools").map_or("[]", RawValue::get);
        let is_same = |(known, _): &&(Arc<str>, Arc<Page>)| **known == *text;
        // A server that ended its listing with `""` has begun again.
        if listing.after_empty_cursor && listing.pages.first().filter(is_same).is_some() {
            return Ok(None);
        }
        let fits = |(_, page): &&(Arc<str>, Arc<Page>)| {
            listing.bytes + text.len() <= MAX_LISTING && listing.tools + page.len() <= MAX_TOOLS
        };
        let page = match self.listings.pages.get(listing.pages.len()).filter(is_same).filter(fits) {
            Some(known) => known.clone(),
            None => {
                let page = parse_page(text, listing.bytes, listing.tools)?;
                (text.into(), page.into())
            }
        };
        listing.bytes += text.len();
        listing.tools += page.1.len();
        listing.pages.push(page);
        match cursor(result, "nextCursor", listing.envelope.as_ref()) {
            Some(_) if listing.pages.len() >= MAX_PAGES => Err(over_limit(MAX_PAGES, "pages")),
            next => Ok(next),
        }
    }

    /// Ends a listing whose tools are in the catalog.
    pub(super) fn listing_done(&mut self, listing: Listing) {
        // It has overwritten a listing that was asked for later, and that may have shown a change.
        if listing.started < self.listings.started {
            self.listings.changed = self.moment;
        }
        self.listings.started = listing.started;
        match (listing.client, listing.first, listing.pages.first()) {
            (Some((id, _)), Some(line), Some((_, page))) => {
                self.listings.shown = true;
                self.listings.read_ahead = listing.read_ahead;
                let line = self.filter(page, line);
                self.answer(&id, line);
            }
            _ => self.listings.own = false,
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
                self.listings.own = false;
                self.listings.failure = Some((listing.started, why.to_owned()));
                self.resume();
            }
        }
    }

    /// The catalog's verdict, if it is on exactly this definition.
    pub(super) fn judged_as(&self, tool: &Tool) -> Option<&Judged> {
        let same = |judged: &&Judged| {
            std::ptr::eq(&*judged.tool, tool) || judged.tool.definition == tool.definition
        };
        self.listings.catalog.get(&tool.name).filter(same)
    }

    /// `line`, the reply that holds `page`, without the tools that are hidden.
    pub(super) fn filter(&self, page: &Page, line: Bytes) -> Bytes {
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
