//! Acting on the outcome of a check. This is the only place that forwards a message, and the only
//! one where a message waits.

use std::sync::Arc;

use bytes::Bytes;

use super::log::Topic;
use super::{Guard, State};
use crate::Error;
use crate::check::{
    self, CallEnd, Catalog, Context, Destination, ListingCheck, Need, News, Origin, Outcome,
    Passed, Refusal, Route, ServerMessage, Subject,
};
use crate::message::{Id, Object, Role, as_text, reply};
use crate::session::{CallKey, Envelope, Listing, ListingEnd, PageReply, Parked, Purpose, Ticket};

/// What a parked subject waits for. It fails if that does.
#[derive(PartialEq, Eq)]
pub(super) enum Awaited {
    Handshake,
    Lock,
    /// The answer to the question with this id. Nothing else lets the subject go on.
    Answer(Id),
    Other,
}

/// The subjects that wait, apart from those that a job has taken with it.
pub(super) struct Waiting {
    parked: Parked<(Subject, Awaited)>,
    /// Whether something has happened that may let one go on.
    is_woken: bool,
}

impl Waiting {
    pub fn new(max_bytes: usize) -> Self {
        Self { parked: Parked::new(max_bytes), is_woken: false }
    }

    /// Has every parked subject checked again, once the current input has been dealt with.
    pub fn wake(&mut self) {
        self.is_woken = true;
    }

    /// Takes out the subjects that `is_wanted` accepts.
    pub fn take(
        &mut self,
        is_wanted: impl Fn(&Subject, &Awaited) -> bool,
    ) -> Vec<(Subject, Awaited)> {
        let (mut all, mut taken) = (self.parked.take(), Vec::new());
        while let Some((subject, awaited)) = all.pop() {
            if is_wanted(&subject, &awaited) {
                taken.push((subject, awaited));
            } else {
                self.push(subject, awaited);
            }
        }
        taken
    }

    fn push(&mut self, subject: Subject, awaited: Awaited) {
        let size = subject.size();
        self.parked.push((subject, awaited), size);
    }
}

impl Guard {
    /// Checks `subject`, and acts on the outcome.
    pub(super) fn check(&mut self, subject: Subject) {
        let is_withdrawn = matches!(&subject, Subject::Request(it) if !self.session.client_requests.is_wanted(&it.request.ticket));
        if is_withdrawn || matches!(self.state, State::Closed(_)) {
            return;
        }
        let context = Context {
            settings: &self.settings,
            identity: &self.identity,
            basis: self.lock.basis(),
            catalog: &self.catalog,
            handshake: &self.session.handshake,
            tool_cache: &self.session.tool_cache,
            server_requests: &self.session.server_requests,
            tasks: &self.session.tasks,
            items: &self.session.items,
            usage: &self.session.usage,
            host_roots: &self.session.host_roots,
            held_texts: self.lock.held_texts(),
            open_questions: self.session.questions.count(),
            now: self.session.now(),
            lock_read: self.lock.last_read(),
            busy: self.jobs.busy(),
        };
        let mut decisions = Vec::new();
        let outcome = check::check(subject, &context, &mut decisions);
        for decision in decisions {
            let topic = Topic::of(decision.event);
            self.record(decision, topic);
        }
        match outcome {
            Outcome::Pass(passed) => self.forward(passed, None),
            Outcome::Rewrite(passed, rewritten) => self.forward(passed, Some(rewritten)),
            Outcome::Refuse(refusal) => self.refuse(refusal),
            Outcome::Wait(subject, need) => self.wait(subject, need),
        }
    }

