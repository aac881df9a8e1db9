//! A reply, request or notification of the server, on its way to the client.

use std::sync::Arc;

use bytes::Bytes;

use super::catalog::Catalog;
use super::context::{Basis, Context};
use super::decision::{Decision, Event, Report};
use super::outcome::{Need, Outcome, Passed, Refusal, Route, Subject};
use super::review::{Draft, Finished, News, without_marks};
use super::standing_text::ItemList;
use super::{handshake, page, result};
use crate::lock::LockUpdate;
use crate::message::{Id, as_text, edit, reply};
use crate::session::{PageReply, Phase, Purpose, Ticket};
use crate::tool::{Side, Tool};

/// The most bytes that are checked on the thread that relays: of text that is screened, of a result
/// or its schema, and of a message that is only looked over.
const MAX_QUICK_SCREENED: usize = 2 << 10;
const MAX_QUICK_VALIDATED: usize = 32 << 10;
const MAX_QUICK: usize = 256 << 10;

pub(crate) struct ServerMessage {
    pub origin: Origin,
    bytes: Bytes,
    /// The part of `bytes` that is the `result` or the `params`.
    body: Bytes,
    /// Its place in the session's sequence.
    arrived: u64,
    is_stateless: bool,
    review: Option<Review>,
}

pub(crate) enum Origin {
    /// A result, for this request of the client if there is one.
    Reply(Option<Ticket>, Purpose),
    Page(Ticket, PageReply),
    /// A request with this id and method.
    Request(Id, String),
    Notification(Notification),
}

/// The notifications that the checks tell apart.
pub(crate) enum Notification {
    /// The state of a task, with its tool if this session started it.
    Task(Option<Arc<Tool>>),
    /// The server acknowledges a subscription in which the client asks to hear of changed tools.
    ToolSubscription,
    Other,
}

/// What the checks made of the message.
struct Review {
    /// The message that goes on in its place, if any.
    rewritten: Option<Bytes>,
    /// The answer that the client gets instead, if the result is withheld.
    refusal: Option<Bytes>,
    report: Report,
    update: Option<LockUpdate>,
    news: News,
}

