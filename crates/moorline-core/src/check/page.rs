//! One page of tools on its way to the client. It shows only what the catalog has passed.

use std::sync::Arc;

use super::announcement;
use super::catalog::Catalog;
use super::review::{Draft, News};
use crate::session::PageReply;

/// `held_texts` is how many things other than tools are held back.
#[cold]
pub(super) fn review(
    draft: &mut Draft<'_>,
    reply: &PageReply,
    catalog: &Catalog,
    held_texts: usize,
) {
    let basis = draft.judge.basis;
    let tools = reply.page.tools(&basis.secrets);
    let mut shown = Vec::with_capacity(tools.len());
    let mut has_changed = false;
    let mut differs_from_catalog = false;
    for tool in tools {
        let judged = tool.as_ref().and_then(|tool| catalog.get_same(tool));
        differs_from_catalog |= tool.is_some() && judged.is_none();
        let text = judged.and_then(|judged| judged.shown());
        has_changed |= text.is_none() || text != tool.as_ref().map(|tool| tool.json());
        shown.extend(text);
    }
    draft.news = News::Page { differs_from_catalog };

    let is_first = catalog.pages().first().is_some_and(|first| Arc::ptr_eq(first, &reply.page));
    let held =
        if is_first && basis.layers.announces() { catalog.withheld() + held_texts } else { 0 };
    let notice = (held > 0).then(|| announcement::definition(held));
    shown.extend(notice.as_deref());
    let is_filtered = (has_changed || notice.is_some()) && !basis.layers.only_monitor();
    if is_filtered || draft.members.get("tools").is_none() {
        draft.set(&["tools"], Some(&format!("[{}]", shown.join(","))));
    }
    if reply.has_dead_cursor {
        draft.set(&["nextCursor"], None);
    }
    draft.screen_fields("_meta");
}
