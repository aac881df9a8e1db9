//! A server that is a child process.

use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use moorline_core::message::ServerEvent;
use moorline_core::origin::ApprovedCommand;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::local_io::{ServerInput, ServerStream};
use super::{Lines, LocalIo, Outbox, Port, write_line};
use crate::launch::sandbox::{self, Confined, Process};
use crate::launch::{Launch, Site};
use crate::net::Context;
use crate::{Error, Result, relay_task, stderr};

/// How long a server gets to exit by itself once its stdin is closed.
const EXIT_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long to wait for output from a process that has left the server's group and kept its pipes.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(300);
/// How long the rest of its stderr may take to pass on. The last lines are those that say why it ended.
const STDERR_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a write that is blocked checks whether the session has ended.
const CLOSE_POLL_INTERVAL: Duration = Duration::from_millis(300);
const SANDBOX_ADVICE: &str =
    " If it missed a file, a host or a variable, grant that in its `sandbox` in the policy.";

pub(crate) async fn open_stdio(
    approved: &ApprovedCommand,
    launch: Launch,
    site: &Site,
    context: Context,
    port: Port,
    local_io: &LocalIo,
) -> Result<JoinHandle<()>> {
    let job =
        Confined { command: approved, launch: &launch, cwd: approved.cwd(), read: &[], write: &[] };
    let (process, pipes) = sandbox::spawn(job, site, &context).await?;
    let advice = if approved.sandbox().is_some() { SANDBOX_ADVICE } else { "" };
    let (stdin, stdout) = local_io.attach(pipes.stdin, pipes.stdout).map_err(|error| {
        Error::Connection(format!("the server's pipes cannot be used: {error}."))
    })?;
    let streams = Streams { stdin, stdout, stderr: Box::new(pipes.stderr) };
    Ok(tokio::spawn(run(process, streams, context.max_message, advice, port)))
}

struct Streams {
    stdin: ServerInput,
    stdout: Box<dyn ServerStream>,
    stderr: Box<dyn ServerStream>,
}

/// Runs until the process has ended. Each of its streams has a task of its own, so that a message wakes no more
/// than it must.
async fn run(
    mut tree: Process,
    streams: Streams,
    max_message: usize,
    advice: &str,
    Port { outgoing, events }: Port,
) {
    let has_output = Arc::new(AtomicBool::new(false));
    let (mut errors, errors_running) = Output::new(streams.stderr, stderr::MAX_LINE);
    let errors = tokio::spawn(async move {
        while let Some(line) = errors.next().await {
            stderr::relay(&line).await;
        }
    });
    let (mut output, output_running) = Output::new(streams.stdout, max_message);
    let events = Arc::new(events);
    let (messages, output_seen) = (events.clone(), has_output.clone());
    let mut reader = relay_task::spawn(async move {
        while let Some(line) = output.next().await {
            output_seen.store(true, Ordering::Relaxed);
            messages.report(ServerEvent::Message(line)).await;
        }
    });
    let mut writer = relay_task::spawn(write(streams.stdin, outgoing));

    let exit = async {
        // A launcher may exit at once, and leave the pipes to the server that it started.
        if tree.wait().await.is_some_and(|status| status.success())
            && !has_output.load(Ordering::Relaxed)
        {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! { _ = &mut writer => {}, _ = &mut reader => {}, () = exit => {} }
    writer.abort();
    let status = timeout(EXIT_TIMEOUT, tree.wait()).await.ok().flatten();
    tree.end().await;
    drop((output_running, errors_running));
    if !reader.is_finished() {
        let _ = reader.await;
    }
    let _ = timeout(STDERR_TIMEOUT, errors).await;
    events.report(ServerEvent::Closed(exit_error(status, advice))).await;
}

/// The lines of one of the server's streams, until it closes or falls silent after the server's end.
struct Output {
    lines: Lines<Box<dyn ServerStream>>,
    ended: Option<oneshot::Receiver<()>>,
}

impl Output {
    /// Dropping the sender says that the server has ended.
    fn new(stream: Box<dyn ServerStream>, limit: usize) -> (Self, oneshot::Sender<()>) {
        let (running, ended) = oneshot::channel();
        (Self { lines: Lines::new(stream, limit), ended: Some(ended) }, running)
    }

    async fn next(&mut self) -> Option<Bytes> {
        if let Some(ended) = &mut self.ended {
            tokio::select! { biased; line = self.lines.next() => return line, _ = ended => self.ended = None }
        }
        loop {
            // A caller that reads the pipe may be busy for longer than the timeout.
            let was_behind = self.lines.reader().is_behind();
            match timeout(DRAIN_TIMEOUT, self.lines.next()).await {
                Ok(line) => return line,
                Err(_) if was_behind => {}
                Err(_) => return None,
            }
        }
    }
}

/// Writes until the guard or the server closes its end.
async fn write(mut stdin: ServerInput, outgoing: Outbox) {
    while let Some(message) = outgoing.next().await {
        let abandoned = async {
            while !outgoing.is_closed() {
                sleep(CLOSE_POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            biased;
            written = write_line(&mut stdin, message.bytes) => if written.is_err() { return },
            () = abandoned => return,
        }
    }
}

fn exit_error(status: Option<ExitStatus>, advice: &str) -> Error {
    let how = match status {
        Some(status) => format!("exited ({status})"),
        None => "closed its input or output".to_owned(),
    };
    Error::Connection(format!(
        "the server {how}. Whatever it said of the cause is on stderr.{advice}"
    ))
}
