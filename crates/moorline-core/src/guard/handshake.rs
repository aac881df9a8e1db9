//! Who the server says it is: `initialize` in the handshake era, `server/discover` in the stateless one.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::pinning::{Greeting, Unsettled};
use super::requests::{Envelope, Open, Purpose, Request, lost_twice};
use super::{Decision, Effect, Guard, listing};
use crate::message::{Id, Object, Role, reply};
use crate::policy::{Action, Verdict};

const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
const UNSUPPORTED_PROTOCOL_VERSION: &str = "-32022";

#[derive(Default)]
pub struct State {
    /// Whether `initialize` is open. Everything else waits, and so keeps its order.
    pub initializing: bool,
    pub discovering: bool,
    /// Whether the server's name and version have passed.
    pub greeted: bool,
    /// The version that `initialize` agreed on.
    pub version: Option<Arc<str>>,
    /// The version of the latest request, if that was stateless.
    pub stateless: Option<Arc<str>>,
    /// The client's name. Definitions vary by client, so refusals are saved under it.
    pub client: String,
    /// The `params` of the `initialize` that succeeded.
    params: Option<String>,
    lost: bool,
    /// The server's latest report of itself, so that an unchanged one is not checked again.
    report: String,
}

impl Guard {
    /// Returns `request` if it may go on now. Otherwise it waits for the server to be identified,
    /// or is answered.
    pub(super) fn once_identified<'a>(&mut self, request: Request<'a>) -> Option<Request<'a>> {
        let state = &mut self.handshake;
        if state.client.is_empty() && request.envelope.is_some() {
            let info = request.params.object("_meta").object("io.modelcontextprotocol/clientInfo");
            state.client = format!("{} stateless", info.text("name").unwrap_or_default());
        }
        let unknown = !state.greeted && !matches!(request.method, "ping" | "server/discover");
        match state.params.as_ref().filter(|_| state.lost).cloned() {
            _ if state.initializing => {}
            _ if request.method == "initialize" => return Some(request),
            Some(params) => {
                state.initializing = true;
                self.ask("initialize", &params, None, Purpose::Initialize(params.clone()));
            }
            None if !unknown || !self.identity.wants_report() => return Some(request),
            None if request.envelope.is_none() => {
                let why = "Moorline passes nothing on until the server has said who it is. Send `initialize` first.";
                self.answer(
                    &request.id,
                    reply::error(Some(&request.id), reply::INVALID_REQUEST, why),
                );
                return None;
            }
            None if state.discovering => {}
            None => {
                state.discovering = true;
                let params = Envelope::params(request.envelope, None);
                self.ask("server/discover", &params, request.envelope, Purpose::Discover);
            }
        }
        self.wait(Some(request.id), request.parcel);
        None
    }

    /// Sends the client's `initialize` or `server/discover`.
    pub(super) fn greet(&mut self, request: Request<'_>) {
        let purpose = if request.method == "initialize" {
            self.handshake.initializing = true;
            self.handshake.client =
                request.params.object("clientInfo").text("name").unwrap_or_default().into_owned();
            Purpose::Initialize(request.params.with("_meta", None))
        } else {
            self.handshake.discovering = true;
            Purpose::Discover
        };
        self.forward(request, purpose, Vec::new());
    }

    pub(super) fn greeted(&mut self, id: Id, open: Open, result: &Object<'_>, line: Bytes) {
        let handshake = matches!(open.purpose, Purpose::Initialize(_));
        let stateless_report = result.object("_meta").get(SERVER_INFO).filter(|_| !handshake);
        if !self.hear(stateless_report.or(result.get("serverInfo"))) {
            return;
        }
        if let Purpose::Initialize(params) = open.purpose {
            self.handshake.params = Some(params);
            self.handshake.version = result.text("protocolVersion").map(Arc::from);
            self.handshake.lost = false;
            self.listings.changed = self.moment;
            if open.own {
                self.tell(
                    reply::request(None, "notifications/initialized", "{}"),
                    Role::Initialized,
                    None,
                );
            }
        }
        self.settle(Unsettled::Greeting(Greeting::new(id, result, line, handshake)));
    }

    /// Checks the report that a result of the stateless era may carry.
    pub(super) fn overhear(&mut self, result: &Object<'_>) {
        let report = result.object("_meta").get(SERVER_INFO);
        if report.is_some_and(|report| report.get() != self.handshake.report) {
            self.hear(report);
        }
    }

    /// Checks a report, and closes the session if it fails.
    fn hear(&mut self, report: Option<&RawValue>) -> bool {
        let (info, entry) = (Object::of(report), self.identity.key().to_owned());
        if let Err(error) =
            self.identity.hear(info.text("name").as_deref(), info.text("version").as_deref())
        {
            self.close(error);
            return false;
        }
        if entry != self.identity.key() {
            self.listings = listing::State { own: self.listings.own, ..listing::State::default() };
        }
        if !self.handshake.greeted {
            self.audit(
                "connect",
                None,
                Verdict::new(Action::Allow, "identity", "the server passed its checks"),
            );
        }
        self.handshake.greeted = true;
        self.handshake.report = report.map(RawValue::get).unwrap_or_default().to_owned();
        true
    }

    /// A greeting got no result. What waits for the guard's own gets `reply`; what waits for the
    /// client's takes its turn.
    pub(super) fn greeting_failed(&mut self, open: &Open, reply: impl Fn(&Id) -> Bytes) {
        self.greeting_over(matches!(open.purpose, Purpose::Initialize(_)));
        if open.own { self.fail_waiting(reply) } else { self.resume() }
    }

    pub(super) fn greeting_over(&mut self, handshake: bool) {
        *if handshake {
            &mut self.handshake.initializing
        } else {
            &mut self.handshake.discovering
        } = false;
    }

    /// The server answered `server/discover` with an error. That never ends the session, because
    /// the client may go on to try another version or the other era.
    pub(super) fn discovery_refused(
        &mut self,
        open: &Open,
        error: &RawValue,
        relay: impl Fn(&Id) -> Bytes,
    ) {
        let code = Object::of(Some(error)).get("code").map(RawValue::get);
        if !open.own || code == Some(UNSUPPORTED_PROTOCOL_VERSION) {
            return self.greeting_failed(open, relay);
        }
        match self.identity.clone().hear(None, None) {
            Ok(()) => {
                self.hear(None);
                self.greeting_over(false);
                self.resume();
            }
            Err(error) => {
                self.effects.push_back(Effect::Audit(Decision::refusal(&error)));
                self.greeting_failed(open, |id| reply::failure(id, &error));
            }
        }
    }

    pub(super) fn session_lost(&mut self) {
        (self.handshake.lost, self.handshake.greeted) = (true, false);
        self.handshake.report.clear();
        self.listings.changed = self.moment;
        self.asked.clear();
        for (id, parcel) in self.waiting.take() {
            match (parcel.renewed(self.moment), id) {
                (Some(parcel), id) => self.wait(id, parcel),
                (None, Some(id)) => self.fail(&id, &lost_twice()),
                (None, None) => {}
            }
        }
    }
}
