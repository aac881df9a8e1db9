//! Reading all the pages of a listing of tools. The guard does that before the client gets the
//! first, because a clash of names or a new tool can only be told from the whole.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;

use super::request::{Envelope, Ticket, cursor_in};
use crate::Error;
use crate::message::{Object, as_text, elements};
use crate::secret::Secrets;
use crate::settings::{MAX_LISTING, MAX_PAGES, MAX_TOOLS};
use crate::tool::Tool;

/// The most empty pages in a row that are read after one with tools.
const MAX_EMPTY_PAGES: usize = 20;

/// The `tools` of one reply. Listings share a page whose text has not changed, so it is parsed once.
pub(crate) struct Page {
    json: Bytes,
    tools: OnceLock<Vec<Option<Arc<Tool>>>>,
}

impl Page {
    /// `result` is a part of `reply`. Go writes an empty list as null.
    pub fn of(result: &Object<'_>, reply: &Bytes) -> Result<Self, String> {
        result.exact_keys(&["tools", "nextCursor"])?;
        let json = match result.get("tools") {
            Some(tools) if tools.starts_with('[') => reply.slice_ref(tools.as_bytes()),
            None if result.has("tools") => Bytes::from_static(b"[]"),
            _ => return Err("it has no list of `tools`".to_owned()),
        };
        Ok(Self { json, tools: OnceLock::new() })
    }

    fn is_empty(&self) -> bool {
        !self.json.contains(&b'{')
    }

    /// Each item, with `None` for one that is no tool. The first call parses them, which is slow for
    /// a large page. One more than [`MAX_TOOLS`] is read at most.
    pub fn tools(&self, secrets: &Secrets) -> &[Option<Arc<Tool>>] {
        self.tools.get_or_init(|| {
            let items = elements(as_text(&self.json)).take(MAX_TOOLS + 1);
            items.map(|item| Tool::parse(item, secrets).map(Arc::new)).collect()
        })
    }
}

/// One page as the server sent it.
#[derive(Clone)]
pub(crate) struct PageReply {
    pub page: Arc<Page>,
    pub message: Bytes,
    /// The cursor that asked for it, as JSON text.
    pub cursor: Option<String>,
    /// Whether its `nextCursor` leads to nothing new, and so is kept from the client.
    pub has_dead_cursor: bool,
}

/// A listing that is under way, or complete.
pub(crate) struct Listing {
    /// The place in the session's sequence at which it was asked for.
    pub started: u64,
    /// The client's request, unless the guard lists for itself.
    pub caller: Option<Ticket>,
    pub envelope: Option<Envelope>,
    replies: Vec<PageReply>,
    awaited_cursor: Option<String>,
    bytes: usize,
    /// The shortest time for which a page says that it stays valid.
    time_to_live: Option<Duration>,
}

impl Listing {
    pub fn new(started: u64, caller: Option<Ticket>, envelope: Option<Envelope>) -> Box<Self> {
        Box::new(Self {
            started,
            caller,
            envelope,
            replies: Vec::new(),
            awaited_cursor: None,
            bytes: 0,
            time_to_live: None,
        })
    }

    /// The error for a listing that has more than `limit` of these units.
    pub fn over_limit(limit: usize, unit: &str) -> Error {
        Error::Connection(format!("the server's listing is over the limit of {limit} {unit}."))
    }

    pub fn size(&self) -> usize {
        self.bytes
    }

    pub fn replies(&self) -> &[PageReply] {
        &self.replies
    }

    pub fn pages(&self) -> impl Iterator<Item = &Arc<Page>> {
        self.replies.iter().map(|reply| &reply.page)
    }

    pub fn time_to_live(&self) -> Option<Duration> {
        self.time_to_live
    }

    /// Whether there were tools, and then only empty pages for a long while. Some servers give a new
    /// cursor for ever.
    fn has_run_dry(&self) -> bool {
        let empty_pages = self.replies.iter().rev().position(|reply| !reply.page.is_empty());
        empty_pages.is_some_and(|count| count >= MAX_EMPTY_PAGES)
    }

    /// Adds the next page, and returns the cursor of the one after it. `known` holds the pages of the
    /// previous listing.
    pub fn add(
        &mut self,
        page: Page,
        result: &Object<'_>,
        message: &Bytes,
        known: &[Arc<Page>],
    ) -> Result<Option<String>, Error> {
        // A server that ignores cursors, or ends its listing with `""`, has begun again.
        if !page.is_empty() && self.pages().any(|earlier| earlier.json == page.json) {
            if let Some(last) = self.replies.last_mut() {
                last.has_dead_cursor = true;
            }
            return Ok(None);
        }
        self.bytes += message.len();
        if self.bytes > MAX_LISTING {
            return Err(Self::over_limit(MAX_LISTING, "bytes"));
        }
        let milliseconds = result.get("ttlMs").and_then(|ttl| ttl.parse::<f64>().ok());
        if let Some(ttl) = milliseconds.and_then(|it| Duration::try_from_secs_f64(it / 1e3).ok())
            && !ttl.is_zero()
        {
            self.time_to_live = Some(self.time_to_live.map_or(ttl, |other| other.min(ttl)));
        }

        let page = match known.get(self.replies.len()) {
            Some(known) if known.json == page.json => known.clone(),
            _ => Arc::new(page),
        };
        let cursor = self.awaited_cursor.take();
        let next = cursor_in(result, "nextCursor", self.envelope.is_some());
        let is_repeated = next == cursor || self.replies.iter().any(|reply| reply.cursor == next);
        let has_dead_cursor =
            next.is_some() && (is_repeated || page.is_empty() && self.has_run_dry());
        self.replies.push(PageReply { page, message: message.clone(), cursor, has_dead_cursor });
        if has_dead_cursor || next.is_none() {
            return Ok(None);
        }
        if self.replies.len() >= MAX_PAGES {
            return Err(Self::over_limit(MAX_PAGES, "pages"));
        }
        self.awaited_cursor.clone_from(&next);
        Ok(next)
    }
}
