//! A process that has been started, confined or not.

use std::ffi::OsStr;
use std::io;
use std::process::{Command, ExitStatus};

use moorline_core::text::quote;
use tempfile::TempDir;

use crate::os::{Pipes, ProcessTree};
use crate::{Error, Result};

/// A child and all that it starts. Dropping this ends them.
pub(crate) enum Process {
    /// A process group or a job, with the private folders to remove after it.
    Plain { tree: ProcessTree, _private: Option<TempDir> },
    /// A set of Linux namespaces, with the relay of its network.
    #[cfg(target_os = "linux")]
    Namespaces { tree: crate::os::NamespaceTree, _relay: Option<crate::net::Relay> },
}

impl Process {
    /// Waits for the child itself.
    pub async fn wait(&mut self) -> Option<ExitStatus> {
        match self {
            Self::Plain { tree, .. } => tree.wait().await,
            #[cfg(target_os = "linux")]
            Self::Namespaces { tree, .. } => tree.wait().await,
        }
    }

    /// Ends whatever is left.
    pub async fn end(&mut self) {
        match self {
            Self::Plain { tree, .. } => tree.end().await,
            #[cfg(target_os = "linux")]
            Self::Namespaces { tree, .. } => tree.end().await,
        }
    }
}

/// Why a process was not started in its sandbox.
pub(super) enum Failure {
    /// This machine cannot enforce it, for this reason. `on_unavailable` decides.
    Unavailable(String),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub(super) fn spawn_plain(command: Command, private: Option<TempDir>) -> Result<(Process, Pipes)> {
    let program = command.get_program().to_owned();
    let (tree, pipes) = ProcessTree::spawn(command.into())
        .map_err(|error| not_started(&program, &error, "Check that it runs in a terminal."))?;
    Ok((Process::Plain { tree, _private: private }, pipes))
}

pub(super) fn not_started(program: &OsStr, error: &io::Error, advice: &str) -> Error {
    let program = quote(&program.to_string_lossy());
    Error::Connection(format!("{program} could not be started: {error}. {advice}"))
}
