//! The channels between a `Connection` and the task that drives it.

use std::sync::Arc;

use bytes::Bytes;
use moorline_core::Error;
use moorline_core::guard::Catalog;
use moorline_core::policy::Policy;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

use crate::queue;

pub(crate) enum Input {
    Message(Bytes),
    /// The client will send no more.
    End,
}

pub(crate) enum Control {
    Catalog(oneshot::Sender<Arc<Catalog>>),
    ServerName(oneshot::Sender<Option<String>>),
    SetsRoots(oneshot::Sender<bool>),
    /// A policy file has been edited.
    Policy {
        loaded: Result<Arc<Policy>, Error>,
        is_managed: bool,
    },
    /// A second has passed.
    Tick,
    Close,
}

#[derive(Default)]
pub(crate) struct Status {
    pub failure: Option<Error>,
    /// Whether the transport has ended.
    pub over: bool,
}

/// The connection's ends.
pub(crate) struct Handles {
    pub input: mpsc::Sender<Input>,
    pub output: Mutex<mpsc::Receiver<Bytes>>,
    pub control: mpsc::UnboundedSender<Control>,
    pub status: watch::Receiver<Status>,
}

/// The driver's ends.
pub(crate) struct ClientSide {
    pub input: mpsc::Receiver<Input>,
    pub output: mpsc::Sender<Bytes>,
    pub control: mpsc::UnboundedReceiver<Control>,
    pub status: watch::Sender<Status>,
}

pub(crate) fn channels() -> (Handles, ClientSide) {
    let (input, output) = (queue::channel(), queue::channel());
    let (control, status) = (mpsc::unbounded_channel(), watch::channel(Status::default()));
    (
        Handles {
            input: input.0,
            output: Mutex::new(output.1),
            control: control.0,
            status: status.1,
        },
        ClientSide { input: input.1, output: output.0, control: control.1, status: status.0 },
    )
}
