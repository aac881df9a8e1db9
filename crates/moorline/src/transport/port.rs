//! A transport's end of a session.

use std::sync::Arc;

use moorline_core::message::{Outgoing, ServerEvent};

use crate::driver::Driver;

/// Once `outgoing` has ended, the transport takes leave of the server within a few seconds and returns.
pub(crate) struct Port {
    pub outgoing: Outbox,
    pub events: Events,
}

impl Port {
    pub fn new(driver: &Arc<Driver>) -> Self {
        Self { outgoing: Outbox(driver.clone()), events: Events(driver.clone()) }
    }
}

/// The messages for the server. Once this is dropped, so are they.
pub(crate) struct Outbox(Arc<Driver>);

impl Outbox {
    /// The next message; `None` once the session has ended. It is safe to cancel.
    pub fn next(&self) -> impl Future<Output = Option<Outgoing>> {
        self.0.next_for_server()
    }

    /// Whether the session has ended.
    pub fn is_closed(&self) -> bool {
        self.0.is_shutting_down()
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.0.abandon_server_queue();
    }
}

/// The way to the guard. Dropping it says that the transport has ended.
pub(crate) struct Events(Arc<Driver>);

impl Events {
    /// Hands `event` to the guard, and waits while that is behind. If it has gone, the event is dropped.
    pub fn report(&self, event: ServerEvent) -> impl Future<Output = ()> {
        self.0.on_server(event)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.0.on_transport_ended();
    }
}
