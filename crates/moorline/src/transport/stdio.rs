//! A server that is a child process.

use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use moorline_core::message::{Outgoing, ServerEvent};
use moorline_core::origin::ApprovedCommand;
use moorline_core::text;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::{Lines, Port};
use crate::os::{Pipes, ProcessTree};
use crate::{Error, Result, stderr};

/// How long a server gets to exit by itself once its stdin is closed.
const GRACE: Duration = Duration::from_millis(1500);
/// How long to wait for output from a process that has left the server's group and kept its pipes.
const LAST_OUTPUT: Duration = Duration::from_millis(300);

pub(crate) async fn open_stdio(
    approved: &ApprovedCommand,
    max_message: usize,
    port: Port,
) -> Result<JoinHandle<()>> {
    let mut command = tokio::process::Command::new(approved.program());
    command.args(approved.args()).current_dir(approved.cwd()).env_clear().envs(approved.env());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (tree, pipes) = ProcessTree::spawn(command).await.map_err(|error| {
        let program = text::quote(&approved.program().to_string_lossy());
        Error::Connection(format!(
            "{program} could not be started: {error}. Check that it runs in a terminal."
        ))
    })?;
    Ok(tokio::spawn(run(tree, pipes, max_message, port)))
}

async fn run(
    mut tree: ProcessTree,
    pipes: Pipes,
    max_message: usize,
    Port { outgoing, events }: Port,
) {
    let (ended, spoke, output_closed) =
        (watch::Sender::new(false), AtomicBool::new(false), Notify::new());
    let quiet_after_end = async || {
        let _ = ended.subscribe().wait_for(|ended| *ended).await;
        sleep(LAST_OUTPUT).await;
    };
    let supervise = async {
        let exit = async {
            // A launcher may leave its child to do the talking.
            if tree.wait().await.is_some_and(|status| status.success())
                && !spoke.load(Ordering::Relaxed)
            {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            () = write(pipes.stdin, outgoing) => {}
            () = output_closed.notified() => {}
            () = exit => {}
        }
        let status = timeout(GRACE, tree.wait()).await.ok().flatten();
        tree.end().await;
        ended.send_replace(true);
        status
    };
    let read = async {
        let mut lines = Lines::new(pipes.stdout, max_message);
        while let Some(line) =
            tokio::select! { biased; line = lines.next() => line, () = quiet_after_end() => None }
        {
            spoke.store(true, Ordering::Relaxed);
            let _ = events.send(ServerEvent::Message(line)).await;
        }
        output_closed.notify_one();
    };
    let relay_stderr = async {
        let relay = async {
            let mut lines = Lines::new(pipes.stderr, stderr::MAX_LINE);
            while let Some(line) = lines.next().await {
                stderr::relay(&line).await;
            }
        };
        tokio::select! { () = relay => {}, () = quiet_after_end() => {} }
    };
    let (status, (), ()) = tokio::join!(supervise, read, relay_stderr);
    let _ = events.send(ServerEvent::Closed(gone(status))).await;
}

/// Writes until the guard or the server closes its end.
async fn write(mut stdin: ChildStdin, mut outgoing: mpsc::Receiver<Outgoing>) {
    while let Some(message) = outgoing.recv().await {
        let mut line = bytes::Buf::chain(message.bytes, &b"\n"[..]);
        let abandoned = async {
            while !outgoing.is_closed() {
                sleep(LAST_OUTPUT).await;
            }
        };
        tokio::select! {
            biased;
            written = stdin.write_all_buf(&mut line) => if written.is_err() { return },
            () = abandoned => return,
        }
    }
}

fn gone(status: Option<ExitStatus>) -> Error {
    let how = status
        .map_or("closed its input or output".to_owned(), |status| format!("exited ({status})"));
    Error::Connection(format!("the server {how}. Whatever it said of the cause is on stderr."))
}
