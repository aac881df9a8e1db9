//! `moorline run`: the guard as a stdio MCP server.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use moorline::internal::{Lines, notice, spawn_relay_task, write_line};
use moorline::{Connection, Error, Result};
use moorline_core::message::{Kind, Message, reply, split_batch};
use tokio::sync::oneshot;
use tokio::task::JoinError;
use tokio::time::{sleep, timeout};

use crate::host_io::{self, Input, Output, Streams};
use crate::idle::IdleWatch;
use crate::output::{Exit, Outcome};
use crate::run_args::RunArgs;

/// How long a host gets to send the request that is answered with the reason for a failure.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// For how many seconds nothing may move once the host has closed stdin. Open requests get less.
const STALL_SECONDS: u32 = 6;

/// The host's side of the proxy.
struct Host {
    lines: Lines<Input>,
    output: Output,
    /// A line that was read and that the session has not taken.
    unsent: Option<Bytes>,
    /// Whether the host has made a request other than the probe for the stateless era. Until then it
    /// would make nothing of a failure but that the server has gone.
    has_asked: bool,
}

pub async fn run(args: RunArgs) -> Outcome {
    let (streams, max_message) = (Streams::new(), args.session.max_message);
    let open = async {
        let policy = args.policy()?;
        let (target, options) = args.session.into_session(policy, args.name);
        let options = streams.prepare(options.interactive_login(true).reloads_policy(true));
        Connection::open(target, options).await
    };
    let mut stop = std::pin::pin!(gone_or_stopped());

    let opened = tokio::select! {
        opened = open => opened,
        () = &mut stop => return Ok(Exit::Done),
    };
    let (input, output) = streams.open();
    let host =
        Host { lines: Lines::new(input, max_message), output, unsent: None, has_asked: false };
    let failed = match &opened {
        Ok(connection) => relay_until(&mut stop, host, connection.clone()).await,
        Err(error) => Some((host, error.clone())),
    };
    let report = async {
        let Some((mut host, error)) = failed else { return Exit::Done };
        notice(&error.to_string());
        tokio::select! { _ = timeout(FIRST_REQUEST_TIMEOUT, host.explain(&error)) => {}, () = &mut stop => {} }
        Exit::of(&error)
    };
    let close = async {
        if let Ok(connection) = &opened {
            connection.close().await;
        }
    };
    Ok(tokio::join!(report, close).0)
}

/// Moves messages until the session ends or stalls, or until `stop`. If the session fails, the host
/// comes back with the error.
async fn relay_until(
    stop: impl Future<Output = ()>,
    mut host: Host,
    connection: Connection,
) -> Option<(Host, Error)> {
    let (idle, idle_watch) = (Arc::new(AtomicU32::new(0)), IdleWatch::start());
    let stalled = stalled(idle.clone());
    let note_message = move || {
        idle.store(0, Relaxed);
        idle_watch.note_message();
    };
    let (report, mut failure) = oneshot::channel();
    // A task of its own, so that a message does not cause timers and signals to be polled.
    let mut relay = spawn_relay_task(async move {
        if let Err(error) = host.relay(&connection, note_message).await {
            let _ = report.send((host, error));
        }
    });
    let failed = tokio::select! {
        biased;
        ended = &mut relay => match ended.map_err(JoinError::try_into_panic) {
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            Ok(()) | Err(Err(_)) => failure.try_recv().ok(),
        },
        () = stalled => None,
        () = stop => None,
    };
    relay.abort();
    failed
}

fn gone_or_stopped() -> impl Future<Output = ()> {
    let signal = host_io::told_to_stop();
    let gone = async {
        while !host_io::has_hung_up() {
            sleep(Duration::from_secs(1)).await;
        }
    };
    async {
        tokio::select! { () = signal => {}, () = gone => {} }
    }
}

/// Ends once `idle`, which the relay resets, has counted to [`STALL_SECONDS`] with stdin closed.
async fn stalled(idle: Arc<AtomicU32>) {
    while !host_io::has_closed_input() || idle.fetch_add(1, Relaxed) < STALL_SECONDS {
        sleep(Duration::from_secs(1)).await;
    }
}

fn asks(line: &Bytes) -> bool {
    split_batch(line).any(|bytes| {
        matches!(Message::read(&bytes), Ok(Message { kind: Kind::Request(_, method), .. }) if method != "server/discover")
    })
}

impl Host {
    /// Moves messages both ways until the session ends.
    async fn relay(&mut self, connection: &Connection, note_message: impl Fn()) -> Result<()> {
        let Self { lines, output, unsent, has_asked } = self;
        let inbound = async {
            while let Some(line) = lines.next().await {
                note_message();
                if connection.send(unsent.insert(line.clone()).clone()).await.is_err() {
                    break;
                }
                *has_asked = *has_asked || asks(&line);
                *unsent = None;
            }
            connection.finish().await;
            std::future::pending().await
        };
        let outbound = async {
            while let Some(message) = connection.receive().await? {
                note_message();
                if write_line(output, message).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        tokio::select! { biased; outcome = outbound => outcome, never = inbound => never }
    }

    /// Answers with `error` each request that the host has sent, and its first if that is yet to come:
    /// hosts hide stderr.
    async fn explain(&mut self, error: &Error) -> Option<()> {
        loop {
            let wait = if self.has_asked || std::io::stdin().is_terminal() {
                FIRST_REQUEST_TIMEOUT / 100
            } else {
                FIRST_REQUEST_TIMEOUT
            };
            let line = match self.unsent.take() {
                Some(line) => line,
                None => timeout(wait, self.lines.next()).await.ok()??,
            };
            self.has_asked |= asks(&line);
            for bytes in split_batch(&line) {
                if let Ok(Message { kind: Kind::Request(id, _), .. }) = Message::read(&bytes) {
                    write_line(&mut self.output, reply::failure(&id, error)).await.ok()?;
                }
            }
        }
    }
}
