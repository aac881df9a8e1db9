//! The parts of one session, and the ways in which a message leaves it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::Effect;
use crate::Error;
use crate::check::{CallOutcome, ClientRequest, Decision, Ending, Event, KnownItems};
use crate::message::{Id, Object, Role, as_text, edit, elements, json_string, reply, single_line};
use crate::policy::{Action, Check, Verdict};
use crate::session::{
    CallKey, ClientRequests, Envelope, Expired, Framing, Handshake, Method, Nonces, Purpose,
    Questions, Renewal, Request, Round, Rounds, RunningCall, RunningCalls, Sequence,
    ServerRequests, Tasks, Ticket, ToolCache, Upstream, UpstreamRequests, Usage,
};
use crate::settings::Settings;
use crate::text::excerpt;

pub(super) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// The most roots of the host that a relative path is tried against, and the most bytes in one.
const MAX_HOST_ROOTS: usize = 256;
const MAX_ROOT: usize = 8 << 10;

pub(super) struct Session {
    pub effects: VecDeque<Effect>,
    pub sequence: Sequence,
    pub client_requests: ClientRequests<ClientRequest>,
    pub upstream_requests: UpstreamRequests,
    pub server_requests: ServerRequests,
    pub handshake: Handshake,
    pub renewal: Renewal,
    pub tool_cache: ToolCache,
    pub tasks: Tasks,
    pub items: KnownItems,
    pub nonces: Nonces,
    pub questions: Questions,
    pub rounds: Rounds,
    pub usage: Usage,
    pub calls: RunningCalls,
    /// The URIs of the roots that the host last gave the server.
    pub host_roots: Arc<[String]>,
    has_named_client: bool,
    framing: Framing,
    /// The most bytes of requests that are kept in case the server turns them away.
    max_retry_bytes: Option<usize>,
    seconds: u64,
    now: Duration,
}

impl Session {
    pub fn new(settings: &Settings) -> Self {
        Self {
            effects: VecDeque::new(),
            sequence: Sequence::default(),
            client_requests: ClientRequests::new(),
            upstream_requests: UpstreamRequests::new(
                settings.first_own_id,
                settings.handshake_timeout,
            ),
            server_requests: ServerRequests::default(),
            handshake: Handshake::default(),
            renewal: Renewal::default(),
            tool_cache: ToolCache::default(),
            tasks: Tasks::default(),
            items: KnownItems::default(),
            nonces: Nonces::new(settings.seed.clone()),
            questions: Questions::default(),
            rounds: Rounds::new(settings.max_message),
            usage: Usage::default(),
            calls: RunningCalls::default(),
            host_roots: Arc::default(),
            has_named_client: false,
            framing: Framing::new(settings.http),
            max_retry_bytes: settings.remote.then_some(settings.max_message),
            seconds: 0,
            now: Duration::ZERO,
        }
    }

    pub fn seconds(&self) -> u64 {
        self.seconds
    }

    /// How long the session has lasted.
    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn set_clock(&mut self, now: Duration) {
        self.now = now;
        self.tool_cache.set_clock(now);
    }

    /// Notes the first name that the client gives itself.
    pub fn note_client(&mut self, request: &Request) {
        if !self.has_named_client
            && let Some(info) = request.client_info()
            && let Some(name) = info.text("name")
        {
            let version = info.text("version").map(|version| excerpt(&version, 100));
            self.effects.push_back(Effect::Client(excerpt(&name, 100), version));
            self.has_named_client = true;
        }
    }

    /// Notes the roots in a result that the client sends the server, if it has any.
    pub fn note_host_roots(&mut self, result: &str) {
        if let Some(roots) = Object::of(result).get("roots") {
            let uris =
                elements(roots).filter_map(|root| Some(Object::of(root).text("uri")?.into_owned()));
            self.host_roots =
                uris.filter(|uri| uri.len() <= MAX_ROOT).take(MAX_HOST_ROOTS).collect();
        }
    }

    pub fn on_time(&mut self, seconds: u64) -> Vec<Expired> {
        self.seconds = seconds;
        self.upstream_requests.expire(seconds)
    }

    /// Sends the client a message that is not the answer to a pending request.
    pub fn send_to_client(&mut self, message: Bytes) {
        self.effects.push_back(Effect::ToClient(single_line(message)));
    }

    /// The record of how a call has ended, unless it has had one.
    pub fn end_call(&mut self, call: &CallKey, outcome: CallOutcome) -> Option<Decision> {
        let call = self.calls.remove(call)?;
        Some(self.result_record(call, outcome))
    }

    /// Logs how the call behind this request has ended, if there is one that is still running.
    pub fn log_call_end(&mut self, ticket: &Ticket, outcome: CallOutcome) {
        if let Some(record) = self.end_call(&CallKey::request(ticket), outcome) {
            self.effects.push_back(Effect::Audit(record));
        }
    }

    fn result_record(&self, call: RunningCall, outcome: CallOutcome) -> Decision {
        let reason = match outcome {
            CallOutcome::Ok => "the server answered",
            CallOutcome::Error => "the call failed, or got no answer",
            CallOutcome::Cancelled => "the call was cancelled",
        };
        Decision {
            tool: call.tool,
            request: call.request,
            ending: Some(Ending { outcome, duration: self.now.saturating_sub(call.sent) }),
            ..Decision::new(Event::Result, Verdict::new(Action::Allow, Check::Outcome, reason))
        }
    }

    /// Keeps `round`, and returns `answer` with its nonce as the state that the client sends back.
    #[cold]
    pub fn open_round(&mut self, round: Round, answer: &[u8]) -> Bytes {
        let nonce = self.nonces.next();
        let answer = edit(as_text(answer), &["result", "requestState"], Some(&json_string(&nonce)));
        self.rounds.insert(nonce, round, self.now);
        answer.into()
    }

