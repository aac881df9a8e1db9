//! One page of tools on its way to the client. It shows only what the catalog has passed.

use super::catalog::Catalog;
use super::review::{Draft, News};
use crate::session::PageReply;

pub(super) fn review(draft: &mut Draft<'_>, reply: &PageReply, catalog: &Catalog) {
    let tools = reply.page.tools(&draft.judge.basis.secrets);
    let mut shown = Vec::with_capacity(tools.len());
    let mut has_changed = draft.members.get("tools").is_none();
    let mut differs_from_catalog = false;
    for tool in tools {
        let judged = tool.as_ref().and_then(|tool| catalog.get_same(tool));
        differs_from_catalog |= tool.is_some() && judged.is_none();
        let text = judged.and_then(|judged| judged.shown());
        has_changed |= text.is_none() || text != tool.as_ref().map(|tool| tool.json());
        shown.extend(text);
    }
    draft.news = News::Page { differs_from_catalog };
    if has_changed {
        draft.set(&["tools"], Some(&format!("[{}]", shown.join(","))));
    }
    if reply.has_dead_cursor {
        draft.set(&["nextCursor"], None);
    }
    draft.screen_fields("_meta");
}