impl ServerMessage {
    /// `body` is a part of `bytes`.
    pub fn new(
        origin: Origin,
        bytes: &Bytes,
        body: &str,
        arrived: u64,
        is_stateless: bool,
    ) -> Box<Self> {
        let (body, bytes) = (bytes.slice_ref(body.as_bytes()), bytes.clone());
        Box::new(Self { origin, bytes, body, arrived, is_stateless, review: None })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    fn is_slow(&self) -> bool {
        let size = self.body.len();
        let to_validate = |tool: &Tool| match tool.schema_size(Side::Output) {
            Some(schema_size) => size.max(schema_size) > MAX_QUICK_VALIDATED,
            None => size > MAX_QUICK,
        };
        match &self.origin {
            Origin::Reply(_, Purpose::Initialize(_) | Purpose::Discover | Purpose::Items(_)) => {
                size > MAX_QUICK_SCREENED
            }
            Origin::Reply(
                _,
                Purpose::Call { tool, .. }
                | Purpose::TaskResult(Some(tool))
                | Purpose::TaskStatus(Some(tool)),
            )
            | Origin::Notification(Notification::Task(Some(tool))) => to_validate(tool),
            Origin::Page(..) => size > MAX_QUICK_VALIDATED,
            Origin::Notification(Notification::Other) => false,
            Origin::Reply(..) | Origin::Request(..) | Origin::Notification(_) => size > MAX_QUICK,
        }
    }

    fn wait(self: Box<Self>, need: Need) -> Outcome {
        Outcome::Wait(Subject::Server(self), need)
    }
}

pub(super) fn prepare(message: &mut ServerMessage, basis: &Basis, catalog: &Catalog) {
    message.review = Some(review(message, basis, catalog));
}

pub(super) fn check(
    mut message: Box<ServerMessage>,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) -> Outcome {
    if let Origin::Request(id, method) = &message.origin
        && let Some(why) = objection_to_request(id, method, context)
    {
        log.push(Decision::dropped("server", why));
        return Outcome::Refuse(Refusal::Server(reply::error(
            Some(id),
            reply::INVALID_REQUEST,
            why,
        )));
    }
    let mut review = match message.review.take() {
        Some(review) => review,
        None => match need_before_review(&message, context) {
            Some(need) => return message.wait(need),
            None => review(&message, context.basis, context.catalog),
        },
    };
    // After either wait for the lock, the message is reviewed again by what the lock then holds.
    if review.update.is_some() {
        return message.wait(Need::Lock(review.update));
    }
    if !review.report.held.is_empty() {
        if context.lock_read < message.arrived {
            return message.wait(Need::Lock(None));
        }
        let held = std::mem::take(&mut review.report.held);
        message.review = Some(review);
        return message.wait(Need::Save(held));
    }

    log.append(&mut review.report.decisions);
    let route = match (message.origin, review.refusal) {
        (Origin::Reply(Some(caller), _), Some(answer)) => {
            return Outcome::Refuse(Refusal::Client(caller, answer));
        }
        (Origin::Reply(caller, _), _) => Route::Reply(caller, review.news),
        (Origin::Page(caller, _), _) => Route::Reply(Some(caller), review.news),
        (Origin::Request(id, _), _) => Route::ServerRequest(id),
        (Origin::Notification(_), _) => Route::ServerNotification,
    };
    let passed = Passed::new(route, message.bytes);
    match review.rewritten {
        Some(rewritten) => Outcome::Rewrite(passed, rewritten),
        None => Outcome::Pass(passed),
    }
}

fn objection_to_request(id: &Id, method: &str, context: &Context<'_>) -> Option<&'static str> {
    if !context.handshake.is_identified()
        && context.identity.requires_server_info()
        && method != "ping"
    {
        Some("the server has not yet said who it is")
    } else if !context.server_requests.has_room_for(id) {
        Some("too many of the server's requests are open")
    } else {
        None
    }
}

fn need_before_review(message: &ServerMessage, context: &Context<'_>) -> Option<Need> {
    let is_answering = context.handshake.phase() == Phase::Answering;
    let need = match &message.origin {
        // Nothing is shown for the first time before it is pinned.
        Origin::Page(..) => context.catalog.need_of_lock(message.arrived, context),
        Origin::Reply(..) => None,
        Origin::Request(_, method) if method == "ping" => None,
        // What followed the reply to `initialize` must not overtake it.
        Origin::Request(..) | Origin::Notification(_) => is_answering.then_some(Need::Handshake),
    };
    need.or(message.is_slow().then_some(Need::Worker))
}

fn review(message: &ServerMessage, basis: &Basis, catalog: &Catalog) -> Review {
    let body = match &message.origin {
        Origin::Notification(Notification::Other) => "",
        _ => as_text(&message.body),
    };
    let mut draft = Draft::new(body, basis);
    let (mut body_key, mut refusal) = ("params", None);
    match &message.origin {
        Origin::Reply(caller, purpose) => {
            body_key = "result";
            if let (Err(block), Some(caller)) =
                (review_result(&mut draft, purpose, message.is_stateless), caller)
            {
                let as_task = matches!(purpose, Purpose::Call { as_task: true, .. });
                refusal = Some(result::blocked_reply(&caller.id, &block, as_task));
            }
        }
        Origin::Page(_, reply) => {
            body_key = "result";
            page::review(&mut draft, reply, catalog);
            if message.is_stateless || draft.members.has("ttlMs") {
                draft.forbid_caching();
            }
        }
        Origin::Request(_, method) if method == "sampling/createMessage" => {
            let tools = ItemList::SAMPLING_TOOLS;
            draft.screen(tools.key, |screen, json| screen.items(tools, json));
        }
        Origin::Notification(Notification::Task(tool)) => {
            draft.screen("inputRequests", |screen, json| screen.input_requests(json));
            result::review_task_status(&mut draft, tool.as_deref(), Event::Message, true);
        }
        Origin::Notification(Notification::ToolSubscription) => {
            if !draft.members.object("notifications").is_true("toolsListChanged") {
                draft.set(&["notifications", "toolsListChanged"], Some("true"));
            }
        }
        Origin::Request(..) | Origin::Notification(Notification::Other) => {}
    }
    let Finished { edited, report, update, news } = draft.finish();
    let rewritten =
        edited.map(|body| edit(as_text(&message.bytes), &[body_key], Some(&body)).into());
    Review { rewritten, refusal, report, update, news }
}

fn review_result(
    draft: &mut Draft<'_>,
    purpose: &Purpose,
    is_stateless: bool,
) -> Result<(), result::Block> {
    draft.screen("_meta", |_, meta| without_marks(meta));
    draft.screen("inputRequests", |screen, json| screen.input_requests(json));
    match purpose {
        Purpose::Initialize(_) => {
            handshake::review(draft);
            draft.news = News::Initialized;
        }
        Purpose::Discover => handshake::review(draft),
        Purpose::Items(kind) => {
            let list = ItemList::of(*kind);
            draft.screen(list.key, |screen, json| screen.items(list, json));
            draft.screen_fields("_meta");
        }
        Purpose::Call { tool, as_task } => {
            result::review_call(draft, tool, *as_task, is_stateless)?
        }
        Purpose::TaskResult(Some(tool)) => result::review_final(draft, tool, is_stateless)?,
        Purpose::TaskStatus(tool) => {
            result::review_task_status(draft, tool.as_deref(), Event::Result, is_stateless)
        }
        // The tools of a reply to these go to the client as a page, and not this way.
        Purpose::Listing(_) | Purpose::LaterPage => draft.set(&["tools"], Some("[]")),
        Purpose::TaskResult(None)
        | Purpose::Subscription
        | Purpose::Configure(_)
        | Purpose::Restore
        | Purpose::Other => {}
    }
    let has_screened_meta =
        matches!(purpose, Purpose::Initialize(_) | Purpose::Discover | Purpose::Items(_));
    if is_stateless && !has_screened_meta {
        draft.screen_server_info();
    }
    if draft.is_edited()
        && draft.members.has("ttlMs")
        && matches!(purpose, Purpose::Discover | Purpose::Items(_))
    {
        draft.forbid_caching();
    }
    Ok(())
}
