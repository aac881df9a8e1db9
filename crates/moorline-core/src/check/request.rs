//! The client's requests and notifications.

use bytes::Bytes;

use super::call::{self, Progress};
use super::context::Context;
use super::decision::{Decision, Event};
use super::item_request::{self, SecretScan, shown_name};
use super::item_rules::event_of;
use super::outcome::{Destination, Need, Outcome, Passed, Refusal, Route, Subject};
use super::permission::{Permit, Stop};
use super::question;
use super::result::{Block, blocked_reply};
use super::review::News;
use super::rounds::{self, Resumed, Returned};
use crate::Error;
use crate::message::{Object, reply};
use crate::policy::Verdict;
use crate::session::{Answer, CAPABILITIES, Freshness, Method, Phase, Purpose, Request, Round};
use crate::text::quote;

/// The longest id that the audit log gets.
const MAX_LOGGED_ID: usize = 256;

/// A request, and how far its checks have got.
pub(crate) struct ClientRequest {
    pub request: Request,
    /// Whether it has been sent once, and was turned away.
    pub is_retry: bool,
    pub permit: Permit,
    /// How many sessions the server had lost when it arrived.
    losses: u64,
    /// Its earlier round, until that has been taken up.
    returned: Option<Returned>,
    pub(super) logged_arguments: Option<String>,
    pub(super) progress: Progress,
    pub(super) secret_scan: Option<SecretScan>,
}

impl ClientRequest {
    pub fn new(request: Request, losses: u64, returned: Option<Returned>) -> Box<Self> {
        Box::new(Self {
            request,
            is_retry: false,
            permit: Permit::default(),
            losses,
            returned,
            logged_arguments: None,
            progress: Progress::default(),
            secret_scan: None,
        })
    }

    pub(super) fn set_answer(&mut self, answer: Answer) {
        self.permit.answer = Some(answer);
    }

    /// Its id for the audit log.
    pub fn logged_id(&self) -> Option<String> {
        let id = &self.request.ticket.id;
        (id.size() <= MAX_LOGGED_ID).then(|| id.as_json().to_owned())
    }

    /// The record of a verdict on a call, or on a request about an item.
    pub(super) fn decision(&self, verdict: Verdict, context: &Context<'_>) -> Decision {
        let name = self.request.subject_name().unwrap_or_default();
        let decision = match &self.request.method {
            Method::UseItem(it) => {
                Decision::on_tool(event_of(it.kind), &shown_name(name, context), verdict)
            }
            _ => Decision::on_tool(Event::Call, name, verdict),
        };
        Decision { request: self.logged_id(), arguments: self.logged_arguments.clone(), ..decision }
    }

    /// What it asks for, in a sentence.
    fn describe(&self, context: &Context<'_>) -> String {
        let name = self.request.subject_name().unwrap_or_default();
        match &self.request.method {
            Method::UseItem(it) => {
                format!(
                    "the request for the {} {}",
                    event_of(it.kind).as_str(),
                    quote(&shown_name(name, context))
                )
            }
            _ => format!("the call to {}", quote(name)),
        }
    }

    pub(super) fn pass(self: Box<Self>, destination: Destination) -> Outcome {
        let (bytes, is_edited) = (self.request.bytes.clone(), self.request.is_edited);
        let passed = Passed::new(Route::Request(self, destination), bytes.clone());
        if is_edited { Outcome::Rewrite(passed, bytes) } else { Outcome::Pass(passed) }
    }

    #[cold]
    pub(super) fn wait(self: Box<Self>, need: Need) -> Outcome {
        Outcome::Wait(Subject::Request(self), need)
    }

    #[cold]
    pub(super) fn refuse(&self, answer: Bytes) -> Outcome {
        Outcome::Refuse(Refusal::Client(self.request.ticket.clone(), answer))
    }

    fn fail(&self, error: &Error) -> Outcome {
        self.refuse(reply::failure(&self.request.ticket.id, error))
    }

    /// Answers it with an interim `result`, after which the client comes again.
    #[cold]
    fn next_round(&self, result: &str, round: Box<Round>) -> Outcome {
        let ticket = self.request.ticket.clone();
        let answer = reply::result(&ticket.id, result);
        Outcome::Pass(Passed::new(Route::Reply(Some(ticket), News::Round(round), None), answer))
    }

    /// The outcome for a call, or a request about an item, that does not go on now.
    #[cold]
    pub(super) fn stop(
        self: Box<Self>,
        stop: Stop,
        context: &Context<'_>,
        log: &mut Vec<Decision>,
    ) -> Outcome {
        match stop {
            Stop::Wait(need) => self.wait(need),
            Stop::Ask(verdict) => {
                let is_stateless = self.request.envelope.is_some();
                let round = is_stateless.then(|| rounds::asking_about(&self.request, &self.permit));
                let round = match round.transpose() {
                    Ok(round) => round,
                    Err(refusal) => return self.stop(Stop::Refuse(refusal, None), context, log),
                };
                let what = format!(
                    "{} of the server {}",
                    self.describe(context),
                    quote(context.identity.key())
                );
                let details = self.request.params().get("arguments");
                // The user must see all of a URI, though the log does not.
                let uri = self.request.params().get("uri");
                let params = question::params(
                    &what,
                    &verdict.reason,
                    uri.or(details),
                    &context.settings.secrets,
                );
                log.push(self.decision(verdict, context));
                match round {
                    Some(round) => self.next_round(&question::as_result(&params), round),
                    None => self.wait(Need::Answer(params)),
                }
            }
            Stop::Refuse(verdict, detail) => {
                let why = detail.as_deref().unwrap_or(&verdict.reason);
                let text = format!("Moorline blocked {}: {why}", self.describe(context));
                let block =
                    Block { text, has_run: false, is_stateless: self.request.envelope.is_some() };
                let as_error = !matches!(&self.request.method, Method::Call(call) if !call.as_task);
                log.push(self.decision(verdict, context));
                self.refuse(blocked_reply(&self.request.ticket.id, &block, as_error))
            }
        }
    }

