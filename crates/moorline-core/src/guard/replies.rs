//! How a request to the server ends: with a result, with an error, or with no usable reply.

use std::sync::Arc;

use bytes::Bytes;

use super::log::Topic;
use super::session::SUBSCRIPTION_ID;
use super::{Effect, Guard};
use crate::Error;
use crate::check::{
    Decision, Event, ListingCheck, Origin, ServerMessage, Subject, check_result, without_marks,
};
use crate::message::{Id, Object, Role, reply};
use crate::session::{Envelope, Listing, ListingEnd, Page, PageReply, Phase, Purpose, Upstream};
use crate::settings::MAX_LISTING;
use crate::text::excerpt;

/// The error by which a server says that a call's headers do not match its tool.
const HEADER_MISMATCH: i32 = -32020;

/// The most bytes in all the listings that are under way at once.
const MAX_LISTINGS_UNDER_WAY: usize = 4 * MAX_LISTING;

impl Guard {
    /// `result` is a part of `message`.
    pub(super) fn on_result(&mut self, id: &Id, result: &str, message: &Bytes) {
        let Some(upstream) = self.session.upstream_requests.get(id) else { return };
        let is_handshake = matches!(upstream.purpose, Purpose::Initialize(_) | Purpose::Discover);
        let is_page = matches!(upstream.purpose, Purpose::Listing(_) | Purpose::LaterPage);
        // Most results are not looked into here, but only by their check.
        let is_read = is_handshake || is_page || upstream.is_stateless;
        let members = if is_read { Object::of(result) } else { Object::default() };
        let page = match is_page.then(|| Page::of(&members, message)).transpose() {
            Ok(page) => page,
            Err(why) => return self.refuse_reply(id, &why),
        };
        let is_accepted = if is_handshake {
            self.on_handshake_result(id, &members)
        } else {
            !upstream.is_stateless || self.check_repeated_server_info(&members)
        };
        let Some(upstream) = self.session.upstream_requests.remove(id).filter(|_| is_accepted)
        else {
            return;
        };

        let Upstream { purpose, caller, is_stateless, .. } = upstream;
        match (purpose, page, caller) {
            (Purpose::Listing(listing), Some(page), _) => {
                self.on_page(listing, page, &members, message)
            }
            (_, Some(page), Some(caller)) => {
                let reply = PageReply {
                    page: Arc::new(page),
                    message: message.clone(),
                    cursor: None,
                    has_dead_cursor: false,
                };
                self.show_page(caller, reply, is_stateless);
            }
            (Purpose::Restore, ..) => self.on_setting_restored(None),
            (purpose, _, caller) => {
                if let Purpose::Configure(setting) = &purpose {
                    self.session.renewal.note(setting.clone());
                }
                let (origin, arrived) =
                    (Origin::Reply(caller, purpose), self.session.sequence.next());
                self.check(Subject::Server(ServerMessage::new(
                    origin,
                    message,
                    result,
                    arrived,
                    is_stateless,
                )));
            }
        }
    }

    #[cold]
    fn on_page(
        &mut self,
        mut listing: Box<Listing>,
        page: Page,
        result: &Object<'_>,
        message: &Bytes,
    ) {
        match listing.add(page, result, message, self.catalog.pages()) {
            Ok(Some(_))
                if self.session.upstream_requests.listing_bytes() > MAX_LISTINGS_UNDER_WAY =>
            {
                let why = "too many listings are under way at once. Try again later.";
                self.fail_listing(&listing, &Error::Connection(why.to_owned()));
            }
            Ok(Some(cursor)) => {
                let envelope = listing.envelope.clone();
                let params = Envelope::params(envelope.as_ref(), Some(&cursor));
                self.session.send_own_request(
                    "tools/list",
                    &params,
                    envelope.as_ref(),
                    Purpose::Listing(listing),
                );
            }
            Ok(None) => {
                self.check(Subject::Listing(ListingCheck::new(listing, self.settings.http)))
            }
            Err(error) => self.fail_listing(&listing, &error),
        }
    }

    pub(super) fn fail_listing(&mut self, listing: &Listing, error: &Error) {
        if let Some(caller) = &listing.caller {
            self.session.fail(caller, error);
        }
        self.session.tool_cache.on_listing_failed(
            listing,
            error.message(),
            self.session.sequence.next(),
        );
        self.waiting.wake();
    }

