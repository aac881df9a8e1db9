//! A thread that waits for the pipes of a proxy, and runs the tasks that they wake.
//!
//! Tokio would arm a timer in the kernel for each wait, read each pipe a second time to find it
//! empty, and wake whenever a peer has made room in one. Each of those shows in the time of a small
//! call. Timers and all else stay with the runtime.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::runtime::Handle;

use crate::relay_task;

/// As much as a main thread has, since the guard runs here.
const STACK_SIZE: usize = 8 << 20;
/// As much as a pipe holds.
const READ_SIZE: usize = 64 << 10;
/// A proxy has four streams.
const MAX_EVENTS: usize = 4;

/// The thread starts with its first stream, and lasts as long as the process. Clones share it.
#[derive(Clone, Default)]
pub struct RelayThread(Arc<OnceLock<Arc<Poller>>>);

struct Poller {
    epoll: OwnedFd,
    /// One for each stream. An event carries the index.
    watches: Mutex<Vec<Watch>>,
}

#[derive(Default)]
struct Watch {
    /// The descriptor, while it is in the epoll set.
    registered: Option<Arc<OwnedFd>>,
    waker: Option<Waker>,
    /// Whether there has been an event since the stream last asked.
    is_ready: bool,
}

/// A pipe or socket that is either read or written, and never both.
pub struct RelayStream {
    poller: Arc<Poller>,
    index: usize,
    fd: Arc<OwnedFd>,
    /// A [`ReadBuf`] would have to be filled with zeros before each read.
    buffer: Box<[MaybeUninit<u8>]>,
}

impl RelayThread {
    /// Whether it has been given a stream.
    pub fn is_running(&self) -> bool {
        self.0.get().is_some()
    }

    /// Takes over `fd`, and makes it non-blocking. It must be called on the session's runtime.
    pub fn stream(&self, fd: OwnedFd) -> io::Result<RelayStream> {
        let poller = match self.0.get() {
            Some(poller) => poller.clone(),
            None => {
                let poller = Poller::start()?;
                self.0.get_or_init(|| poller).clone()
            }
        };
        rustix::io::ioctl_fionbio(&fd, true)?;
        let index = {
            let mut watches = poller.watches();
            watches.push(Watch::default());
            watches.len() - 1
        };
        let buffer = Box::new_uninit_slice(READ_SIZE);
        Ok(RelayStream { poller, index, fd: Arc::new(fd), buffer })
    }
}

