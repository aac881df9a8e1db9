//! Reading what the server sends, and the news from its transport.

use bytes::Bytes;

use super::log::Topic;
use super::session::SUBSCRIPTION_ID;
use super::{Effect, Guard, State};
use crate::Error;
use crate::check::{Decision, Notification, Origin, ServerMessage, Subject, session_lost_twice};
use crate::message::{
    Flaw, FlawKind, Id, Kind, Message, Object, Role, ServerEvent, repair, reply, split_batch,
};
use crate::session::{Cancellation, Purpose, ServerRequests, Stray};

fn refused_message(why: &str) -> Error {
    Error::Connection(format!("the server sent a message that Moorline refuses: {why}."))
}

impl Guard {
    /// Takes one event from the transport.
    pub fn on_server(&mut self, event: ServerEvent) {
        match event {
            _ if !matches!(self.state, State::Open) => {}
            ServerEvent::Message(line) if line.len() > self.settings.max_message => {
                self.on_server_flaw(Flaw::oversized(&line, self.settings.max_message), &line);
            }
            ServerEvent::Message(line) => {
                for bytes in split_batch(&line) {
                    self.read_from_server(&bytes);
                    self.resume();
                }
            }
            ServerEvent::Failed(id, error) => self.abandon(&id, &error),
            ServerEvent::Rejected(id, body, otherwise) => self.on_rejected(&id, &body, &otherwise),
            ServerEvent::SessionLost => self.on_session_lost(),
            ServerEvent::TurnedAway(id) => self.on_turned_away(&id),
            ServerEvent::Closed(error) if error.is_refusal() => self.close(error),
            ServerEvent::Closed(error) => self.state = State::Draining(error),
        }
        self.resume();
    }

    /// The transport has ended, whether or not it has said why.
    pub fn on_transport_ended(&mut self) {
        let why = "the connection to the server has ended.";
        self.on_server(ServerEvent::Closed(Error::Connection(why.to_owned())));
    }

    fn read_from_server(&mut self, bytes: &Bytes) {
        if let Err(flaw) = self.on_server_message(bytes) {
            let repaired = repair(bytes, self.settings.max_message)
                .map_or(Err(flaw), |clear| self.on_server_message(&clear));
            if let Err(flaw) = repaired {
                self.on_server_flaw(flaw, bytes);
            }
        }
    }

    fn on_server_message(&mut self, bytes: &Bytes) -> Result<(), Flaw> {
        let Message { envelope, kind } = Message::read(bytes)?;
        let params = envelope.get("params").unwrap_or_default();
        let origin = match kind {
            Kind::Request(id, method) => Origin::Request(id, method.into_owned()),
            Kind::Notification(method) => {
                Origin::Notification(self.on_notification(&method, params))
            }
            Kind::Result(id, result) => {
                match self.session.upstream_requests.resolve(&id) {
                    Some(exact) if exact == id => self.on_result(&id, result, bytes),
                    Some(exact) => return self.on_server_message(&reply::with_id(bytes, &exact)),
                    None => self.on_unasked_reply(&id),
                }
                return Ok(());
            }
            Kind::Error(id, error) => {
                self.on_error_reply(id, error, bytes);
                return Ok(());
            }
        };
        let arrived = self.session.sequence.next();
        self.check(Subject::Server(ServerMessage::new(origin, bytes, params, arrived, false)));
        Ok(())
    }

    #[cold]
    fn on_error_reply(&mut self, id: Option<Id>, error: &str, bytes: &Bytes) {
        let Some(id) = id else {
            let why = "it is an error with no id";
            self.record(Decision::dropped("server", why), Topic::ServerMessages);
            self.session.effects.push_back(Effect::Stray(bytes.clone()));
            return self.on_reply_with_no_id(Stray::Spoiled, &format!("{why}, which is on stderr"));
        };
        match self.session.upstream_requests.resolve(&id) {
            Some(exact) => self.on_error(&exact, error, Some(bytes).filter(|_| exact == id)),
            None => {
                self.on_unasked_reply(&id);
                self.session.effects.push_back(Effect::Stray(bytes.clone()));
            }
        }
    }

    #[cold]
    fn on_unasked_reply(&mut self, id: &Id) {
        let why = "its id is not that of an open request";
        self.record(Decision::dropped("server", why), Topic::ServerMessages);
        let requests = &mut self.session.upstream_requests;
        if !requests.has_ended(id) && !requests.explain_by_notification() {
            requests.note_stray(Stray::UnknownId, refused_message(why));
        }
    }

    fn on_reply_with_no_id(&mut self, stray: Stray, why: &str) {
        if !self.session.upstream_requests.explain_by_notification() {
            self.session.upstream_requests.note_stray(stray, refused_message(why));
        }
    }