    fn forward(&mut self, passed: Passed, rewritten: Option<Bytes>) {
        let (route, original) = passed.into_parts();
        let bytes = rewritten.unwrap_or(original);
        let session = &mut self.session;
        match route {
            Route::Request(request, Destination::Server(purpose)) => {
                session.send_request(*request, bytes, purpose)
            }
            Route::Request(request, Destination::NewListing) => {
                let (ticket, envelope) =
                    (request.request.ticket.clone(), request.request.envelope.clone());
                let listing = Listing::new(session.sequence.next(), Some(ticket), envelope);
                session.send_request(*request, bytes, Purpose::Listing(listing));
            }
            Route::Request(request, Destination::Page(cursor)) => {
                match session.tool_cache.take_read_ahead(&cursor) {
                    Some(mut page) => {
                        let ticket = request.request.ticket.clone();
                        session.client_requests.mark_sent(&ticket);
                        page.message = reply::with_id(&page.message, &ticket.id);
                        self.show_page(ticket, page, request.request.envelope.is_some());
                    }
                    None => session.send_request(*request, bytes, Purpose::LaterPage),
                }
            }
            Route::Notification(notification) => {
                let role = match notification.method.as_str() {
                    "notifications/initialized" => Role::Initialized,
                    _ => Role::Other,
                };
                session.send_to_server(bytes, role, Some(&notification.method));
            }
            Route::Catalog(catalog, listing) => self.use_catalog(catalog, listing),
            Route::Reply(caller, news, end) => self.forward_reply(caller, bytes, news, end),
            Route::ServerRequest(id) => {
                session.server_requests.insert(&id);
                session.send_to_client(bytes);
            }
            Route::ServerNotification(end) => {
                if let Some(end) = end {
                    self.end_call(end);
                }
                self.session.send_to_client(bytes);
            }
        }
    }

    fn forward_reply(
        &mut self,
        caller: Option<Ticket>,
        bytes: Bytes,
        news: News,
        end: Option<CallEnd>,
    ) {
        if let (News::Task(id, _), Some(caller)) = (&news, &caller) {
            self.session.calls.hand_over(&CallKey::request(caller), CallKey::task(id));
        }
        if let Some(end) = end {
            self.end_call(end);
        }
        let session = &mut self.session;
        let (bytes, news) = match news {
            News::Round(round) => (session.open_round(*round, &bytes), News::None),
            news => (bytes, news),
        };
        if let Some(caller) = &caller {
            session.answer(caller, bytes);
        }
        match news {
            News::None | News::Round(_) => {}
            News::Initialized => self.finish_handshake(caller.is_none()),
            News::Page { differs_from_catalog } => {
                session.tool_cache.note_page_shown();
                if differs_from_catalog {
                    session.tool_cache.mark_changed(session.sequence.next());
                }
            }
            News::Task(id, tool) => session.tasks.insert(&id, tool),
            News::Items(page) => self.on_item_page(page, caller.is_none()),
        }
    }

    #[cold]
    fn refuse(&mut self, refusal: Refusal) {
        match refusal {
            Refusal::Client(ticket, answer) => self.session.answer(&ticket, answer),
            Refusal::Result(ticket, answer, end) => {
                self.end_call(end);
                self.session.answer(&ticket, answer);
            }
            Refusal::Server(answer) => self.session.send_to_server(answer, Role::Other, None),
            Refusal::Listing(listing, error) => self.fail_listing(&listing, &error),
        }
    }

    /// Parks `subject`, and starts whatever will meet its need.
    #[cold]
    fn wait(&mut self, subject: Subject, need: Need) {
        let envelope = match &subject {
            Subject::Request(request) => request.request.envelope.as_ref(),
            _ => None,
        };
        let awaited = match need {
            Need::Worker => return self.start_check(subject),
            Need::Save(held) => return self.start_saving(held, Some(subject)),
            Need::Handshake => {
                if let Subject::Request(_) = subject {
                    self.start_handshake(envelope);
                }
                Awaited::Handshake
            }
            Need::Listing => {
                if self.session.tool_cache.start_own_listing() {
                    let listing =
                        Listing::new(self.session.sequence.next(), None, envelope.cloned());
                    let params = Envelope::params(envelope, None);
                    self.session.send_own_request(
                        "tools/list",
                        &params,
                        envelope,
                        Purpose::Listing(listing),
                    );
                }
                Awaited::Other
            }
            Need::Lock(update) => {
                self.sync_lock(update);
                Awaited::Lock
            }
            Need::Items(kind) => {
                self.start_item_listing(kind, envelope);
                Awaited::Other
            }
            Need::Answer(params) if self.waiting.parked.has_room() => {
                Awaited::Answer(self.ask(&params))
            }
            Need::Answer(_) | Need::Turn => Awaited::Other,
        };
        if self.waiting.parked.has_room() {
            return self.waiting.push(subject, awaited);
        }
        let why =
            "too many requests are waiting for the server, the lock or the user. Try again later.";
        self.give_up(subject, &Error::Connection(why.to_owned()));
    }