    /// `message` is the reply that holds `error`, if that can go to the client as it is.
    pub(super) fn on_error(&mut self, id: &Id, error: &str, message: Option<&Bytes>) {
        let Some(upstream) = self.session.upstream_requests.remove(id) else { return };
        let members = Object::of(error);
        let code = members.get("code").and_then(|code| code.parse::<i32>().ok());
        // With the guard's marks, the libraries would raise it as an error of Moorline's.
        let mut edited = members.rewrite("data", without_marks);
        if upstream.caller.is_some()
            && let Some(found) =
                check_result(edited.as_deref().unwrap_or(error), false, self.lock.basis())
        {
            self.record(Decision::new(Event::Message, found.verdict), Topic::Calls);
            edited = found.redacted.or(edited);
        }
        let answer = |id: &Id| reply::raw_error(Some(id), edited.as_deref().unwrap_or(error));

        let session = &mut self.session;
        match upstream.purpose {
            // A client that reads only the first page would not have met this error.
            Purpose::Listing(listing) if !listing.replies().is_empty() => {
                return self
                    .check(Subject::Listing(ListingCheck::new(listing, self.settings.http)));
            }
            Purpose::Listing(listing) => {
                let code = excerpt(members.get("code").unwrap_or("?"), 12);
                let why = format!("the server answered `tools/list` with the error {code}.");
                session.tool_cache.on_listing_failed(&listing, &why, session.sequence.next());
                self.waiting.wake();
            }
            Purpose::Subscription
                if code == Some(reply::METHOD_NOT_FOUND)
                    && session.client_requests.subscribes_to_tools(id) =>
            {
                // The guard has declared `listChanged` for this server, so it serves the subscription.
                let params = format!(
                    r#"{{"_meta":{{"{SUBSCRIPTION_ID}":{id}}},"notifications":{{"toolsListChanged":true}}}}"#
                );
                return session.send_to_client(reply::request(
                    None,
                    "notifications/subscriptions/acknowledged",
                    &params,
                ));
            }
            Purpose::Call { .. } if code == Some(HEADER_MISMATCH) => {
                session.tool_cache.mark_changed(session.sequence.next())
            }
            Purpose::Items(kind, _) if upstream.is_own => {
                let end = match code {
                    Some(reply::METHOD_NOT_FOUND) => ListingEnd::UnknownMethod,
                    _ => ListingEnd::Failed,
                };
                self.end_item_listing(kind, end);
            }
            Purpose::Discover if upstream.is_own => self.on_own_discovery_refused(code, answer),
            Purpose::Initialize(_) | Purpose::Discover => {
                self.on_handshake_failed(&upstream, answer)
            }
            Purpose::Restore => {
                self.on_setting_restored(Some("the server answered with an error."))
            }
            _ => {}
        }
        if let Some(caller) = &upstream.caller {
            let as_it_came = message.filter(|_| edited.is_none() && caller.id == *id).cloned();
            self.session.answer(caller, as_it_came.unwrap_or_else(|| answer(&caller.id)));
        }
    }

    /// Ends a request that will get no usable reply.
    #[cold]
    pub(super) fn abandon(&mut self, id: &Id, error: &Error) {
        let Some(upstream) = self.session.upstream_requests.remove(id) else { return };
        match &upstream.purpose {
            Purpose::Initialize(_) if !upstream.is_own => return self.close(error.clone()),
            Purpose::Discover if error.is_refusal() => return self.close(error.clone()),
            Purpose::Initialize(_) | Purpose::Discover => {
                self.on_handshake_failed(&upstream, |id| reply::failure(id, error))
            }
            Purpose::Listing(listing) => self.fail_listing(listing, error),
            Purpose::Items(kind, _) if upstream.is_own => {
                self.end_item_listing(*kind, ListingEnd::Failed)
            }
            Purpose::Restore => self.on_setting_restored(Some(error.message())),
            _ => {}
        }
        if let Some(caller) = &upstream.caller {
            self.session.fail(caller, error);
        }
        if error.is_refusal() && self.log.admits(Topic::Findings, &Decision::refusal(error)) {
            self.session.effects.push_back(Effect::Audit(Decision::refusal(error)));
        }
    }

    /// Gives up on a handshake, or on a request of the guard's own, that has taken too long.
    pub(super) fn on_timeout(&mut self, id: &Id) {
        let Some(upstream) = self.session.upstream_requests.get(id) else { return };
        let what = match upstream.purpose {
            Purpose::Listing(_) => "list its tools",
            Purpose::Restore | Purpose::Items(..) => "answer",
            _ => "finish the handshake",
        };
        let clue = match self.log.noise_lines() {
            0 => "Check that it is an MCP server and that it is not waiting for input.".to_owned(),
            lines => {
                format!("It wrote {lines} lines that are not MCP messages; they are on stderr.")
            }
        };
        let seconds = self.settings.handshake_timeout;
        let error = Error::Connection(format!("the server did not {what} in {seconds} s. {clue}"));
        match upstream.purpose {
            // A server of the handshake era may ignore a probe and still answer `initialize`.
            Purpose::Discover if self.session.handshake.phase() == Phase::Discovering => {
                return self.close(error);
            }
            // The specification forbids cancelling `initialize`.
            Purpose::Initialize(_) => {}
            _ if upstream.is_own => {
                let method = "notifications/cancelled";
                let params = format!(r#"{{"requestId":{id},"reason":"The request timed out."}}"#);
                self.session.send_to_server(
                    reply::request(None, method, &params),
                    Role::Cancel(id.clone()),
                    Some(method),
                );
            }
            _ => {}
        }
        self.abandon(id, &error);
    }
}
