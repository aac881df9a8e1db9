//! Who reads and writes the pipes of a local server.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::OutputLoan;
#[cfg(target_os = "linux")]
use crate::os::{RelayStream, RelayThread};

/// A stream of a server's process.
pub(super) trait ServerStream: AsyncRead + Send + Unpin {
    /// Whether bytes wait in the pipe although a read finds none.
    fn is_behind(&self) -> bool {
        false
    }
}

impl ServerStream for ChildStdout {}
impl ServerStream for ChildStderr {}

#[cfg(target_os = "linux")]
impl ServerStream for RelayStream {
    fn is_behind(&self) -> bool {
        crate::os::has_unread_bytes(self)
    }
}

pub(super) type ServerInput = Box<dyn AsyncWrite + Send + Unpin>;

#[derive(Clone, Default)]
pub(crate) enum LocalIo {
    #[default]
    Runtime,
    /// The caller reads the server's stdout, and the runtime does the rest.
    Lent(OutputLoan),
    #[cfg(target_os = "linux")]
    Thread(RelayThread),
}

impl LocalIo {
    pub fn loan(&self) -> Option<OutputLoan> {
        if let Self::Lent(loan) = self { Some(loan.clone()) } else { None }
    }

    /// The streams that the transport uses for these pipes.
    pub(super) fn attach(
        &self,
        stdin: ChildStdin,
        stdout: ChildStdout,
    ) -> io::Result<(ServerInput, Box<dyn ServerStream>)> {
        Ok(match self {
            Self::Runtime => (Box::new(stdin), Box::new(stdout)),
            Self::Lent(loan) => (Box::new(stdin), loan.lend(stdout)?),
            #[cfg(target_os = "linux")]
            Self::Thread(thread) => (
                Box::new(thread.stream(stdin.into_owned_fd()?)?),
                Box::new(thread.stream(stdout.into_owned_fd()?)?),
            ),
        })
    }
}
