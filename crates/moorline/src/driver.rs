//! The task behind a [`Connection`]: it feeds the guard and carries out its effects.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moorline_core::guard::{Decision, Effect, Guard, ToolReport};
use moorline_core::lock::Lock;
use moorline_core::message::Outgoing;
use moorline_core::policy::Action;
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::connection::Handles;
use crate::store::{Auditor, HeldStore, LockFile};
use crate::task::blocking;
use crate::transport::{Link, QUEUE};
use crate::{Connection, Error, Result, stderr};

/// How long open requests get once the client has sent its last message.
const LAST_ANSWERS: Duration = Duration::from_secs(4);
/// How long a transport gets to take leave of its server.
const LEAVE: Duration = Duration::from_secs(5);
/// How many messages may be due to the server before it is no longer read. It is far above what a
/// client alone can cause, so that a server that writes before it reads cannot be deadlocked.
const SERVER_BACKLOG: usize = 4 * moorline_core::guard::MAX_OPEN;

pub(crate) enum Input {
    Message(Bytes),
    End,
}

pub(crate) enum Control {
    Tools(oneshot::Sender<Vec<ToolReport>>),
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

/// The files that a session writes.
pub(crate) struct Files {
    pub lock: LockFile,
    pub held: HeldStore,
    pub auditor: Arc<Auditor>,
}

struct Driver {
    guard: Guard,
    files: Files,
    quiet: bool,
    input: mpsc::Receiver<Input>,
    output: mpsc::Sender<Bytes>,
    control: mpsc::UnboundedReceiver<Control>,
    status: watch::Sender<Status>,
    to_client: VecDeque<Bytes>,
    to_server: VecDeque<Outgoing>,
    /// An allowed call, which is logged while the server works on it and before anything more is read.
    unlogged: Option<Decision>,
    /// When to stop, once the client has sent its last message.
    deadline: Option<Instant>,
    stopped: bool,
}

pub(crate) fn spawn(
    guard: Guard,
    files: Files,
    link: Link,
    transport: Option<JoinHandle<()>>,
    quiet: bool,
) -> Connection {
    let (input_sender, input) = mpsc::channel(QUEUE);
    let (output, output_receiver) = mpsc::channel(QUEUE);
    let (control_sender, control) = mpsc::unbounded_channel();
    let (status, status_receiver) = watch::channel(Status::default());
    let (to_client, to_server) = (VecDeque::new(), VecDeque::new());
    let driver = Driver {
        guard,
        files,
        quiet,
        input,
        output,
        control,
        status,
        to_client,
        to_server,
        unlogged: None,
        deadline: None,
        stopped: false,
    };
    tokio::spawn(driver.run(link, transport));
    tokio::spawn(tick(control_sender.downgrade()));
    Connection(Arc::new(Handles {
        input: input_sender,
        output: Mutex::new(output_receiver),
        control: control_sender,
        status: status_receiver,
    }))
}

/// A task of its own, so that the driver's every wake-up does not poll a timer.
async fn tick(control: mpsc::WeakUnboundedSender<Control>) {
    loop {
        sleep(Duration::from_secs(1)).await;
        if control.upgrade().is_none_or(|control| control.send(Control::Tick).is_err()) {
            return;
        }
    }
}

impl Driver {
    async fn run(mut self, mut link: Link, transport: Option<JoinHandle<()>>) {
        self.relay(&mut link).await;

        self.input.close();
        self.control.close();
        self.guard.close(Error::Connection(
            "the session was closed before the server answered.".to_owned(),
        ));
        while let Ok(Input::Message(message)) = self.input.try_recv() {
            self.guard.on_client(&message);
        }
        self.apply().await;
        self.files.auditor.finish();
        let Self { output, to_client, status, .. } = self;
        let deliver = async {
            for message in to_client {
                let _ = output.send(message).await;
            }
        };
        let leave = async {
            let Link { outgoing, mut events } = link;
            drop(outgoing);
            if let Some(transport) = transport {
                let _ =
                    tokio::time::timeout(LEAVE, async { while events.recv().await.is_some() {} })
                        .await;
                transport.abort();
            }
            status.send_modify(|status| status.over = true);
        };
        tokio::join!(deliver, leave);
    }

