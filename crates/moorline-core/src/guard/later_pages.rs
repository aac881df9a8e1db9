//! The pages that the client asks for by cursor. They show only what the catalog has passed.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::listing::{Page, parse_page};
use super::requests::{Purpose, Request};
use super::{Guard, MAX_LISTING};
use crate::message::{Id, Object, reply};

/// The replies that the guard has read ahead of the client. A server may honour a cursor only once.
#[derive(Default)]
pub struct ReadAhead {
    /// The moment at which their listing was asked for.
    started: u64,
    by_cursor: HashMap<String, (Arc<Page>, Bytes)>,
    next_cursor: Option<String>,
    bytes: usize,
}

impl ReadAhead {
    pub fn new(started: u64) -> Self {
        Self { started, ..Self::default() }
    }

    /// Takes each reply of a listing in turn.
    pub fn keep(&mut self, page: Arc<Page>, result: &Object<'_>, line: Bytes) {
        let next = result.text("nextCursor").map(String::from);
        self.bytes += line.len();
        let cursor = std::mem::replace(&mut self.next_cursor, next);
        if let Some(cursor) = cursor.filter(|_| self.bytes <= MAX_LISTING) {
            self.by_cursor.insert(cursor, (page, line));
        }
    }
}

impl Guard {
    /// Answers with the page that was read ahead, if that is still current, and else asks the server.
    pub(super) fn page_for(&mut self, request: Request<'_>) {
        let (ahead, changed) = (&mut self.listings.read_ahead, self.listings.changed);
        let cursor = request.params.text("cursor").filter(|_| ahead.started > changed);
        match cursor.and_then(|cursor| ahead.by_cursor.remove(&*cursor)) {
            Some((page, line)) => {
                let line = self.filter(&page, reply::with_id(&line, &request.id));
                self.answer(&request.id, line);
            }
            None => self.forward(request, Purpose::LaterPage, Vec::new()),
        }
    }

    pub(super) fn later_page(&mut self, id: &Id, result: &Object<'_>, line: Bytes) {
        let page = match parse_page(result.get("tools").map_or("[]", RawValue::get), 0, 0) {
            Ok(page) => page,
            Err(error) => return self.fail(id, &error),
        };
        let mut tools = page.iter().filter_map(|(_, tool)| tool.as_deref());
        if tools.any(|tool| self.judged_as(tool).is_none()) {
            self.listings.changed = self.moment;
        }
        self.answer(id, self.filter(&page, line));
    }
}
