//! The phase of a session, its queues, and the tasks that wait for them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

use bytes::Bytes;
use moorline_core::Error;
use moorline_core::guard::Guard;
use moorline_core::message::{Outgoing, Role};

use super::active_guard::{ActiveGuard, Outlets};
use crate::queue::Queue;
use crate::workers::{Report, Workers};

/// How many bytes a client may send while its own queue is full. One that sends and receives in turn
/// could otherwise never get to its next read, and nobody could cancel a call that floods it.
const MAX_SENT_WHILE_BEHIND: usize = 1 << 20;
/// What each message counts for besides its bytes.
const MESSAGE_OVERHEAD: usize = 16 << 10;

/// A session goes through these in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Open,
    /// The guard has stopped. The client may exit as soon as it hears, so it hears nothing until the
    /// files are written.
    FinishingWrites,
    /// The transport ends its connection.
    ShuttingDown,
    Over,
}

/// What a task can wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaited {
    RoomForClientInput,
    RoomForServerInput,
    MessageForClient,
    MessageForServer,
    Stop,
    WritesFinished,
    TransportEnded,
    Over,
}

pub(super) struct State {
    to_client: Queue<Bytes>,
    /// What the client has sent since its queue became full.
    sent_while_behind: usize,
    to_server: Queue<Outgoing>,
    /// `None` once the session has stopped.
    active: Option<ActiveGuard>,
    workers: Workers,
    phase: Phase,
    failure: Option<Error>,
    has_transport_ended: bool,
    waiters: Vec<(Awaited, Waker)>,
}

impl State {
    pub fn new(active: ActiveGuard, workers: Workers) -> Self {
        Self {
            to_client: Queue::new(),
            sent_while_behind: 0,
            to_server: Queue::new(),
            active: Some(active),
            workers,
            phase: Phase::Open,
            failure: None,
            has_transport_ended: false,
            waiters: Vec::new(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    pub fn guard(&self) -> Option<&Guard> {
        self.active.as_ref().map(ActiveGuard::guard)
    }

    /// Whether the wait for `awaited` is over. A side is read only while the other keeps up. The guard
    /// answers some messages itself, so the client must keep up with its own queue too.
    pub fn has(&self, awaited: Awaited) -> bool {
        match awaited {
            Awaited::RoomForClientInput => {
                self.active.is_none()
                    || !self.to_server.is_full() && self.sent_while_behind < MAX_SENT_WHILE_BEHIND
            }
            Awaited::RoomForServerInput => self.active.as_ref().is_none_or(|active| {
                !self.to_client.is_full() && active.can_read_server(self.to_server.bytes())
            }),
            Awaited::MessageForClient => match self.phase {
                Phase::Open | Phase::ShuttingDown => !self.to_client.is_empty(),
                Phase::FinishingWrites => false,
                Phase::Over => true,
            },
            Awaited::MessageForServer => {
                !self.to_server.is_empty() || self.phase >= Phase::ShuttingDown
            }
            Awaited::Stop => self.phase != Phase::Open,
            Awaited::WritesFinished => !self.workers.is_writing(),
            Awaited::TransportEnded => self.has_transport_ended,
            Awaited::Over => self.phase == Phase::Over,
        }
    }

    /// Keeps `waker` until the wait for `awaited` is over, in place of any earlier one for that.
    pub fn wake_for(&mut self, awaited: Awaited, waker: &Waker) {
        match self.waiters.iter_mut().find(|(other, _)| *other == awaited) {
            Some((_, earlier)) => earlier.clone_from(waker),
            None => self.waiters.push((awaited, waker.clone())),
        }
    }

    /// The waker of a task whose wait is over.
    pub fn take_due_waker(&mut self) -> Option<Waker> {
        let index = self.waiters.iter().position(|(awaited, _)| self.has(*awaited))?;
        Some(self.waiters.swap_remove(index).1)
    }

    /// Gives the guard an input, and carries out the effects. Returns whether the session was open.
    pub fn feed(&mut self, input: impl FnOnce(&mut ActiveGuard)) -> bool {
        let Self { active: Some(active), to_client, to_server, workers, .. } = self else {
            return false;
        };
        // The caller may be the application, and a panic in a check must end only this session.
        let fed = catch_unwind(AssertUnwindSafe(|| {
            input(active);
            active.apply_effects(Outlets { to_client, to_server, workers })
        }));
        match fed {
            Ok(Ok(())) => self.stop_if_drained(),
            Ok(Err(error)) => self.fail(error),
            Err(_) => {
                self.active = None;
                self.fail(Error::Connection("the guard has panicked.".to_owned()));
            }
        }
        true
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.failure = Some(error);
        self.stop();
    }

    fn stop_if_drained(&mut self) {
        if self.active.as_ref().is_some_and(|active| active.has_drained(!self.to_server.is_empty()))
        {
            self.stop();
        }
    }

    /// Returns whether the session was open.
    pub fn on_client(&mut self, message: &Bytes) -> bool {
        if self.to_client.is_full() {
            self.sent_while_behind += message.len() + MESSAGE_OVERHEAD;
        }
        self.feed(|active| active.clocked().on_client(message))
    }

    pub fn on_tick(&mut self) {
        let client_keeps_up = !self.to_client.is_full();
        self.feed(|active| active.on_tick(client_keeps_up));
    }

    pub fn on_job_report(&mut self, report: Report) {
        match self.workers.on_report(report) {
            Ok(finished) => self.feed(|active| active.clocked().on_finished(finished)),
            Err(error) => self.feed(|active| active.clocked().close(error)),
        };
    }

    pub fn on_transport_ended(&mut self) {
        self.has_transport_ended = true;
        self.feed(|active| active.clocked().on_transport_ended());
    }

    /// The next message for the client.
    pub fn take_for_client(&mut self) -> Option<Bytes> {
        let message = self.to_client.pop();
        if !self.to_client.is_full() {
            self.sent_while_behind = 0;
        }
        message
    }

    /// The next message for the server.
    pub fn take_for_server(&mut self) -> Option<Outgoing> {
        let message = self.to_server.pop();
        self.stop_if_drained();
        message
    }

    pub fn abandon_server_queue(&mut self) {
        self.to_server.abandon();
        self.stop_if_drained();
    }

    /// Stops the guard, which answers each pending request with an error.
    #[cold]
    pub fn stop(&mut self) {
        if self.phase != Phase::Open {
            return;
        }
        self.phase = Phase::FinishingWrites;
        if let Some(active) = self.active.take() {
            let Self { to_client, to_server, workers, .. } = self;
            let close = || active.close(Outlets { to_client, to_server, workers });
            let _ = catch_unwind(AssertUnwindSafe(close));
        }
        // A request must not run once the client has been told that it failed.
        let is_request =
            |it: &Outgoing| matches!(it.role, Role::Request { .. } | Role::Initialize(_));
        self.to_server.remove_all(is_request);
        self.workers.stop();
    }

    /// Moves on to a later phase, once the session has stopped.
    pub fn enter(&mut self, phase: Phase) {
        self.stop();
        self.phase = phase;
    }
}
