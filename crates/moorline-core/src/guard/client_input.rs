//! Reading what the client sends.

use bytes::Bytes;

use super::log::Topic;
use super::{Guard, State};
use crate::Error;
use crate::check::{CallOutcome, ClientNotification, ClientRequest, Decision, Returned, Subject};
use crate::message::{Flaw, FlawKind, Id, Kind, Message, Object, Role, repair, reply, split_batch};
use crate::session::{Answer, Cancellation, Request, Ticket};

impl Guard {
    /// Takes one line from the client. Each message of a batch is checked and answered on its own.
    pub fn on_client(&mut self, line: &Bytes) {
        if line.len() > self.settings.max_message {
            return self.on_client_flaw(Flaw::oversized(line, self.settings.max_message));
        }
        for bytes in split_batch(line) {
            if let Err(flaw) = self.on_client_message(&bytes) {
                let repaired = repair(&bytes, self.settings.max_message)
                    .map_or(Err(flaw), |clear| self.on_client_message(&clear));
                if let Err(flaw) = repaired {
                    self.on_client_flaw(flaw);
                }
            }
            self.resume();
        }
    }

    fn on_client_message(&mut self, bytes: &Bytes) -> Result<(), Flaw> {
        let Message { envelope, kind } = Message::read(bytes)?;
        match (kind, &self.state) {
            (Kind::Request(id, _), State::Draining(error) | State::Closed(error)) => {
                self.session.send_to_client(reply::failure(&id, error));
            }
            (_, State::Draining(_) | State::Closed(_)) => {}
            (Kind::Request(id, method), State::Open) => {
                if let Err(why) = self.on_request(&id, &method, &envelope.object("params"), bytes) {
                    self.on_client_flaw(Flaw::refused(Some(id), true, why));
                }
            }
            (Kind::Notification(method), State::Open) if method == "notifications/cancelled" => {
                self.on_cancellation(&envelope.object("params"), bytes);
            }
            (Kind::Notification(method), State::Open) => {
                let notification =
                    ClientNotification { method: method.into_owned(), bytes: bytes.clone() };
                self.check(Subject::Notification(notification));
            }
            (Kind::Result(id, result), State::Open) => {
                self.on_client_reply(Some(id), Some(result), bytes)
            }
            (Kind::Error(id, _), State::Open) => self.on_client_reply(id, None, bytes),
        }
        Ok(())
    }

    /// `result` is `None` for an error.
    #[cold]
    fn on_client_reply(&mut self, id: Option<Id>, result: Option<&str>, bytes: &Bytes) {
        if id.as_ref().is_some_and(|id| self.session.server_requests.remove(id)) {
            self.session.note_host_roots(result.unwrap_or_default());
            return self.session.send_to_server(bytes.clone(), Role::Other, None);
        }
        let answer = result.map_or(Answer::Failed, |result| Answer::of(&Object::of(result)));
        if !id.is_some_and(|id| self.on_answer(&id, answer)) {
            let why = "it answers no open request";
            self.record(Decision::dropped("client", why), Topic::ClientMessages);
        }
    }

    fn on_request(
        &mut self,
        id: &Id,
        method: &str,
        params: &Object<'_>,
        bytes: &Bytes,
    ) -> Result<(), String> {
        let session = &mut self.session;
        if session.upstream_requests.get(id).is_some() {
            return Err("its id is that of a request that is still open".to_owned());
        }
        let ticket = Ticket { id: id.clone(), arrived: session.sequence.next() };
        let request = Request::read(ticket, method, params, bytes, self.settings.http)?;
        session.client_requests.insert(&request.ticket)?;
        session.note_client(&request);
        let losses = session.handshake.losses();
        let returned = if request.has_input { self.on_input(params) } else { None };
        self.check(Subject::Request(ClientRequest::new(request, losses, returned)));
        Ok(())
    }

    /// Takes up the input that a request brings. Returns its earlier round, if the guard had a part in that.
    #[cold]
    fn on_input(&mut self, params: &Object<'_>) -> Option<Returned> {
        let session = &mut self.session;
        if self.lock.basis().layers.roots_result().is_none() {
            for (_, response) in params.object("inputResponses").members() {
                session.note_host_roots(response);
            }
        }
        let nonce = params.text("requestState").filter(|state| session.nonces.claims(state))?;
        Some(match session.rounds.take(&nonce, session.now()) {
            Some(round) => Returned::Round(Box::new(round)),
            None => Returned::Spent,
        })
    }

    #[cold]
    fn on_cancellation(&mut self, params: &Object<'_>, bytes: &Bytes) {
        let Some(id) = params.get("requestId").and_then(Id::parse) else { return };
        match self.session.client_requests.cancel(&id) {
            Cancellation::Withdrawn => return self.withdraw_question_of_client(&id),
            Cancellation::AlreadyCancelled => return,
            Cancellation::Sent { ticket, forgotten } => {
                self.session.log_call_end(&ticket, CallOutcome::Cancelled);
                self.forget_cancelled(forgotten);
            }
            // The client cannot cancel what the guard has asked for.
            Cancellation::Unknown if self.session.upstream_requests.resolve(&id).is_some() => {
                return;
            }
            Cancellation::Unknown if self.session.handshake.is_under_way() => return,
            Cancellation::Unknown => {}
        }
        self.session.send_to_server(
            bytes.clone(),
            Role::Cancel(id),
            Some("notifications/cancelled"),
        );
    }

    /// Stops waiting for the reply to a request that was cancelled long ago.
    pub(super) fn forget_cancelled(&mut self, id: Option<Id>) {
        if let Some(id) = id {
            self.abandon(&id, &Error::Connection("the request was cancelled.".to_owned()));
        }
    }

    #[cold]
    fn on_client_flaw(&mut self, Flaw { kind, id, has_method, reason, summary }: Flaw) {
        self.record(Decision::dropped("client", &summary), Topic::ClientMessages);
        let (id, code) = match kind {
            FlawKind::Broken => (None, reply::PARSE_ERROR),
            FlawKind::Noise if id.is_none() => (None, reply::PARSE_ERROR),
            FlawKind::Noise | FlawKind::NoId { .. } | FlawKind::Refused => {
                (id, reply::INVALID_REQUEST)
            }
        };
        let is_request = has_method && kind == FlawKind::Refused;
        if !has_method && id.as_ref().is_some_and(|id| self.on_answer(id, Answer::Failed)) {
            return;
        }
        if let Some(id) = &id
            && kind == FlawKind::Refused
            && !is_request
            && self.session.server_requests.remove(id)
        {
            let error = format!("Moorline refused the client's reply: {reason}.");
            let error = reply::error(Some(id), reply::INTERNAL_ERROR, &error);
            return self.session.send_to_server(error, Role::Other, None);
        }
        // With the id of a pending request, the error would be taken for its answer.
        let id = id.filter(|id| is_request || !self.session.client_requests.has(id));
        let error =
            reply::error(id.as_ref(), code, &format!("Moorline refused the message: {reason}."));
        self.session.send_to_client(error);
    }
}
