//! What the checks make of the content of one message of the server. This needs nothing of the
//! session, so it can run on any thread.

use bytes::Bytes;

use super::catalog::Catalog;
use super::context::Basis;
use super::decision::{CallEnd, CallOutcome, Event, Report};
use super::item_rules::event_of;
use super::result::{self, Block};
use super::review::{Draft, Finished, News, without_marks};
use super::server_message::{Notification, Origin, ServerMessage};
use super::server_request::review_input_requests;
use super::standing_text::ItemList;
use super::{handshake, item_listing, page, question};
use crate::lock::LockUpdate;
use crate::message::{Object, as_text, edit};
use crate::policy::{Action, Check, Verdict};
use crate::session::{CallKey, Purpose, Resumable, Stage};

pub(super) struct Review {
    /// The message that goes on in its place, if any.
    pub rewritten: Option<Bytes>,
    /// The answer that the client gets instead, if the result is withheld.
    pub refusal: Option<Bytes>,
    pub report: Report,
    pub update: Option<LockUpdate>,
    pub news: News,
    /// The call that ends with it.
    pub end: Option<CallEnd>,
}

pub(super) fn review(message: &ServerMessage, basis: &Basis, catalog: &Catalog) -> Review {
    let body = match &message.origin {
        Origin::Notification(Notification::Other) => "",
        _ => as_text(&message.body),
    };
    let mut draft = Draft::new(body, basis);
    let (mut body_key, mut refusal) = ("params", None);
    match &message.origin {
        Origin::Reply(caller, purpose) => {
            body_key = "result";
            if let (Err(text), Some(caller)) =
                (review_result(&mut draft, purpose, message.is_stateless), caller)
            {
                let block = Block { text, has_run: true, is_stateless: message.is_stateless };
                let is_tool_result = matches!(
                    purpose,
                    Purpose::Call { as_task: false, .. } | Purpose::TaskResult(_)
                );
                refusal = Some(result::blocked_reply(&caller.id, &block, !is_tool_result));
            }
        }
        Origin::Page(_, reply) => {
            body_key = "result";
            page::review(&mut draft, reply, catalog, message.held_texts);
            // No client takes a listing for an interim result, so the requests can simply go.
            if review_requests(&mut draft, None).is_err() {
                draft.screen("inputRequests", |_, _| Some("{}".to_owned()));
            }
            if message.is_stateless || draft.members.has("ttlMs") {
                draft.forbid_caching();
            }
        }
        Origin::Request(_, method) => {
            draft.screen("_meta", |_, meta| without_marks(meta));
            if method == "sampling/createMessage" {
                let tools = ItemList::SAMPLING_TOOLS;
                draft.screen(tools.key, |screen, json| screen.items(tools, json));
            }
        }
        Origin::Notification(Notification::Task(tool)) => {
            if let Err(text) = review_requests(&mut draft, None) {
                result::fail_task(&mut draft, text);
            }
            result::review_task_status(&mut draft, tool.as_deref(), true);
        }
        Origin::Notification(Notification::ToolSubscription) => {
            if !draft.members.object("notifications").is_true("toolsListChanged") {
                draft.set(&["notifications", "toolsListChanged"], Some("true"));
            }
        }
        Origin::Notification(Notification::Other) => {}
    }
    let end = call_end(&mut draft, &message.origin, refusal.is_some());
    let Finished { mut edited, report, update, mut news, question } = draft.finish();
    if let (Some(params), News::Round(round)) = (question, &mut news) {
        let held = edited.replace(question::as_result(&params));
        round.stage = Stage::AskedAboutSampling(held.unwrap_or_else(|| body.to_owned()));
    }
    let rewritten =
        edited.map(|body| edit(as_text(&message.bytes), &[body_key], Some(&body)).into());
    Review { rewritten, refusal, report, update, news, end }
}

fn review_requests(draft: &mut Draft<'_>, resumable: Option<&Resumable>) -> Result<(), String> {
    if resumable.is_none() && !draft.members.has_reading("inputRequests") {
        return Ok(());
    }
    draft.screen("inputRequests", |screen, json| screen.input_requests(json));
    review_input_requests(draft, resumable)
}