    /// A server asks only a client that has declared roots, and the guard answers for any.
    #[cold]
    fn declare_roots(&mut self) {
        let request = &mut self.request;
        match (&request.method, &request.envelope) {
            (Method::Initialize(params), _)
                if !Object::of(params)
                    .object("capabilities")
                    .object("roots")
                    .is_true("listChanged") =>
            {
                request.set_param(&["capabilities", "roots", "listChanged"], Some("true"));
                request.method = Method::Initialize(request.params().with("_meta", None));
            }
            (_, Some(envelope))
                if request.may_have_rounds() && envelope.capabilities().get("roots").is_none() =>
            {
                request.set_param(&["_meta", CAPABILITIES, "roots"], Some("{}"));
            }
            _ => {}
        }
    }
}

pub(crate) struct ClientNotification {
    pub method: String,
    pub bytes: Bytes,
}

/// A server that keeps losing sessions would otherwise hold a request for ever.
pub(crate) fn session_lost_twice() -> Error {
    let why =
        "the server dropped its session twice in a row, and the request did not run. Try it again.";
    Error::Connection(why.to_owned())
}

/// Whether a request may go to the server, as far as the handshake is concerned.
enum Gate {
    Open,
    Wait,
    /// The client has skipped `initialize`.
    Closed,
}

fn gate(request: &Request, context: &Context<'_>) -> Gate {
    match (context.handshake.phase(), &request.method) {
        // The specification lets a client ping before `initialize` is answered.
        (Phase::Initializing { is_own: false, .. } | Phase::Answering, Method::Ping) => Gate::Open,
        (Phase::Initializing { .. } | Phase::Answering | Phase::Restoring(_), _) => Gate::Wait,
        (Phase::Identified, _) | (_, Method::Initialize(_)) => Gate::Open,
        (Phase::Lost, _) => Gate::Wait,
        (Phase::Unknown | Phase::Discovering, method) => {
            if matches!(method, Method::Ping | Method::Discover)
                || !context.identity.wants_server_info()
            {
                Gate::Open
            } else if request.envelope.is_some() {
                Gate::Wait
            } else {
                Gate::Closed
            }
        }
    }
}

pub(super) fn check(
    mut subject: Box<ClientRequest>,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) -> Outcome {
    let request = &subject.request;
    if context.handshake.losses() > subject.losses + 1 {
        return subject.fail(&session_lost_twice());
    }
    match gate(request, context) {
        Gate::Open => {}
        Gate::Wait => return subject.wait(Need::Handshake),
        Gate::Closed => {
            let why = "Moorline passes nothing on until the server has said who it is. Send `initialize` first.";
            return subject.refuse(reply::error(
                Some(&request.ticket.id),
                reply::INVALID_REQUEST,
                why,
            ));
        }
    }
    if let Some(returned) = subject.returned.take() {
        match rounds::resume(returned, &mut subject.request, &mut subject.permit) {
            Ok(Resumed::Continue) => {}
            Ok(Resumed::Release(result, round, verdict)) => {
                log.push(Decision::new(Event::Sampling, verdict));
                return subject.next_round(&result, round);
            }
            Err(verdict) => return subject.stop(Stop::Refuse(verdict, None), context, log),
        }
    }
    if context.basis.layers.sets_roots() {
        subject.declare_roots();
        if subject.request.has_input {
            rounds::replace_roots(&mut subject.request, &context.basis.layers);
        }
    }

    let request = &subject.request;
    let purpose = match &request.method {
        Method::UseItem(wanted) => {
            return item_request::check(wanted.clone(), subject, context, log);
        }
        Method::Call(call) => return call::check(call.clone(), subject, context, log),
        Method::ListTools(None) => return subject.pass(Destination::NewListing),
        Method::ListTools(Some(cursor)) => {
            let destination = Destination::Page(cursor.clone());
            return match context.tool_cache.freshness(request.ticket.arrived, true) {
                Freshness::Fresh => subject.pass(destination),
                Freshness::Stale => subject.wait(Need::Listing),
                Freshness::Unavailable(why) => subject.fail(&Error::Connection(why.to_owned())),
            };
        }
        Method::Initialize(params) => Purpose::Initialize(params.clone()),
        Method::Discover => Purpose::Discover,
        Method::ListItems(kind) => Purpose::Items(*kind, request.ticket.arrived),
        Method::Listen { .. } => {
            match item_request::filter_subscriptions(&mut subject, context, log) {
                Ok(()) => Purpose::Subscription,
                Err(need) => return subject.wait(need),
            }
        }
        Method::TaskResult(task) => Purpose::TaskResult(context.tasks.tool(task)),
        Method::TaskStatus(task) => Purpose::TaskStatus(context.tasks.tool(task)),
        Method::Configure(setting) => Purpose::Configure(setting.clone()),
        Method::Ping | Method::Other => Purpose::Other,
    };
    subject.pass(Destination::Server(purpose))
}

pub(super) fn check_notification(
    notification: ClientNotification,
    context: &Context<'_>,
) -> Outcome {
    if context.handshake.is_under_way() {
        return Outcome::Wait(Subject::Notification(notification), Need::Handshake);
    }
    let bytes = notification.bytes.clone();
    Outcome::Pass(Passed::new(Route::Notification(notification), bytes))
}
