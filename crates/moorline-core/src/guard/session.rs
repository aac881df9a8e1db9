//! The parts of one session, and the ways in which a message leaves it.

use std::collections::VecDeque;

use bytes::Bytes;

use super::Effect;
use crate::Error;
use crate::check::ClientRequest;
use crate::message::{Id, Role, reply, single_line};
use crate::session::{
    ClientRequests, Envelope, Expired, Framing, Handshake, Method, Purpose, Renewal, Sequence,
    ServerRequests, Tasks, Ticket, ToolCache, Upstream, UpstreamRequests,
};
use crate::settings::Settings;

pub(super) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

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
    framing: Framing,
    /// The most bytes of requests that are kept in case the server turns them away.
    max_retry_bytes: Option<usize>,
    seconds: u64,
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
            framing: Framing::new(settings.http),
            max_retry_bytes: settings.remote.then_some(settings.max_message),
            seconds: 0,
        }
    }

    pub fn seconds(&self) -> u64 {
        self.seconds
    }

    pub fn on_time(&mut self, seconds: u64) -> Vec<Expired> {
        self.seconds = seconds;
        self.upstream_requests.expire(seconds)
    }

    /// Sends the client a message that is not the answer to a pending request.
    pub fn send_to_client(&mut self, message: Bytes) {
        self.effects.push_back(Effect::ToClient(single_line(message)));
    }

    /// Gives the client `answer`, if the request has had none.
    pub fn answer(&mut self, ticket: &Ticket, answer: Bytes) {
        if self.client_requests.remove(ticket) {
            self.send_to_client(answer);
        }
    }

    /// Ends a request with `error`. One that was cancelled gets no answer.
    pub fn fail(&mut self, ticket: &Ticket, error: &Error) {
        if self.client_requests.is_wanted(ticket) {
            self.send_to_client(reply::failure(&ticket.id, error));
        }
        self.client_requests.remove(ticket);
    }

    /// Ends every pending request with `error`, or with the cause of its reply's loss.
    pub fn fail_all(&mut self, error: &Error) {
        let causes = self.upstream_requests.drain();
        for id in self.client_requests.drain() {
            let cause = causes.get(&id).filter(|_| !error.is_refusal());
            self.send_to_client(reply::failure(&id, cause.unwrap_or(error)));
        }
    }

    /// Sends one of the client's requests, as `bytes`.
    pub fn send_request(&mut self, subject: ClientRequest, bytes: Bytes, purpose: Purpose) {
        let request = &subject.request;
        let ticket = request.ticket.clone();
        self.client_requests.mark_sent(&ticket);
        if let Method::Listen { wants_tools } = request.method {
            self.client_requests.mark_subscription(&ticket, wants_tools);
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
