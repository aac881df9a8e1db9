//! The processes of a sandbox, for async code.

use std::io;
use std::process::ExitStatus;

use moorline_sandbox::{Child, Started};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::Pipes;
use super::unix::TERM_TIMEOUT;

/// A child and all that it starts: its namespace of processes. Dropping this ends them too.
pub(crate) struct NamespaceTree {
    /// `None` once it has been ended.
    child: Option<Child>,
    /// A pidfd. It is only waited for, which works as for a pipe.
    exited: Receiver,
}

impl NamespaceTree {
    pub fn new(started: Started) -> io::Result<(Self, Pipes)> {
        let pipes = Pipes::new(
            started.stdin.map(ChildStdin::from_std).transpose()?,
            started.stdout.map(ChildStdout::from_std).transpose()?,
            started.stderr.map(ChildStderr::from_std).transpose()?,
        )?;
        let exited = started.child.exit_signal()?.try_clone_to_owned()?;
        let exited = Receiver::from_owned_fd_unchecked(exited)?;
        Ok((Self { child: Some(started.child), exited }, pipes))
    }

    /// Waits for the child itself.
    pub async fn wait(&mut self) -> Option<ExitStatus> {
        self.exited.readable().await.ok()?;
        self.child.as_ref()?.status()
    }

    /// Ends whatever is left: TERM, then KILL.
    pub async fn end(&mut self) {
        if let Some(child) = self.child.take() {
            let _ = tokio::task::spawn_blocking(|| child.end(TERM_TIMEOUT)).await;
        }
    }
}

impl Drop for NamespaceTree {
    fn drop(&mut self) {
        if let Some(child) = self.child.take() {
            let _ = std::thread::Builder::new().spawn(|| child.end(TERM_TIMEOUT));
        }
    }
}
