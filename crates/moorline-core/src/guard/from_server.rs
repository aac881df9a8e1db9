//! Messages from the server, and news from its transport.

use bytes::Bytes;
use serde_json::value::RawValue;

use super::requests::{Open, Purpose};
use super::{Effect, Guard, MAX_OPEN};
use crate::Error;
use crate::message::{
    Flaw, Id, Kind, Message, Object, Role, ServerEvent, reply, single_line, split_batch,
};
use crate::text::excerpt;

/// The most bytes in the id of a server's request, which is kept until the client answers.
const MAX_ID: usize = 1024;

impl Guard {
    /// Takes one event from the transport.
    pub fn on_server(&mut self, event: ServerEvent) {
        self.moment += 1;
        match event {
            _ if self.closed.is_some() => {}
            ServerEvent::Message(line) if line.len() > self.settings.max_message => {
                self.refuse_server(Flaw::oversized(&line, self.settings.max_message), line);
            }
            ServerEvent::Message(line) => split_batch(&line).for_each(|bytes| self.receive(bytes)),
            ServerEvent::Failed(id, error) => self.abandon(&id, &error),
            ServerEvent::Rejected(id, body, otherwise) => {
                let body = Object::of_bytes(&body);
                let is_error = |error: &&RawValue| {
                    ["code", "message"].iter().all(|key| Object::of(Some(error)).has(key))
                };
                match body.get("error").filter(is_error) {
                    Some(error) if self.open.contains_key(&id) => {
                        self.receive(reply::raw_error(Some(&id), error.get()))
                    }
                    _ => self.abandon(&id, &otherwise),
                }
            }
            ServerEvent::SessionLost => self.session_lost(),
            ServerEvent::TurnedAway(id) => self.turned_away(&id),
            ServerEvent::Closed(error) => self.close(error),
        }
    }

    fn receive(&mut self, bytes: Bytes) {
        let message = match Message::read(&bytes) {
            _ if self.closed.is_some() => return,
            Ok(message) => message,
            Err(flaw) => return self.refuse_server(flaw, bytes.clone()),
        };
        let line = single_line(bytes.clone());
        match message.kind {
            Kind::Request(id, method) => self.server_request(id, &method, line),
            Kind::Notification(method) => {
                self.notice_notification(&method, &message.envelope);
                self.effects.push_back(Effect::ToClient(line));
            }
            Kind::Result(id, result) => self.result(id, &result, line),
            // The libraries would raise it as an error of Moorline's, in the server's words.
            Kind::Error(id, error) if let Some(error) = reply::without_mark(error) => {
                self.receive(reply::raw_error(id.as_ref(), &error))
            }
            Kind::Error(id, error) => match id.and_then(|id| self.open.remove_entry(&id)) {
                Some((id, open)) => self.error(&id, open, error, line),
                None => {
                    self.drop_message(
                        "server",
                        "it is an error whose id is not exactly that of an open request",
                    );
                    self.effects.push_back(Effect::Stray(line));
                }
            },
        }
    }

    fn refuse_server(&mut self, flaw: Flaw, line: Bytes) {
        let (id, has_method, why) = match flaw {
            Flaw::Noise(_) => {
                self.stray_lines += 1;
                self.note_buried_reply(&line);
                return self.effects.push_back(Effect::Stray(line));
            }
            Flaw::Broken(why) => (None, false, why),
            Flaw::Refused { id, has_method, why } => (id, has_method, why),
        };
        self.drop_message("server", &why);
        let error =
            Error::Connection(format!("the server sent a message that Moorline refuses: {why}."));
        match (id, has_method) {
            (Some(id), true) => {
                self.tell(reply::error(Some(&id), reply::INVALID_REQUEST, &why), Role::Other, None)
            }
            (None, true) => {}
            (Some(id), false) => self.abandon(&id, &error),
            // It may have been the reply to any of them, and no other will come.
            (None, false) => {
                let mut ids: Vec<_> = self
                    .open
                    .iter()
                    .filter(|(_, o)| !o.is_endless())
                    .map(|(id, _)| id.clone())
                    .collect();
                ids.sort();
                ids.iter().for_each(|id| self.abandon(id, &error));
            }
        }
    }

