//! The guard: a state machine between one client and one server.
//!
//! The caller feeds it inputs: [`Guard::on_client`], [`Guard::on_server`], [`Guard::on_finished`] and
//! [`Guard::on_time`]. Each leaves [`Effect`]s, which the caller carries out in order. Every request
//! of the client gets exactly one answer, unless the client cancels it.
//!
//! An input becomes a subject, `check` gives that an outcome, and `outcome.rs` acts on it.

mod client_input;
mod handshake;
mod items;
mod jobs;
mod lock_state;
mod log;
mod outcome;
mod questions;
mod reload;
mod replies;
mod server_input;
mod session;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub use jobs::{Files, Finished, Job, LockError};

use crate::Error;
use crate::check::CallEnd;
pub use crate::check::{CallOutcome, Catalog, Decision, Ending, Event, ToolReport};
use crate::lock::Lock;
use crate::message::{Object, Outgoing};
use crate::origin::Identity;
use crate::session::Expired;
pub use crate::settings::*;
use jobs::Jobs;
use lock_state::LockState;
use log::Log;
use outcome::Waiting;
use session::Session;

/// Something for the caller to do.
pub enum Effect {
    /// Send this to the server.
    ToServer(Outgoing),
    /// Send this to the client.
    ToClient(Bytes),
    /// Write this to the audit log, before the effects that follow.
    Audit(Decision),
    /// The client has said this name and version of itself, for the audit log.
    Client(String, Option<String>),
    /// Tell the user this. It is escaped already.
    Notice(String),
    /// The server wrote this line, which is no message. It belongs on stderr.
    Stray(Bytes),
    /// Run this on another thread, go on with other inputs, and report to [`Guard::on_finished`].
    Run(Job),
    /// End the session. Every pending request has had its answer.
    Close(Error),
}

/// Whether the session goes on.
enum State {
    Open,
    /// The server has gone for this reason, and what it sent last is still being checked.
    Draining(Error),
    Closed(Error),
}

/// The state of one session.
pub struct Guard {
    settings: Settings,
    identity: Identity,
    state: State,
    session: Session,
    lock: LockState,
    catalog: Arc<Catalog>,
    waiting: Waiting,
    jobs: Jobs,
    log: Log,
}

impl Guard {
    /// A guard for a session in which nothing has been sent. It fails if the server's pins are corrupt.
    pub fn new(identity: Identity, lock: Lock, settings: Settings) -> Result<Self, Error> {
        Ok(Self {
            state: State::Open,
            session: Session::new(&settings),
            lock: LockState::new(lock, &identity, &settings)?,
            catalog: Arc::default(),
            waiting: Waiting::new(settings.max_message),
            jobs: Jobs::default(),
            log: Log::default(),
            identity,
            settings,
        })
    }

    /// The next thing to do.
    pub fn next_effect(&mut self) -> Option<Effect> {
        self.session.effects.pop_front()
    }

    /// Who the server is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The name that the server reports. The client may have got less of it, after the screen.
    pub fn server_name(&self) -> Option<String> {
        Object::of(self.session.handshake.server_info()?).text("name").map(Into::into)
    }

    /// Whether the server gets the policy's `roots` in place of the host's.
    pub fn sets_roots(&self) -> bool {
        self.lock.basis().layers.roots_result().is_some()
    }

    /// The tools of the latest listing, with their verdicts.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    /// Whether the client is waiting for an answer that will come unasked.
    pub fn awaits_answers(&self) -> bool {
        self.session.client_requests.awaits_answers()
    }

    /// Whether so much is with the workers that the server should not be read for now.
    pub fn is_saturated(&self) -> bool {
        self.jobs.is_saturated(self.settings.max_message)
    }

    /// Tells the guard how long the session has lasted, by which limits, questions and a listing's
    /// `ttlMs` run out.
    pub fn set_clock(&mut self, elapsed: Duration) {
        self.session.set_clock(elapsed);
    }

    /// Tells the guard for how many seconds it has been reading the server, by which requests time
    /// out. Call it about once a second.
    pub fn on_time(&mut self, seconds: u64) {
        if matches!(self.state, State::Closed(_)) {
            return;
        }
        for expired in self.session.on_time(seconds) {
            match expired {
                Expired::TimedOut(id) => self.on_timeout(&id),
                Expired::ReplyLost(id, error) => self.abandon(&id, &error),
            }
        }
        for count in self.log.on_time(seconds) {
            self.report(count);
        }
        self.expire_questions();
        self.renew_session_if_due();
        self.sync_lock(None);
        self.resume();
    }

    /// Ends the session, and answers every pending request with `error`.
    #[cold]
    pub fn close(&mut self, error: Error) {
        if matches!(self.state, State::Closed(_)) {
            return;
        }
        for count in self.log.flush() {
            self.report(count);
        }
        if error.is_refusal() {
            self.session.effects.push_back(Effect::Audit(Decision::refusal(&error)));
        }
        self.session.fail_all(&error);
        self.session.effects.push_back(Effect::Close(error.clone()));
        self.waiting = Waiting::new(0);
        self.state = State::Closed(error);
    }

    /// Logs how a call has ended. If that is on record already, only a check's verdict is news.
    fn end_call(&mut self, CallEnd { call, outcome, verdict }: CallEnd) {
        match (self.session.end_call(&call, outcome), verdict) {
            (Some(record), None) => self.session.effects.push_back(Effect::Audit(record)),
            (Some(record), Some(verdict)) => self.report(Decision { verdict, ..record }),
            // A server can repeat the status of a task at will.
            (None, Some(verdict)) => {
                self.record(Decision::new(Event::Result, verdict), log::Topic::Findings)
            }
            (None, None) => {}
        }
    }

    /// Logs a decision and tells the user of it, unless too many of its kind have been logged of late.
    fn record(&mut self, decision: Decision, topic: log::Topic) {
        if self.log.admits(topic, &decision) {
            self.report(decision);
        }
    }

    fn report(&mut self, mut decision: Decision) {
        // A reason may quote a schema, in which the server may have repeated a secret.
        for text in decision.tool.iter_mut().chain([&mut decision.verdict.reason]) {
            if let Cow::Owned(redacted) = self.settings.secrets.redact(text) {
                *text = redacted;
            }
        }
        if let Some(notice) = log::notice(self.identity.key(), &decision) {
            self.session.effects.push_back(Effect::Notice(notice));
        }
        self.session.effects.push_back(Effect::Audit(decision));
    }
}
