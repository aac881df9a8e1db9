//! The only way out of a sandbox's network: a name server, and a relay for TCP connections.
//!
//! The core's [`Gate`] decides. Whatever a server does, the relay holds a bounded number of
//! lookups, connections and bytes, so a stalled or flooding server holds up only itself.

mod refusals;
mod splice;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use moorline_core::policy::Action;
use moorline_core::policy::sandbox::{DnsAnswer, DnsQuery, Gate, Lookup};
use moorline_core::secret::Secrets;
use moorline_sandbox::Sockets;
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::{JoinHandle, JoinSet};

use self::splice::Dialler;
use super::Context;

/// More connections wait in the kernel's queue until one closes.
const MAX_CONNECTIONS: usize = 128;
const BACKLOG: u32 = 1024;
/// A query beyond either limit is dropped, and the server's resolver asks again.
const MAX_LOOKUPS: usize = 16;
const MAX_QUERIES_FOR_A_NAME: usize = 256;
const MAX_QUERY: usize = 512;
/// How long a listener rests when this process has no descriptor left.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// A running relay. Dropping this closes it, with all its connections.
pub(crate) struct Relay(JoinHandle<()>);

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// What the relay's tasks tell its loop.
enum Event {
    Accepted(TcpStream, OwnedSemaphorePermit),
    /// The sandbox's network refused a connection, since nothing listens there.
    Refused(SocketAddr),
    Resolved(String, Vec<IpAddr>),
    /// A granted host did not take a connection.
    Unreachable(String),
}

struct State {
    gate: Gate,
    secrets: Secrets,
    context: Context,
    dialler: Arc<Dialler>,
    name_server: UdpSocket,
    /// Sockets in the sandbox's network, for the listeners of names that are not resolved yet.
    unbound: Vec<OwnedFd>,
    /// The queries that wait for each lookup, with their senders.
    waiting: HashMap<String, Vec<(Vec<u8>, SocketAddr)>>,
    connections: Arc<Semaphore>,
    events: mpsc::Sender<Event>,
    tasks: JoinSet<()>,
}

impl Relay {
    pub fn start(
        gate: Gate,
        sockets: Sockets,
        secrets: Secrets,
        context: Context,
    ) -> io::Result<Self> {
        let (events, incoming) = mpsc::channel(16);
        let mut state = State {
            gate,
            secrets,
            context,
            dialler: Arc::new(Dialler::new()),
            name_server: UdpSocket::from_std(sockets.name_server.into())?,
            unbound: sockets.unbound,
            waiting: HashMap::new(),
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            events,
            tasks: JoinSet::new(),
        };
        for socket in sockets.packets {
            let mut refusals = refusals::Refusals::new(socket)?;
            let events = state.events.clone();
            state.tasks.spawn(async move {
                while let Ok(dialled) = refusals.next().await {
                    let _ = events.send(Event::Refused(dialled)).await;
                }
            });
        }
        for socket in sockets.listeners {
            state.accept_from(TcpListener::from_std(socket.into())?);
        }
        Ok(Self(tokio::spawn(state.run(incoming))))
    }
}

impl State {
    async fn run(mut self, mut events: mpsc::Receiver<Event>) {
        let mut buffer = [0; MAX_QUERY];
        loop {
            tokio::select! {
                received = self.name_server.recv_from(&mut buffer) => if let Ok((length, sender)) = received {
                    self.on_query(buffer.get(..length).unwrap_or_default(), sender).await;
                },
                Some(event) = events.recv() => match event {
                    Event::Accepted(stream, permit) => self.on_connection(stream, permit),
                    Event::Refused(dialled) => self.refuse(self.gate.refusal(dialled)),
                    Event::Resolved(name, answer) => self.on_resolved(&name, &answer).await,
                    Event::Unreachable(reason) => _ = self.notify(reason),
                },
                Some(_) = self.tasks.join_next() => {}
            }
        }
    }

    /// Tells the user, unless that has been done. Returns what was said.
    fn notify(&mut self, reason: String) -> Option<String> {
        let report = self.gate.report(self.secrets.redact(&reason).into_owned())?;
        (self.context.notice)(&report);
        Some(report)
    }

