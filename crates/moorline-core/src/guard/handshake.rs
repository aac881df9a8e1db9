//! Learning who the server is, and renewing a session that it has lost.

use std::sync::Arc;

use bytes::Bytes;

use super::log::Topic;
use super::outcome::Awaited;
use super::{Effect, Guard};
use crate::Error;
use crate::check::{Decision, Event, Subject};
use crate::lock::{self, Held};
use crate::message::{Canonical, Id, Object, Role, reply};
use crate::policy::{Action, Check, Verdict};
use crate::session::{Envelope, Phase, Purpose, SERVER_INFO, Upstream};
use crate::text::quote;

const UNSUPPORTED_PROTOCOL_VERSION: i32 = -32022;

/// The longest name that is saved for `approve`.
const MAX_SERVER_NAME: usize = 1024;

impl Guard {
    /// Asks the server who it is for a request that has this envelope, unless that is under way.
    pub(super) fn start_handshake(&mut self, envelope: Option<&Envelope>) {
        let session = &mut self.session;
        if let Some(params) = session.handshake.renewal_params().map(str::to_owned) {
            session.send_own_request(
                "initialize",
                &params,
                None,
                Purpose::Initialize(params.clone()),
            );
        } else if session.handshake.phase() == Phase::Unknown {
            let params = Envelope::params(envelope, None);
            session.send_own_request("server/discover", &params, envelope, Purpose::Discover);
        }
    }

    pub(super) fn renew_session_if_due(&mut self) {
        let seconds = self.session.seconds();
        if self.session.handshake.phase() == Phase::Lost
            && self.session.renewal.start_attempt(seconds)
        {
            self.start_handshake(None);
        }
    }

    /// Checks who the server says it is in its reply to `id`, and returns whether that may go on.
    #[cold]
    pub(super) fn on_handshake_result(&mut self, id: &Id, result: &Object<'_>) -> bool {
        let Some(upstream) = self.session.upstream_requests.get(id) else { return false };
        let is_own = upstream.is_own;
        let (params, server_info) = match &upstream.purpose {
            Purpose::Initialize(params) => (Some(params.clone()), result.get("serverInfo")),
            _ => (None, result.object("_meta").get(SERVER_INFO).or(result.get("serverInfo"))),
        };
        let one_reading = result
            .exact_keys(&["instructions", "serverInfo", "protocolVersion", "_meta"])
            .and_then(|()| {
                Object::of(server_info.unwrap_or_default()).exact_keys(&["name", "version"])
            });
        if let Err(why) = one_reading {
            self.refuse_reply(id, &why);
            return false;
        }
        if !self.check_server_info(server_info) {
            return false;
        }
        self.note_capabilities(result);
        self.waiting.wake();
        let Some(params) = params else { return true };

        let version = result.text("protocolVersion").map(Arc::<str>::from);
        let agreed = self.session.handshake.version();
        if is_own && version.as_ref() != agreed {
            let spelled =
                |version: Option<&Arc<str>>| version.map_or("none".to_owned(), |it| quote(it));
            self.close(Error::Connection(format!(
                "the server lost its session, and now speaks the protocol version {} where the client has agreed on {}. Open a new session.",
                spelled(version.as_ref()),
                spelled(agreed)
            )));
            return false;
        }
        self.session.handshake.on_initialize_answered(params, version);
        self.session.tool_cache.mark_changed(self.session.sequence.next());
        true
    }

    /// The reply to `initialize` has passed its checks.
    #[cold]
    pub(super) fn finish_handshake(&mut self, is_renewal: bool) {
        let session = &mut self.session;
        let mut settings = Vec::new();
        if is_renewal && session.handshake.phase() == Phase::Answering {
            let method = "notifications/initialized";
            session.send_to_server(reply::request(None, method, "{}"), Role::Initialized, None);
            settings = session.renewal.requests();
        }
        session.handshake.on_reply_checked(settings.len());
        for (method, params) in settings {
            session.send_own_request(method, &params, None, Purpose::Restore);
        }
        self.waiting.wake();
    }

    #[cold]
    pub(super) fn on_setting_restored(&mut self, failure: Option<&str>) {
        if let Some(why) = failure {
            let reason = format!(
                "a subscription or the log level was not restored in the new session: {why}"
            );
            let verdict = Verdict::new(Action::Warn, Check::Transport, reason);
            self.record(Decision::new(Event::Connect, verdict), Topic::Findings);
        }
        self.session.handshake.on_setting_restored();
        self.waiting.wake();
    }