    fn server_request(&mut self, id: Id, method: &str, line: Bytes) {
        let why = if !self.handshake.greeted && self.identity.requires_report() && method != "ping"
        {
            "the server has not yet said who it is"
        } else if self.asked.len() >= MAX_OPEN {
            "too many of the server's requests are open"
        } else if id.size() > MAX_ID {
            "its id is too long"
        } else {
            self.asked.insert(id);
            return self.effects.push_back(Effect::ToClient(line));
        };
        self.refuse_server(
            Flaw::Refused { id: Some(id), has_method: true, why: why.to_owned() },
            line,
        );
    }

    fn notice_notification(&mut self, method: &str, envelope: &Object<'_>) {
        match method {
            "notifications/tools/list_changed" => self.listings.changed = self.moment,
            "notifications/cancelled" => {
                let Some(id) = envelope.object("params").get("requestId").and_then(Id::parse)
                else {
                    return;
                };
                // In the stateless era, this is also how a server ends a subscription.
                let subscription = self
                    .open
                    .get(&id)
                    .is_some_and(|open| matches!(open.purpose, Purpose::Listen(_)));
                if !self.asked.remove(&id) && subscription {
                    self.mark_cancelled(&id);
                }
            }
            _ => {}
        }
    }

    fn result(&mut self, id: Id, result: &Object<'_>, line: Bytes) {
        let Some(open) = self.open.get(&id) else {
            return self.drop_message("server", "its id is not exactly that of an open request");
        };
        if let Err(why) = check_keys(&open.purpose, result) {
            return self
                .refuse_server(Flaw::Refused { id: Some(id), has_method: false, why }, line);
        }
        if open.stateless && !matches!(open.purpose, Purpose::Discover) {
            self.overhear(result);
        }
        // It is gone if what was overheard has ended the session.
        let Some(open) = self.open.remove(&id) else { return };
        match open.purpose {
            Purpose::Initialize(_) | Purpose::Discover => self.greeted(id, open, result, line),
            Purpose::Page(listing) => self.page(*listing, result, line),
            Purpose::LaterPage => self.later_page(&id, result, line),
            Purpose::Call(tool) => self.call_result(&id, &tool, open.stateless, result, line),
            Purpose::Listen(_) | Purpose::Other => self.answer(&id, line),
        }
    }

    fn error(&mut self, id: &Id, open: Open, error: &RawValue, line: Bytes) {
        let relay = |id: &Id| single_line(reply::raw_error(Some(id), error.get()));
        self.answer(id, line);
        match open.purpose {
            Purpose::Initialize(_) => self.greeting_failed(&open, relay),
            Purpose::Discover => self.discovery_refused(&open, error, relay),
            Purpose::Page(listing) => {
                let code = Object::of(Some(error))
                    .get("code")
                    .map_or("?".into(), |code| excerpt(code.get(), 12));
                self.listing_failed(
                    *listing,
                    &format!("the server answered `tools/list` with the error {code}."),
                    relay,
                );
            }
            _ => {}
        }
    }
}

/// Refuses a result in which what the guard reads has a second reading.
fn check_keys(purpose: &Purpose, result: &Object<'_>) -> Result<(), String> {
    match purpose {
        Purpose::Initialize(_) | Purpose::Discover => {
            result.exact_keys(&["instructions", "serverInfo", "protocolVersion", "_meta"])?;
            result.object("serverInfo").exact_keys(&["name", "version"])
        }
        Purpose::Page(_) | Purpose::LaterPage => {
            result.exact_keys(&["tools", "nextCursor"])?;
            let tools = result.get("tools").filter(|tools| tools.get().starts_with('['));
            tools.map(drop).ok_or_else(|| "it has no list of `tools`".to_owned())
        }
        Purpose::Call(_) => {
            result.exact_keys(&["structuredContent", "isError", "resultType", "task"])
        }
        Purpose::Listen(_) | Purpose::Other => Ok(()),
    }
}
