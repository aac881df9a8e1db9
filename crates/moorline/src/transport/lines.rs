//! Lines to a stream, and from one in bounded memory.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use moorline_core::message::ENDS;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

const CHUNK: usize = 64 << 10;
const MAX_COPIED: usize = 4 << 10;
/// How long to look for the end of a line that is over the limit.
const OVERRUN: Duration = Duration::from_secs(1);

/// Writes `message` and a line feed. A short message takes one write, and a long one is not copied.
pub async fn write_line(output: &mut (impl AsyncWrite + Unpin), message: Bytes) -> io::Result<()> {
    if message.len() < MAX_COPIED {
        output.write_all(&[&message[..], b"\n"].concat()).await?;
    } else {
        output.write_all_buf(&mut message.chain(&b"\n"[..])).await?;
    }
    output.flush().await
}

/// Splits a stream at line feeds.
///
/// A line that is over the limit comes out with its middle missing: still over the limit, so that the
/// guard refuses it, and with the two ends where its id may be.
pub struct Lines<R> {
    reader: R,
    limit: usize,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line feed.
    searched: usize,
    /// When to give up on finding the end of an oversized line.
    overrun: Option<Instant>,
    /// Whether the rest of a line that was given up on is being thrown away.
    skipping: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    /// Reads lines of at most `limit` bytes.
    pub fn new(reader: R, limit: usize) -> Self {
        let buffer = BytesMut::new();
        Self { reader, limit, buffer, searched: 0, overrun: None, skipping: false }
    }

    pub(crate) fn reader(&self) -> &R {
        &self.reader
    }

    /// The next line, without its line feed; `None` at the end or on an error. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Bytes> {
        loop {
            if let Some(offset) = memchr::memchr(b'\n', self.buffer.get(self.searched..)?) {
                let line = self.take(self.searched + offset);
                self.buffer.advance(1);
                if std::mem::take(&mut self.skipping) {
                    continue;
                }
                return Some(line);
            }
            if self.skipping {
                self.buffer.clear();
            } else if let Some(tail) =
                self.buffer.len().checked_sub(ENDS).filter(|tail| *tail > self.limit)
            {
                self.buffer.copy_within(tail.., self.limit + 1);
                self.buffer.truncate(self.limit + 1 + ENDS);
                self.overrun.get_or_insert_with(|| Instant::now() + OVERRUN);
            }
            self.searched = self.buffer.len();
            // An empty buffer starts over, so that short lines all use the same memory.
            if self.buffer.is_empty() || self.buffer.capacity() - self.buffer.len() < CHUNK / 4 {
                self.buffer.reserve(CHUNK);
            }
            let read = self.reader.read_buf(&mut self.buffer);
            let count = match self.overrun {
                None => Some(read.await),
                Some(deadline) if Instant::now() < deadline => {
                    timeout_at(deadline, read).await.ok()
                }
                Some(_) => None,
            };
            if !matches!(count, Some(Ok(1..))) {
                self.skipping = count.is_none();
                return Some(self.take(self.buffer.len())).filter(|rest| !rest.is_empty());
            }
        }
    }

    /// A short line is copied, so that a request that stays open does not hold on to a whole buffer.
    /// A long one is not, and takes the buffer that it has stretched away with it.
    fn take(&mut self, length: usize) -> Bytes {
        (self.searched, self.overrun) = (0, None);
        if length < CHUNK {
            let line = Bytes::copy_from_slice(self.buffer.get(..length).unwrap_or_default());
            self.buffer.advance(length);
            return line;
        }
        let line = self.buffer.split_to(length);
        self.buffer = BytesMut::from(&self.buffer[..]);
        line.freeze()
    }
}