    /// A handshake got no result. If it was the guard's, the requests that waited for it get `answer`.
    /// If it was the client's, they take their turn.
    pub(super) fn on_handshake_failed(
        &mut self,
        upstream: &Upstream,
        answer: impl Fn(&Id) -> Bytes,
    ) {
        match upstream.purpose {
            Purpose::Initialize(_) => self.session.handshake.on_initialize_failed(),
            _ => self.session.handshake.on_discover_failed(),
        }
        if upstream.is_own {
            self.answer_those_waiting(answer);
        }
        self.waiting.wake();
    }

    fn answer_those_waiting(&mut self, answer: impl Fn(&Id) -> Bytes) {
        let is_waiting = |subject: &Subject, awaited: &Awaited| {
            *awaited == Awaited::Handshake && matches!(subject, Subject::Request(_))
        };
        for (subject, _) in self.waiting.take(is_waiting) {
            if let Subject::Request(request) = subject {
                let ticket = &request.request.ticket;
                self.session.answer(ticket, answer(&ticket.id));
            }
        }
    }

    /// The server answered the guard's `server/discover` with an error. That never ends the session,
    /// because the client may go on to try another version or the other era.
    pub(super) fn on_own_discovery_refused(
        &mut self,
        code: Option<i32>,
        answer: impl Fn(&Id) -> Bytes,
    ) {
        self.session.handshake.on_discover_failed();
        self.waiting.wake();
        if code == Some(UNSUPPORTED_PROTOCOL_VERSION) {
            return self.answer_those_waiting(answer);
        }
        match self.identity.clone().check_server_info(None, None) {
            Ok(()) => _ = self.check_server_info(None),
            Err(error) => {
                self.session.effects.push_back(Effect::Audit(Decision::refusal(&error)));
                self.answer_those_waiting(|id| reply::failure(id, &error));
            }
        }
    }

    /// Checks the `serverInfo` that any result of the stateless era may carry, if it has changed.
    pub(super) fn check_repeated_server_info(&mut self, result: &Object<'_>) -> bool {
        match result.object("_meta").get(SERVER_INFO) {
            Some(info) if !self.session.handshake.has_checked(info) => {
                self.check_server_info(Some(info))
            }
            _ => true,
        }
    }

    /// Checks the name and version that the server reports, and closes the session if they fail.
    fn check_server_info(&mut self, server_info: Option<&str>) -> bool {
        let info = Object::of(server_info.unwrap_or_default());
        let (name, version) = (info.text("name"), info.text("version"));
        let checked = self.identity.check_server_info(name.as_deref(), version.as_deref());
        if let Err(error) = checked.and_then(|()| self.follow_identity()) {
            if let (Error::ServerIdentity(_), Some(name)) = (&error, &name) {
                self.hold_new_name(name);
            }
            self.close(error);
            return false;
        }
        if !self.session.handshake.is_identified() {
            let verdict =
                Verdict::new(Action::Allow, Check::Identity, "the server passed its checks");
            self.record(Decision::new(Event::Connect, verdict), Topic::Findings);
            self.waiting.wake();
        }
        self.session.handshake.on_identified(server_info);
        true
    }

    /// The reported name may have picked another entry. What was known under the old one is dropped.
    pub(super) fn follow_identity(&mut self) -> Result<(), Error> {
        if self.lock.basis().entry.name != self.identity.key() {
            self.lock.switch_to(&self.identity, &self.settings)?;
            self.catalog = Arc::default();
            self.session.items.mark_changed(self.session.sequence.next());
            self.session.tool_cache.discard(self.session.sequence.next());
        }
        Ok(())
    }

    /// Saves a name that differs from the entry's `server_name`, so that `approve` can accept it.
    fn hold_new_name(&mut self, name: &str) {
        let Some(wanted) = self.identity.entry().server_name.as_deref() else { return };
        if wanted == name
            || name.len() > MAX_SERVER_NAME
            || self.settings.secrets.redact(name) != name
        {
            return;
        }
        let reason =
            format!("the server reports a name other than its `server_name`, {}", quote(wanted));
        let verdict = Verdict::block(Check::ServerName, reason);
        let held = Held::new(lock::Subject::ServerName, Canonical::string(name), &verdict);
        self.start_saving(vec![held], None);
    }
}
