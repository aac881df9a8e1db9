//! Messages from the client.

use bytes::Bytes;

use super::requests::{Envelope, Parcel, Purpose, Request};
use super::{Effect, Guard, MAX_OPEN};
use crate::message::{Flaw, Id, Kind, Message, Object, Role, reply, split_batch};

impl Guard {
    /// Takes one line from the client. Each message of a batch is checked and answered on its own.
    pub fn on_client(&mut self, line: &Bytes) {
        if line.len() > self.settings.max_message {
            return self.refuse_client(Flaw::oversized(line, self.settings.max_message));
        }
        for bytes in split_batch(line) {
            self.moment += 1;
            match Message::read(&bytes) {
                Ok(message) => self.admit(
                    &message,
                    Parcel { bytes: bytes.clone(), arrived: self.moment, retried: false },
                ),
                Err(flaw) => self.refuse_client(flaw),
            }
        }
    }

    fn refuse_client(&mut self, flaw: Flaw) {
        let is_request = matches!(flaw, Flaw::Refused { has_method: true, .. });
        let (id, code, why) = match flaw {
            Flaw::Noise(None) => {
                (None, reply::PARSE_ERROR, "it is not a JSON-RPC message".to_owned())
            }
            Flaw::Noise(id) => {
                (id, reply::INVALID_REQUEST, "it has no `jsonrpc` member".to_owned())
            }
            Flaw::Broken(why) => (None, reply::PARSE_ERROR, why),
            Flaw::Refused { id: Some(id), has_method: false, why } if self.asked.remove(&id) => {
                let error = format!("Moorline refused the client's reply: {why}.");
                self.tell(
                    reply::error(Some(&id), reply::INTERNAL_ERROR, &error),
                    Role::Other,
                    None,
                );
                return self.drop_message("client", &why);
            }
            Flaw::Refused { id, why, .. } => (id, reply::INVALID_REQUEST, why),
        };
        self.drop_message("client", &why);
        // With the id of an open request, the error would be taken for its answer.
        let id = id.filter(|id| is_request || !self.owed.contains(id));
        let error =
            reply::error(id.as_ref(), code, &format!("Moorline refused the message: {why}."));
        self.effects.push_back(Effect::ToClient(error));
    }

    fn admit(&mut self, message: &Message<'_>, parcel: Parcel) {
        match &message.kind {
            Kind::Request(id, _) => {
                if let Some(error) = &self.closed {
                    return self.effects.push_back(Effect::ToClient(reply::failure(id, error)));
                }
                let why = if self.owed.len() >= MAX_OPEN {
                    format!("{MAX_OPEN} requests are open already")
                } else if self.open.contains_key(id) || !self.owed.insert(id.clone()) {
                    "its id is that of a request that is still open".to_owned()
                } else {
                    return self.route(message, parcel);
                };
                self.refuse_client(Flaw::Refused { id: Some(id.clone()), has_method: true, why });
            }
            _ if self.closed.is_some() => {}
            Kind::Notification(_) => self.route(message, parcel),
            Kind::Result(id, _) | Kind::Error(Some(id), _) if self.asked.remove(id) => {
                self.tell(parcel.bytes, Role::Other, None);
            }
            Kind::Result(..) | Kind::Error(..) => {
                self.drop_message("client", "it answers no open request")
            }
        }
    }

    /// Routes a message that had to wait.
    pub(super) fn reconsider(&mut self, parcel: Parcel) {
        let bytes = parcel.bytes.clone();
        if let (Ok(message), None) = (Message::read(&bytes), &self.closed) {
            self.route(&message, parcel);
        }
    }

    fn route(&mut self, message: &Message<'_>, parcel: Parcel) {
        let params = message.envelope.object("params");
        match &message.kind {
            Kind::Request(id, method) => {
                let envelope = Envelope::of(&params).filter(|_| method != "initialize");
                self.request(Request {
                    id: id.clone(),
                    method,
                    params: &params,
                    envelope: envelope.as_ref(),
                    parcel,
                });
            }
            Kind::Notification(method) if method == "notifications/cancelled" => {
                self.cancel(&params, parcel)
            }
            Kind::Notification(_) if self.handshake.initializing => self.wait(None, parcel),
            Kind::Notification(method) => {
                let role = if method == "notifications/initialized" {
                    Role::Initialized
                } else {
                    Role::Other
                };
                self.tell(parcel.bytes, role, Some(method));
            }
            Kind::Result(..) | Kind::Error(..) => {}
        }
    }

    fn request(&mut self, request: Request<'_>) {
        if let Err(why) = request.params.exact_keys(match request.method {
            "tools/call" => &["name", "arguments", "_meta", "task"],
            "tools/list" => &["cursor", "_meta"],
            _ => &[],
        }) {
            self.owed.remove(&request.id);
            return self.refuse_client(Flaw::Refused {
                id: Some(request.id),
                has_method: true,
                why,
            });
        }
        let Some(request) = self.once_identified(request) else { return };
        match request.method {
            "initialize" | "server/discover" => self.greet(request),
            "tools/list" => self.list(request),
            "tools/call" => self.call(request),
            "subscriptions/listen" => {
                let wants_tools =
                    request.params.object("notifications").is_true("toolsListChanged");
                self.forward(request, Purpose::Listen(wants_tools), Vec::new());
            }
            _ => self.forward(request, Purpose::Other, Vec::new()),
        }
    }

    fn cancel(&mut self, params: &Object<'_>, parcel: Parcel) {
        let Some(id) = params.get("requestId").and_then(Id::parse) else { return };
        match self.open.get(&id) {
            Some(open) if open.own || open.cancelled => return,
            Some(_) => self.mark_cancelled(&id),
            // It has not been sent, and now never is.
            None if self.waiting.withdraw(&id) => return drop(self.owed.take(&id)),
            None if self.handshake.initializing => return,
            None => {}
        }
        self.tell(parcel.bytes, Role::Cancel(id), Some("notifications/cancelled"));
    }
}