    /// Gives the client `answer`, if the request has had none. A call whose result has not ended it
    /// by now has failed.
    pub fn answer(&mut self, ticket: &Ticket, answer: Bytes) {
        self.log_call_end(ticket, CallOutcome::Error);
        if self.client_requests.remove(ticket) {
            self.send_to_client(answer);
        }
    }

    /// Ends a request with `error`. One that was cancelled gets no answer.
    pub fn fail(&mut self, ticket: &Ticket, error: &Error) {
        self.log_call_end(ticket, CallOutcome::Error);
        if self.client_requests.is_wanted(ticket) {
            self.send_to_client(reply::failure(&ticket.id, error));
        }
        self.client_requests.remove(ticket);
    }

    /// Ends every pending request with `error`, or with the cause of its reply's loss.
    pub fn fail_all(&mut self, error: &Error) {
        for call in self.calls.drain() {
            self.effects.push_back(Effect::Audit(self.result_record(call, CallOutcome::Error)));
        }
        let causes = self.upstream_requests.drain();
        for id in self.client_requests.drain() {
            let cause = causes.get(&id).filter(|_| !error.is_refusal());
            self.send_to_client(reply::failure(&id, cause.unwrap_or(error)));
        }
    }

    /// Sends one of the client's requests, as `bytes`.
    pub fn send_request(&mut self, mut subject: ClientRequest, bytes: Bytes, purpose: Purpose) {
        for quota in subject.permit.quotas.drain(..) {
            self.usage.count(quota, self.now);
        }
        let request = &subject.request;
        let ticket = request.ticket.clone();
        self.client_requests.mark_sent(&ticket);
        match (&request.method, &purpose) {
            (Method::Listen { wants_tools }, _) => {
                self.client_requests.mark_subscription(&ticket, *wants_tools)
            }
            (Method::TaskResult(task), _) => {
                self.calls.hand_over(&CallKey::task(task), CallKey::request(&ticket))
            }
            (_, Purpose::Call { tool, .. }) => {
                let tool = Some(excerpt(tool.definition.subject.name(), 256));
                self.calls.insert(
                    &ticket,
                    RunningCall { tool, request: subject.logged_id(), sent: self.now },
                );
            }
            _ => {}
        }
        let role = self.start(&ticket.id, &purpose, request.is_repeatable, false);
        let (envelope, size) = (request.envelope.as_ref(), bytes.len());
        let headers = [&request.param_headers[..], &request.headers].concat();
        let outgoing = self.framing.request(bytes, role, envelope, headers, &self.handshake);
        self.effects.push_back(Effect::ToServer(outgoing));
        let caller = Some(ticket.clone());
        let upstream =
            Upstream { purpose, caller, is_own: false, is_stateless: envelope.is_some() };
        self.upstream_requests.insert(ticket.id.clone(), upstream);
        if let Some(max_bytes) = self.max_retry_bytes.filter(|_| !subject.is_retry) {
            self.client_requests.keep_for_retry(&ticket, subject, size, max_bytes);
        }
    }

    /// Sends a request of the guard's own. `params` is JSON text.
    pub fn send_own_request(
        &mut self,
        method: &str,
        params: &str,
        envelope: Option<&Envelope>,
        purpose: Purpose,
    ) {
        let as_text = self.client_requests.latest_id_is_text();
        let id = self.upstream_requests.own_id(as_text, |id| self.client_requests.has(id));
        let role = self.start(&id, &purpose, true, true);
        let headers = self.framing.own_headers(method, envelope.is_some());
        let bytes = reply::request(Some(&id), method, params);
        let outgoing = self.framing.request(bytes, role, envelope, headers, &self.handshake);
        self.effects.push_back(Effect::ToServer(outgoing));
        let caller = match &purpose {
            Purpose::Listing(listing) => listing.caller.clone(),
            _ => None,
        };
        let upstream = Upstream { purpose, caller, is_own: true, is_stateless: envelope.is_some() };
        self.upstream_requests.insert(id, upstream);
    }

    /// Moves the handshake on for a request that is about to be sent, and returns its role.
    fn start(&mut self, id: &Id, purpose: &Purpose, repeatable: bool, is_own: bool) -> Role {
        match purpose {
            Purpose::Initialize(_) => {
                self.handshake.on_initialize_sent(is_own);
                return Role::Initialize(id.clone());
            }
            Purpose::Discover => self.handshake.on_discover_sent(),
            _ => {}
        }
        Role::Request { id: id.clone(), repeatable }
    }

    /// Sends the server a notification with this method, or a reply.
    pub fn send_to_server(&mut self, message: Bytes, role: Role, method: Option<&str>) {
        self.upstream_requests.note_notification();
        let outgoing = self.framing.other(message, role, method, &self.handshake);
        self.effects.push_back(Effect::ToServer(outgoing));
    }

    /// Tells a client of the handshake era to list something again, by this notification.
    pub fn announce_changed(&mut self, method: &str) {
        if !self.framing.is_stateless() {
            self.send_to_client(reply::request(None, method, "{}"));
        }
    }

    /// Tells the client to list the tools again, in the way of its era.
    pub fn announce_tools_changed(&mut self) {
        let subscriptions = self.client_requests.tool_subscriptions();
        let mut all_params: Vec<_> = subscriptions
            .map(|id| format!(r#"{{"_meta":{{"{SUBSCRIPTION_ID}":{id}}}}}"#))
            .collect();
        if !self.framing.is_stateless() {
            all_params.push("{}".to_owned());
        }
        for params in all_params {
            self.send_to_client(reply::request(None, "notifications/tools/list_changed", &params));
        }
    }
}
