//! A reply, request or notification of the server, on its way to the client.

use std::sync::Arc;

use bytes::Bytes;

use super::catalog::Catalog;
use super::context::{Basis, Context};
use super::decision::Decision;
use super::message_review::{Review, review};
use super::outcome::{Need, Outcome, Passed, Refusal, Route, Subject};
use super::permission::with_answer;
use super::question::can_be_asked;
use super::server_request::{Wanted, sampling_question};
use crate::message::{Id, as_text, reply};
use crate::policy::{Action, Check, Verdict};
use crate::session::{Answer, PageReply, Phase, Purpose, Ticket};
use crate::tool::{Side, Tool};

/// The most bytes that are checked on the thread that relays: of text that is screened, of a result
/// or its schema, and of a message that is only looked over.
const MAX_QUICK_SCREENED: usize = 2 << 10;
const MAX_QUICK_VALIDATED: usize = 32 << 10;
const MAX_QUICK: usize = 256 << 10;

/// A server is not asked for more while this many questions are open, so that it cannot bury the user.
const MAX_OPEN_QUESTIONS: usize = 16;

/// The error code by which a client says that its user refused.
const USER_REJECTED: i32 = -1;

pub(crate) struct ServerMessage {
    pub origin: Origin,
    pub(super) bytes: Bytes,
    /// The part of `bytes` that is the `result` or the `params`.
    pub(super) body: Bytes,
    /// Its place in the session's sequence.
    arrived: u64,
    pub(super) is_stateless: bool,
    /// How many things other than tools were held back when it was last checked.
    pub(super) held_texts: usize,
    /// What came of asking the user about it.
    pub(super) answer: Option<Answer>,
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
        Box::new(Self {
            origin,
            bytes,
            body,
            arrived,
            is_stateless,
            held_texts: 0,
            answer: None,
            review: None,
        })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    fn is_slow(&self, basis: &Basis) -> bool {
        let size = self.body.len();
        if size > MAX_QUICK_VALIDATED && basis.layers.looks_for_secrets() {
            return !matches!(self.origin, Origin::Notification(Notification::Other));
        }
        let to_validate = |tool: &Tool| match tool.schema_size(Side::Output) {
            Some(schema_size) => size.max(schema_size) > MAX_QUICK_VALIDATED,
            None => size > MAX_QUICK,
        };
        match &self.origin {
            Origin::Reply(
                _,
                Purpose::Initialize(_) | Purpose::Discover | Purpose::Items(..) | Purpose::Skill(_),
            ) => size > MAX_QUICK_SCREENED,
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

    #[cold]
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
    message.held_texts = context.held_texts;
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
    if let Origin::Request(id, method) = &message.origin
        && let Some(wanted) = Wanted::of(method)
        && let Some(verdict) = verdict_on_request(wanted, message.answer, context)
    {
        log.push(Decision::new(wanted.event(), verdict.clone()));
        match verdict.action {
            Action::Allow | Action::Warn => {
                let roots = context.basis.layers.roots_result().filter(|_| wanted == Wanted::Roots);
                if let Some(roots) = roots {
                    return Outcome::Refuse(Refusal::Server(reply::result(id, &roots)));
                }
            }
            Action::Ask => {
                let params = sampling_question(as_text(&message.body), &verdict, context.basis);
                message.review = Some(review);
                return message.wait(Need::Answer(params));
            }
            Action::Block => {
                // The server learns nothing of the policy, nor that the user was asked.
                let why = format!("Moorline blocked the request `{}`.", wanted.method());
                return Outcome::Refuse(Refusal::Server(reply::error(
                    Some(id),
                    USER_REJECTED,
                    &why,
                )));
            }
        }
    }

    let route = match (message.origin, review.refusal) {
        (Origin::Reply(Some(caller), _), Some(answer)) => {
            return Outcome::Refuse(match review.end {
                Some(end) => Refusal::Result(caller, answer, end),
                None => Refusal::Client(caller, answer),
            });
        }
        (Origin::Reply(caller, _), _) => Route::Reply(caller, review.news, review.end),
        (Origin::Page(caller, _), _) => Route::Reply(Some(caller), review.news, None),
        (Origin::Request(id, _), _) => Route::ServerRequest(id),
        (Origin::Notification(_), _) => Route::ServerNotification(review.end),
    };
    let passed = Passed::new(route, message.bytes);
    match review.rewritten {
        Some(rewritten) => Outcome::Rewrite(passed, rewritten),
        None => Outcome::Pass(passed),
    }
}

/// The policy's verdict on a request of the server, if it has the key for it.
#[cold]
fn verdict_on_request(
    wanted: Wanted,
    answer: Option<Answer>,
    context: &Context<'_>,
) -> Option<Verdict> {
    let verdict = wanted.verdict(&context.basis.layers)?;
    let verdict =
        with_answer(verdict, answer, || can_be_asked(&context.handshake.client_capabilities()));
    if verdict.action == Action::Ask && context.open_questions >= MAX_OPEN_QUESTIONS {
        return Some(Verdict::block(Check::Sampling, "too many questions to the user are open"));
    }
    Some(verdict)
}

#[cold]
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
    need.or(message.is_slow(context.basis).then_some(Need::Worker))
}