impl Poller {
    fn start() -> io::Result<Arc<Self>> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let poller = Arc::new(Self { epoll, watches: Mutex::default() });
        let (on_thread, runtime) = (poller.clone(), Handle::current());
        let thread = std::thread::Builder::new().name("moorline-relay".into());
        thread.stack_size(STACK_SIZE).spawn(move || on_thread.run(&runtime))?;
        Ok(poller)
    }

    fn run(&self, runtime: &Handle) {
        let _context = runtime.enter();
        let mut buffer = [MaybeUninit::uninit(); MAX_EVENTS];
        loop {
            // With these arguments, only a signal makes it fail.
            let Ok((events, _)) = epoll::wait(&self.epoll, &mut buffer, None) else { continue };
            for event in events {
                if let Some(waker) = self.on_event(event.data.u64() as usize) {
                    relay_task::run_here(|| waker.wake());
                }
            }
        }
    }

    /// An event repeats for as long as its stream is ready. So a stream that nobody waits for leaves
    /// the set, until somebody does.
    fn on_event(&self, index: usize) -> Option<Waker> {
        let mut watches = self.watches();
        let watch = watches.get_mut(index)?;
        watch.is_ready = true;
        if watch.waker.is_none() {
            self.unregister(watch);
        }
        watch.waker.take()
    }

    fn unregister(&self, watch: &mut Watch) {
        if let Some(fd) = watch.registered.take() {
            let _ = epoll::delete(&self.epoll, &*fd);
        }
    }

    fn watches(&self) -> MutexGuard<'_, Vec<Watch>> {
        self.watches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RelayStream {
    /// Waits for the next event of this kind.
    fn poll_event(&self, context: &Context<'_>, kind: EventFlags) -> Poll<io::Result<()>> {
        let mut watches = self.poller.watches();
        let watch = watches.get_mut(self.index).ok_or(io::ErrorKind::NotFound)?;
        if std::mem::take(&mut watch.is_ready) {
            return Poll::Ready(Ok(()));
        }
        if watch.registered.is_none() {
            let data = EventData::new_u64(self.index as u64);
            epoll::add(&self.poller.epoll, &*self.fd, data, kind)?;
            watch.registered = Some(self.fd.clone());
        }
        match &mut watch.waker {
            Some(waker) => waker.clone_from(context.waker()),
            None => watch.waker = Some(context.waker().clone()),
        }
        Poll::Pending
    }

    fn poll_output(
        &self,
        context: &Context<'_>,
        write: impl Fn(BorrowedFd<'_>) -> Result<usize, Errno>,
    ) -> Poll<io::Result<usize>> {
        loop {
            match write(self.as_fd()) {
                Err(Errno::AGAIN) => std::task::ready!(self.poll_event(context, EventFlags::OUT))?,
                written => return Poll::Ready(Ok(written?)),
            }
        }
    }
}

impl AsyncRead for RelayStream {
    /// It reads once for each event, so a peer that never stops writing holds up no other stream.
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        output: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let stream = self.get_mut();
        loop {
            std::task::ready!(stream.poll_event(context, EventFlags::IN))?;
            let (room, _) = stream.buffer.split_at_mut(output.remaining().min(READ_SIZE));
            match rustix::io::read(&*stream.fd, room) {
                Err(Errno::AGAIN) => {}
                read => {
                    output.put_slice(read?.0);
                    return Poll::Ready(Ok(()));
                }
            }
        }
    }
}

impl AsyncWrite for RelayStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_output(context, |fd| rustix::io::write(fd, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_output(context, |fd| rustix::io::writev(fd, parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl AsFd for RelayStream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// The descriptor closes once the set no longer holds it.
impl Drop for RelayStream {
    fn drop(&mut self) {
        if let Some(watch) = self.poller.watches().get_mut(self.index) {
            self.poller.unregister(watch);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::net::UnixDatagram;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn more_than_a_pipe_holds_arrives_whole_and_a_dropped_stream_closes() {
        let (thread, (reader, writer)) = (RelayThread::default(), io::pipe().unwrap());
        let mut reader = thread.stream(reader.into()).unwrap();
        let mut writer = thread.stream(writer.into()).unwrap();
        let sent: Vec<_> = (0..251).cycle().take(10 * READ_SIZE).collect();
        let copy = sent.clone();
        relay_task::spawn(async move { writer.write_all(&copy).await.unwrap() });
        let mut received = Vec::new();
        reader.read_to_end(&mut received).await.unwrap();
        assert!(received == sent);
    }

    #[tokio::test]
    async fn a_short_read_does_not_hide_what_is_behind_it() {
        let (sender, receiver) = UnixDatagram::pair().unwrap();
        let mut stream = RelayThread::default().stream(receiver.into()).unwrap();
        for packet in [b"one", b"two"] {
            sender.send(packet).unwrap();
        }
        let mut both = [0; 6];
        stream.read_exact(&mut both).await.unwrap();
        assert_eq!(&both, b"onetwo");
    }

    #[tokio::test]
    async fn a_stream_that_nobody_reads_leaves_the_set_and_loses_nothing() {
        let (thread, (reader, mut writer)) = (RelayThread::default(), io::pipe().unwrap());
        let mut unread = reader.try_clone().unwrap();
        let mut stream = thread.stream(reader.into()).unwrap();
        io::Write::write_all(&mut writer, b"abc").unwrap();
        assert_eq!(stream.read_u8().await.unwrap(), b'a');
        while stream.poller.watches()[0].registered.is_some() {
            tokio::task::yield_now().await;
        }
        assert_eq!(stream.read_u8().await.unwrap(), b'b');
        assert_eq!(unread.read(&mut [0; 9]).unwrap(), 1);
    }
}
