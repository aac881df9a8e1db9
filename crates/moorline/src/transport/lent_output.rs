//! A server's stdout, lent to a caller that has an event loop of its own.
//!
//! The caller reads the pipe and hands over the bytes, unread. A reply then wakes only the caller's
//! thread, where it would otherwise wake the runtime's first. Only Unix can share a pipe in this way.

use std::io::{self, PipeReader};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::process::ChildStdout;
use tokio::sync::mpsc;

use super::local_io::ServerStream;
use crate::byte_limit::Reservation;
use crate::os;

type Chunk = (Bytes, Reservation);

/// The caller's part: the pipe, and where its bytes go. Dropping `chunks` ends the stream.
pub(crate) struct Borrowed {
    pub pipe: PipeReader,
    pub chunks: mpsc::UnboundedSender<Chunk>,
}

/// Where the transport leaves the pipe for the caller.
#[derive(Clone, Default)]
pub(crate) struct OutputLoan(Arc<Mutex<Option<Borrowed>>>);

impl OutputLoan {
    pub fn take(&self) -> Option<Borrowed> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Returns the stream that the transport reads in place of `stdout`.
    pub(super) fn lend(&self, stdout: ChildStdout) -> io::Result<Box<dyn ServerStream>> {
        let pipe = os::into_pipe(stdout)?;
        let (sender, chunks) = mpsc::unbounded_channel();
        let borrowed = Borrowed { pipe: pipe.try_clone()?, chunks: sender };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(borrowed);
        Ok(Box::new(Lent { pipe, chunks, current: None }))
    }
}

struct Lent {
    /// It is never read here.
    pipe: PipeReader,
    chunks: mpsc::UnboundedReceiver<Chunk>,
    /// What is left of a chunk that did not fit into the last read.
    current: Option<Chunk>,
}

impl AsyncRead for Lent {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.current.is_none() {
            self.current = ready!(self.chunks.poll_recv(context));
        }
        if let Some((bytes, _)) = &mut self.current {
            buffer.put_slice(&bytes.split_to(bytes.len().min(buffer.remaining())));
        }
        self.current.take_if(|(bytes, _)| bytes.is_empty());
        Poll::Ready(Ok(()))
    }
}

impl ServerStream for Lent {
    fn is_behind(&self) -> bool {
        os::has_unread_bytes(&self.pipe)
    }
}