/// The error is what the client is told in place of the result.
fn review_result(
    draft: &mut Draft<'_>,
    purpose: &Purpose,
    is_stateless: bool,
) -> Result<(), String> {
    draft.screen("_meta", |_, meta| without_marks(meta));
    let resumable = match purpose {
        Purpose::Call { resumable, .. } | Purpose::Read { resumable, .. } => resumable.as_deref(),
        _ => None,
    };
    if let Err(text) = review_requests(draft, resumable) {
        match purpose {
            Purpose::TaskStatus(_) => result::fail_task(draft, text),
            // A handshake or a listing that is not answered as one would never end.
            Purpose::Initialize(_) | Purpose::Discover | Purpose::Items(..) => {
                draft.screen("inputRequests", |_, _| Some("{}".to_owned()))
            }
            _ => return Err(text),
        }
    }
    match purpose {
        Purpose::Initialize(_) => {
            handshake::review(draft);
            draft.news = News::Initialized;
        }
        Purpose::Discover => handshake::review(draft),
        Purpose::Items(kind, asked) => {
            item_listing::review_page(draft, *kind, *asked, is_stateless)
        }
        Purpose::Skill(asked) => item_listing::review_skill(draft, *asked)?,
        Purpose::Read { kind, name, .. } => {
            result::review_secrets(draft, event_of(*kind), name, true)?
        }
        Purpose::Call { tool, as_task, .. } => {
            result::review_call(draft, tool, *as_task, is_stateless)?
        }
        Purpose::TaskResult(tool) => result::review_final(draft, tool.as_deref())?,
        Purpose::TaskStatus(tool) => {
            result::review_task_status(draft, tool.as_deref(), is_stateless)
        }
        // The tools of a reply to these go to the client as a page, and not this way.
        Purpose::Listing(_) | Purpose::LaterPage => draft.set(&["tools"], Some("[]")),
        Purpose::Subscription | Purpose::Configure(_) | Purpose::Restore | Purpose::Other => {}
    }
    let has_screened_meta =
        matches!(purpose, Purpose::Initialize(_) | Purpose::Discover | Purpose::Items(..));
    if is_stateless && !has_screened_meta {
        draft.screen_server_info();
    }
    let is_listing = matches!(purpose, Purpose::Discover | Purpose::Items(..) | Purpose::Skill(_));
    if is_listing && draft.is_edited() && draft.members.has("ttlMs") {
        draft.forbid_caching();
    }
    Ok(())
}

/// The call that ends with this message, if one does. The last verdict on its result goes with it,
/// so that a call has one record of how it ended.
fn call_end(draft: &mut Draft<'_>, origin: &Origin, is_withheld: bool) -> Option<CallEnd> {
    let of_task = |draft: &Draft<'_>| {
        let status = Object::of(draft.text());
        Some((CallKey::task(&status.text("taskId")?), result::outcome_of_task(&status)?))
    };
    let (call, outcome) = match origin {
        Origin::Reply(Some(caller), Purpose::Call { .. } | Purpose::TaskResult(_)) => {
            match draft.news {
                _ if is_withheld => (CallKey::request(caller), CallOutcome::Error),
                News::Task(..) => of_task(draft)?,
                _ => (CallKey::request(caller), result::outcome_of_result(&draft.members)),
            }
        }
        Origin::Reply(_, Purpose::TaskStatus(_)) | Origin::Notification(Notification::Task(_)) => {
            of_task(draft)?
        }
        _ => return None,
    };
    let decisions = &mut draft.report.decisions;
    let last = decisions.iter().rposition(|decision| decision.event == Event::Result);
    let is_interim = draft.members.text("resultType").as_deref() == Some("input_required");
    let interim = || {
        Verdict::new(
            Action::Allow,
            Check::Outcome,
            "the server asks for input, so the call is not complete",
        )
    };
    let verdict = last
        .map(|at| decisions.remove(at).verdict)
        .or_else(|| (is_interim && !is_withheld).then(interim));
    Some(CallEnd { call, outcome, verdict })
}