    #[cold]
    fn on_notification(&mut self, method: &str, params: &str) -> Notification {
        let session = &mut self.session;
        match method {
            "notifications/tools/list_changed" => {
                session.tool_cache.mark_changed(session.sequence.next())
            }
            "notifications/prompts/list_changed" => {
                session.items.prompts.mark_changed(session.sequence.next())
            }
            "notifications/skills/list_changed" | "notifications/resources/list_changed" => {
                session.items.skills.mark_changed(session.sequence.next())
            }
            "notifications/cancelled" => {
                let id = Object::of(params).get("requestId").and_then(Id::parse);
                if let Some(id) = &id {
                    self.withdraw_question_of_server(id);
                }
                let session = &mut self.session;
                // In the stateless era, this is also how a server ends a subscription.
                if let Some(id) = id
                    && !session.server_requests.remove(&id)
                    && session.client_requests.is_subscription(&id)
                    && let Cancellation::Sent { forgotten, .. } =
                        session.client_requests.cancel(&id)
                {
                    self.forget_cancelled(forgotten);
                }
            }
            "notifications/tasks" => {
                let task = Object::of(params).text("taskId").unwrap_or_default();
                return Notification::Task(session.tasks.tool(&task));
            }
            "notifications/subscriptions/acknowledged" => {
                let id =
                    Object::of(params).object("_meta").get(SUBSCRIPTION_ID).and_then(Id::parse);
                if id.is_some_and(|id| session.client_requests.subscribes_to_tools(&id)) {
                    return Notification::ToolSubscription;
                }
            }
            _ => {}
        }
        Notification::Other
    }

    #[cold]
    fn on_server_flaw(
        &mut self,
        Flaw { kind, id, has_method, reason, summary }: Flaw,
        line: &Bytes,
    ) {
        if kind == FlawKind::Noise {
            return self.on_noise(id, has_method, line);
        }
        self.record(Decision::dropped("server", &summary), Topic::ServerMessages);
        let requests = &mut self.session.upstream_requests;
        match (kind, id) {
            (FlawKind::Refused, Some(id)) if has_method => {
                let error = reply::error(Some(&id), reply::INVALID_REQUEST, &reason);
                self.session.send_to_server(error, Role::Other, None);
            }
            _ if has_method => {}
            (FlawKind::Refused, Some(id)) => {
                if let Some(id) = requests.resolve(&id) {
                    self.abandon(&id, &refused_message(&reason));
                }
            }
            (FlawKind::NoId { is_empty: true }, _) => {
                self.on_reply_with_no_id(Stray::EmptyResult, &reason)
            }
            (FlawKind::NoId { is_empty: false }, _) => {
                self.on_reply_with_no_id(Stray::Spoiled, &reason)
            }
            (_, Some(id)) => requests.note_spoiled_reply(&id, refused_message(&reason)),
            (_, None) => requests.note_stray(Stray::Spoiled, refused_message(&reason)),
        }
    }

    /// A line of noise may end in a reply, if the server left its own output without a line feed. It
    /// may also be a log of a reply that is about to come.
    fn on_noise(&mut self, id: Option<Id>, has_method: bool, line: &Bytes) {
        self.log.count_noise();
        self.session.effects.push_back(Effect::Stray(line.clone()));
        let rest = memchr::memmem::find(line, b"{\"").and_then(|at| line.get(at..));
        let (id, why) = match rest.map(Message::read) {
            Some(Ok(Message { kind: Kind::Result(id, _) | Kind::Error(Some(id), _), .. })) => {
                (id, "on one line with other output")
            }
            _ => match id.filter(|_| {
                !has_method
                    && Object::of_bytes(line).get("result").is_some_and(|it| it.starts_with('{'))
            }) {
                Some(id) => (id, "with no `jsonrpc` member"),
                None => return,
            },
        };
        let why = format!(
            "the server wrote its reply {why}; it is on stderr. A server must keep its stdout for MCP messages."
        );
        self.session.upstream_requests.note_spoiled_reply(&id, Error::Connection(why));
    }

    /// The server answered `id` with an HTTP error. If the body holds a JSON-RPC error, that is the answer.
    #[cold]
    fn on_rejected(&mut self, id: &Id, body: &Bytes, otherwise: &Error) {
        let body = split_batch(body).next().unwrap_or_default();
        let body = repair(&body, self.settings.max_message).unwrap_or(body);
        let is_error =
            |error: &&str| ["code", "message"].iter().all(|key| Object::of(error).has(key));
        match Object::of_bytes(&body).get("error").filter(is_error) {
            Some(error) => self.on_error(id, error, None),
            None => self.abandon(id, otherwise),
        }
    }

    #[cold]
    fn on_session_lost(&mut self) {
        self.session.handshake.on_session_lost();
        self.session.tool_cache.discard(self.session.sequence.next());
        self.session.items.mark_changed(self.session.sequence.next());
        self.session.server_requests = ServerRequests::default();
        self.renew_session_if_due();
    }

    /// The server did not run this request, so it may be sent once more.
    #[cold]
    fn on_turned_away(&mut self, id: &Id) {
        let session = &mut self.session;
        let caller =
            session.upstream_requests.get(id).and_then(|upstream| upstream.caller.as_ref());
        // A cursor does not outlive its session, so the client's listing starts over from its request.
        let Some(mut request) =
            caller.and_then(|caller| session.client_requests.take_retry(caller))
        else {
            return self.abandon(id, &session_lost_twice());
        };
        match session.upstream_requests.remove(id).map(|upstream| upstream.purpose) {
            Some(Purpose::Initialize(_)) => session.handshake.on_initialize_failed(),
            Some(Purpose::Discover) => session.handshake.on_discover_failed(),
            _ => {}
        }
        request.is_retry = true;
        self.check(Subject::Request(Box::new(request)));
        self.waiting.wake();
    }

    /// Refuses the reply to `id`, which has two readings.
    pub(super) fn refuse_reply(&mut self, id: &Id, why: &str) {
        self.record(Decision::dropped("server", why), Topic::ServerMessages);
        self.abandon(id, &refused_message(why));
    }
}