    /// Ends a subject that cannot wait any longer.
    pub(super) fn give_up(&mut self, subject: Subject, error: &Error) {
        match subject {
            Subject::Request(request) => self.session.fail(&request.request.ticket, error),
            Subject::Notification(_) => {}
            Subject::Listing(check) => {
                if let Some(listing) = &check.listing {
                    self.fail_listing(listing, error);
                }
            }
            Subject::Server(message) => match message.origin {
                // Without its reply, the session is neither open nor can it be opened again.
                Origin::Reply(_, Purpose::Initialize(_)) => self.close(error.clone()),
                Origin::Reply(Some(ticket), _) | Origin::Page(ticket, _) => {
                    self.session.fail(&ticket, error)
                }
                Origin::Request(id, _) => {
                    self.session.send_to_server(reply::failure(&id, error), Role::Other, None)
                }
                Origin::Reply(None, Purpose::Items(kind, _)) => {
                    self.end_item_listing(kind, ListingEnd::Failed)
                }
                Origin::Reply(None, _) | Origin::Notification(_) => {}
            },
        }
    }

    /// Checks the parked subjects again, oldest first, if anything has happened that they may wait for.
    /// Every input ends with this.
    pub(super) fn resume(&mut self) {
        while std::mem::take(&mut self.waiting.is_woken) {
            let mut parked = self.waiting.parked.take();
            // One that goes on may let an older one go on too, which then comes first.
            while !self.waiting.is_woken
                && let Some((subject, awaited)) = parked.pop()
            {
                match awaited {
                    Awaited::Answer(_) => self.waiting.push(subject, awaited),
                    Awaited::Handshake | Awaited::Lock | Awaited::Other => self.check(subject),
                }
            }
            self.waiting.parked.append(parked);
        }
        if !self.catalog.is_based_on(self.lock.basis()) && !self.jobs.busy().listing {
            self.check(Subject::Listing(ListingCheck::again(&self.catalog)));
        }
        if let State::Draining(error) = &self.state
            && !self.jobs.has_server_subjects()
            && !self.waiting.parked.iter().any(|(subject, awaited)| {
                subject.is_from_server() && !matches!(awaited, Awaited::Answer(_))
            })
        {
            self.close(error.clone());
        }
    }

    #[cold]
    fn use_catalog(&mut self, catalog: Arc<Catalog>, listing: Option<Box<Listing>>) {
        let previous = std::mem::replace(&mut self.catalog, catalog);
        self.waiting.wake();
        // A lock that has merely lost pins is left alone until they are needed: it may be in the
        // middle of a checkout.
        if let Some(update) = self.catalog.update()
            && (listing.is_some() || self.catalog.restores_pins())
        {
            self.write_lock_soon(update.clone());
        }
        let Some(listing) = listing else {
            if self.session.tool_cache.client_has_listed()
                && !self.catalog.shows_the_same_as(&previous)
            {
                self.session.announce_tools_changed();
            }
            return;
        };
        self.session.tool_cache.on_listed(&listing, self.session.sequence.next());
        if let (Some(ticket), Some(first)) = (&listing.caller, listing.replies().first()) {
            self.show_page(ticket.clone(), first.clone(), listing.envelope.is_some());
        }
    }

    /// Checks a page of tools that answers the client's request.
    #[cold]
    pub(super) fn show_page(&mut self, ticket: Ticket, page: PageReply, is_stateless: bool) {
        let message = page.message.clone();
        let result = Object::of(as_text(&message)).get("result").unwrap_or_default();
        let (origin, arrived) = (Origin::Page(ticket, page), self.session.sequence.next());
        self.check(Subject::Server(ServerMessage::new(
            origin,
            &message,
            result,
            arrived,
            is_stateless,
        )));
    }
}