    /// Moves messages until the session has to end. A side is read only while the other keeps up.
    async fn relay(&mut self, link: &mut Link) {
        let (opened, output) = (Instant::now(), self.output.clone());
        while !self.stopped
            && (self.deadline.is_none() || self.guard.owes_answers() || !self.to_server.is_empty())
        {
            let client_keeps_up = self.to_client.is_empty();
            tokio::select! {
                input = self.input.recv(), if client_keeps_up && self.to_server.is_empty() => match input {
                    Some(Input::Message(message)) => {
                        if self.guard.awaits_approval() {
                            self.reload_lock();
                        }
                        self.guard.on_client(&message);
                    }
                    Some(Input::End) => self.deadline = Some(Instant::now() + LAST_ANSWERS),
                    None => self.stopped = true,
                },
                event = link.events.recv(), if client_keeps_up && self.to_server.len() < SERVER_BACKLOG => match event {
                    Some(event) => self.guard.on_server(event),
                    None => self.guard.close(Error::Connection("the connection to the server has ended.".to_owned())),
                },
                permit = output.reserve(), if !client_keeps_up => {
                    permit.into_iter().zip(self.to_client.pop_front()).for_each(|(permit, message)| permit.send(message));
                }
                permit = link.outgoing.reserve(), if !self.to_server.is_empty() => {
                    permit.into_iter().zip(self.to_server.pop_front()).for_each(|(permit, message)| permit.send(message));
                }
                control = self.control.recv() => match control {
                    Some(Control::Tools(reply)) => _ = reply.send(self.guard.tools()),
                    Some(Control::Tick) => {
                        self.reload_lock();
                        self.guard.on_time(opened.elapsed().as_secs());
                        self.stopped = self.deadline.is_some_and(|deadline| Instant::now() > deadline);
                    }
                    Some(Control::Close) | None => self.stopped = true,
                },
            }
            self.apply().await;
            offer(&mut self.to_server, &link.outgoing);
            offer(&mut self.to_client, &self.output);
            // With nothing else to do, let the message go out before the log and the next wait are seen to.
            if self.input.is_empty() && link.events.is_empty() {
                tokio::task::yield_now().await;
            }
            self.flush_log();
        }
    }

    fn flush_log(&mut self) {
        if let Some(decision) = self.unlogged.take() {
            self.files.auditor.record(self.guard.identity().key(), &decision);
        }
    }

    /// Logs in order. Only an allowed call is left for the next flush.
    fn log(&mut self, decision: Decision) {
        self.flush_log();
        let can_wait = decision.event == "call" && decision.verdict.action == Action::Allow;
        self.unlogged = Some(decision);
        if !can_wait {
            self.flush_log();
        }
    }

    fn reload_lock(&mut self) {
        match self.files.lock.reload() {
            Ok(false) => {}
            Ok(true) => self.guard.on_lock(Ok(self.files.lock.current().clone())),
            Err(error) => stderr::notice(&format!(
                "{} The pins that were read before still hold.",
                error.message()
            )),
        }
    }

    async fn apply(&mut self) {
        while let Some(effect) = self.guard.next_effect() {
            match effect {
                Effect::ToServer(message) => self.to_server.push_back(message),
                Effect::ToClient(message) => self.to_client.push_back(message),
                Effect::Audit(decision) => self.log(decision),
                Effect::Notice(_) if self.quiet => {}
                Effect::Notice(text) => stderr::notice(&text),
                Effect::Stray(line) => stderr::stray(&line),
                Effect::Hold(label, held) => {
                    self.files.held.save(self.guard.identity().key(), &label, &held)
                }
                Effect::Record => {
                    let lock = self.record().await;
                    self.guard.on_lock(lock);
                }
                // The guard's own `close`, at the end of a session that went well, is no failure.
                Effect::Close(_) if self.input.is_closed() => {}
                Effect::Close(error) => {
                    self.status.send_modify(|status| status.failure = Some(error));
                    self.stopped = true;
                }
            }
        }
    }

    async fn record(&mut self) -> Result<Lock> {
        let file = self.files.lock.clone();
        let mut edit = blocking(move || file.begin()).await?;
        self.guard.record(&mut edit.lock);
        self.files.lock = blocking(move || edit.commit()).await?;
        Ok(self.files.lock.current().clone())
    }
}

/// Moves what fits from `backlog` to `queue`.
fn offer<T>(backlog: &mut VecDeque<T>, queue: &mpsc::Sender<T>) {
    while let Some(Ok(permit)) = (!backlog.is_empty()).then(|| queue.try_reserve()) {
        backlog.pop_front().into_iter().zip([permit]).for_each(|(item, permit)| permit.send(item));
    }
}