    fn refuse(&mut self, reason: String) {
        if let Some(report) = self.notify(reason) {
            (self.context.audit)(Action::Block, &report);
        }
    }

    async fn on_query(&mut self, bytes: &[u8], sender: SocketAddr) {
        let Some(query) = DnsQuery::parse(bytes) else { return };
        let Some(name) = query.name() else {
            return self.reply(&query, DnsAnswer::NoSuchName, sender).await;
        };
        let answer = match self.gate.look_up(&name) {
            Lookup::Answer(address) => DnsAnswer::Address(address),
            Lookup::Refuse(reason) => {
                self.refuse(reason);
                DnsAnswer::NoSuchName
            }
            Lookup::Resolve => return self.resolve(name, bytes, sender),
        };
        self.reply(&query, answer, sender).await;
    }

    async fn reply(&self, query: &DnsQuery<'_>, answer: DnsAnswer, sender: SocketAddr) {
        if let Some(reply) = query.reply(answer) {
            let _ = self.name_server.send_to(&reply, sender).await;
        }
    }

    fn resolve(&mut self, name: String, query: &[u8], sender: SocketAddr) {
        if let Some(queries) = self.waiting.get_mut(&name) {
            if queries.len() < MAX_QUERIES_FOR_A_NAME {
                queries.push((query.to_vec(), sender));
            }
        } else if self.waiting.len() < MAX_LOOKUPS {
            self.waiting.insert(name.clone(), vec![(query.to_vec(), sender)]);
            let (context, events) = (self.context.clone(), self.events.clone());
            self.tasks.spawn(async move {
                let answer = context.resolve(&name).await.unwrap_or_default();
                let _ = events.send(Event::Resolved(name, answer)).await;
            });
        }
    }

    async fn on_resolved(&mut self, name: &str, answer: &[IpAddr]) {
        let queries = self.waiting.remove(name).unwrap_or_default();
        if answer.is_empty() {
            for (bytes, sender) in queries {
                if let Some(query) = DnsQuery::parse(&bytes) {
                    self.reply(&query, DnsAnswer::Failure, sender).await;
                }
            }
            return;
        }
        for address in self.gate.resolved(name, answer) {
            if let Err(error) = self.listen_at(address) {
                self.notify(format!("the sandbox cannot relay {name}:{}: {error}", address.port()));
            }
        }
        for (bytes, sender) in queries {
            self.on_query(&bytes, sender).await;
        }
    }

    fn listen_at(&mut self, address: SocketAddr) -> io::Result<()> {
        let socket = self.unbound.pop().ok_or(io::ErrorKind::OutOfMemory)?;
        let socket = TcpSocket::from_std_stream(socket.into());
        socket.bind(address)?;
        self.accept_from(socket.listen(BACKLOG)?);
        Ok(())
    }

    fn accept_from(&mut self, listener: TcpListener) {
        let (connections, events) = (self.connections.clone(), self.events.clone());
        self.tasks.spawn(async move {
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_RETRY).await;
                    continue;
                };
                let Ok(permit) = connections.clone().acquire_owned().await else { return };
                let _ = events.send(Event::Accepted(stream, permit)).await;
            }
        });
    }

    fn on_connection(&mut self, stream: TcpStream, permit: OwnedSemaphorePermit) {
        let Ok(dialled) = stream.local_addr() else { return };
        let Some((host, pinned)) = self.gate.route(dialled).cloned() else {
            self.refuse(self.gate.refusal(dialled));
            return splice::reset(stream);
        };
        let (dialler, events) = (self.dialler.clone(), self.events.clone());
        self.tasks.spawn(async move {
            let port = dialled.port();
            match dialler.dial(&host, port, &pinned).await {
                Ok(outer) => splice::splice(stream, outer).await,
                Err(why) => {
                    splice::reset(stream);
                    let reason =
                        format!("the sandbox allows {host}:{port}, which cannot be reached: {why}");
                    let _ = events.send(Event::Unreachable(reason)).await;
                }
            }
            drop(permit);
        });
    }
}
