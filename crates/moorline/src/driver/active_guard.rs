//! The guard of an open session, with its clock and its audit log.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moorline_core::Error;
use moorline_core::guard::{Effect, Guard};
use moorline_core::message::Outgoing;
use moorline_core::policy::Policy;
use tokio::time::Instant;

use crate::queue::Queue;
use crate::stderr;
use crate::store::{Auditor, SessionFiles};
use crate::workers::Workers;

/// How long pending requests get once the client has sent its last message.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(4);
/// A tick that took longer than this shows that the process was suspended.
const MAX_TICK: Duration = Duration::from_millis(1500);

/// How many bytes, beyond twice the largest message, may be due to the server before it is no longer
/// read. A client alone cannot cause that much, so a server that writes before it reads is not deadlocked.
const SERVER_BACKLOG_MARGIN: usize = 16 << 20;

/// What a session needs besides its guard and its transport.
pub(crate) struct Setup {
    pub files: Arc<SessionFiles>,
    pub auditor: Arc<Auditor>,
    pub max_message: usize,
    /// Whether to keep the guard's notices off stderr.
    pub quiet: bool,
}

/// Where the guard's messages and jobs go.
pub(super) struct Outlets<'a> {
    pub to_client: &'a mut Queue<Bytes>,
    pub to_server: &'a mut Queue<Outgoing>,
    pub workers: &'a mut Workers,
}

pub(super) struct ActiveGuard {
    guard: Guard,
    auditor: Arc<Auditor>,
    quiet: bool,
    max_server_backlog: usize,
    opened: Instant,
    last_tick: Instant,
    /// For how many seconds the server has been read. Only those count against its timeouts.
    seconds_reading: u64,
    /// When to stop, once the client has sent its last message.
    deadline: Option<Instant>,
}

impl ActiveGuard {
    pub fn new(guard: Guard, Setup { auditor, max_message, quiet, .. }: Setup) -> Self {
        let now = Instant::now();
        Self {
            guard,
            auditor,
            quiet,
            max_server_backlog: max_message.saturating_mul(2).saturating_add(SERVER_BACKLOG_MARGIN),
            opened: now,
            last_tick: now,
            seconds_reading: 0,
            deadline: None,
        }
    }

    /// The guard, with its clock set for an input.
    pub fn clocked(&mut self) -> &mut Guard {
        self.guard.set_clock(self.opened.elapsed());
        &mut self.guard
    }

    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Whether the server may be read while `backlog` bytes are due to it.
    pub fn can_read_server(&self, backlog: usize) -> bool {
        backlog < self.max_server_backlog && !self.guard.is_saturated()
    }

    pub fn start_draining(&mut self) {
        self.deadline = Some(Instant::now() + DRAIN_TIMEOUT);
    }

    /// Whether the client has sent its last message, and that has been dealt with or has had its time.
    pub fn has_drained(&self, is_server_behind: bool) -> bool {
        self.deadline.is_some_and(|deadline| {
            self.last_tick > deadline || !self.guard.awaits_answers() && !is_server_behind
        })
    }

    pub fn on_policy(&mut self, loaded: Result<Arc<Policy>, Error>, is_managed: bool) {
        match loaded {
            Ok(policy) => {
                self.clocked().on_policy_edited(&policy);
                self.auditor.set_policy(self.guard.identity().policy());
            }
            Err(error) if is_managed => self.clocked().close(error),
            Err(error) => self.clocked().on_policy_broken(&error),
        }
    }

    /// The server is not blamed for time in which its reply may have been waiting to be read.
    pub fn on_tick(&mut self, client_keeps_up: bool) {
        let now = Instant::now();
        let was_suspended = now - std::mem::replace(&mut self.last_tick, now) > MAX_TICK;
        if client_keeps_up && !was_suspended {
            self.seconds_reading += 1;
        }
        let seconds = self.seconds_reading;
        self.clocked().on_time(seconds);
    }

    /// The error says why the guard ends the session.
    pub fn apply_effects(&mut self, outlets: Outlets<'_>) -> Result<(), Error> {
        let mut outcome = Ok(());
        while let Some(effect) = self.guard.next_effect() {
            match effect {
                Effect::ToServer(message) => {
                    let size = message.bytes.len();
                    outlets.to_server.push(message, size);
                }
                Effect::ToClient(message) => {
                    let size = message.len();
                    outlets.to_client.push(message, size);
                }
                // A record is one append, which waits for no other process. It is written here so
                // that it is on disk before the message that it is about goes on.
                Effect::Audit(decision) => {
                    self.auditor.record(self.guard.identity().key(), &decision)
                }
                Effect::Client(name, version) => self.auditor.set_client(&name, version.as_deref()),
                Effect::Notice(_) if self.quiet => {}
                Effect::Notice(text) => stderr::notice(&text),
                Effect::Stray(line) => stderr::stray(&line),
                Effect::Run(job) => outlets.workers.start(job),
                Effect::Close(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Answers each pending request with an error.
    pub fn close(mut self, outlets: Outlets<'_>) {
        let why = "the session was closed before the server answered.";
        self.clocked().close(Error::Connection(why.to_owned()));
        // That the guard ends the session is no news here.
        let _ = self.apply_effects(outlets);
        self.auditor.finish();
    }
}
