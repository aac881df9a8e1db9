//! The streams and signals that tie `run` to its host.

use tokio::io::{AsyncRead, AsyncWrite};

pub type Input = Box<dyn AsyncRead + Unpin + Send>;
pub type Output = Box<dyn AsyncWrite + Unpin + Send>;

#[cfg(unix)]
pub use unix::{Streams, has_closed_input, has_hung_up, told_to_stop};
#[cfg(windows)]
pub use windows::{Streams, has_closed_input, has_hung_up, told_to_stop};

#[cfg(unix)]
mod unix {
    use std::io::{stdin, stdout};
    use std::os::fd::{AsFd, BorrowedFd};

    use moorline::Options;
    #[cfg(target_os = "linux")]
    use moorline::internal::{RelayStream, RelayThread};
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;
    use tokio::signal::unix::{SignalKind, signal};

    use super::{Input, Output};

    /// Stdin and stdout without Tokio's blocking threads, which would cost four wake-ups a call. That
    /// makes them non-blocking for whoever shares them, so dropping this puts their flags back.
    pub struct Streams {
        flags: [Option<OFlags>; 2],
        #[cfg(target_os = "linux")]
        thread: RelayThread,
    }

    /// A pipe or socket, unless stderr is the same one: its writers expect to block.
    fn pollable(fd: BorrowedFd<'_>) -> Option<FileType> {
        let file = fstat(fd).ok()?;
        let shared = fstat(std::io::stderr())
            .is_ok_and(|other| (other.st_dev, other.st_ino) == (file.st_dev, file.st_ino));
        (!shared).then(|| FileType::from_raw_mode(file.st_mode))
    }

    fn socket(fd: BorrowedFd<'_>) -> Option<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(fd.try_clone_to_owned().ok()?);
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    }

    fn input(fd: BorrowedFd<'_>) -> Option<Input> {
        match pollable(fd)? {
            FileType::Fifo => {
                Some(Box::new(pipe::Receiver::from_owned_fd(fd.try_clone_to_owned().ok()?).ok()?))
            }
            FileType::Socket => Some(Box::new(socket(fd)?)),
            _ => None,
        }
    }

    fn output(fd: BorrowedFd<'_>) -> Option<Output> {
        match pollable(fd)? {
            FileType::Fifo => {
                Some(Box::new(pipe::Sender::from_owned_fd(fd.try_clone_to_owned().ok()?).ok()?))
            }
            FileType::Socket => Some(Box::new(socket(fd)?)),
            _ => None,
        }
    }

    impl Streams {
        pub fn new() -> Self {
            Self {
                flags: [fcntl_getfl(stdin()).ok(), fcntl_getfl(stdout()).ok()],
                #[cfg(target_os = "linux")]
                thread: RelayThread::default(),
            }
        }

        /// The options of a session that these streams will serve.
        pub fn prepare(&self, options: Options) -> Options {
            #[cfg(target_os = "linux")]
            let options = options.relay_thread(self.thread.clone());
            options
        }

        /// Call this once the session is open, so that one thread serves both the host and the server.
        pub fn open(&self) -> (Input, Output) {
            #[cfg(target_os = "linux")]
            if let Some(input) = self.on_relay_thread(stdin().as_fd())
                && let Some(output) = self.on_relay_thread(stdout().as_fd())
            {
                return (Box::new(input), Box::new(output));
            }
            (
                input(stdin().as_fd()).unwrap_or_else(|| Box::new(tokio::io::stdin())),
                output(stdout().as_fd()).unwrap_or_else(|| Box::new(tokio::io::stdout())),
            )
        }

        /// Only a local server starts that thread. A remote one is served by the runtime's.
        #[cfg(target_os = "linux")]
        fn on_relay_thread(&self, fd: BorrowedFd<'_>) -> Option<RelayStream> {
            if !self.thread.is_running()
                || !matches!(pollable(fd)?, FileType::Fifo | FileType::Socket)
            {
                return None;
            }
            self.thread.stream(fd.try_clone_to_owned().ok()?).ok()
        }
    }

    impl Drop for Streams {
        fn drop(&mut self) {
            for (fd, flags) in [stdin().as_fd(), stdout().as_fd()].into_iter().zip(self.flags) {
                let _ = flags.map(|flags| fcntl_setfl(fd, flags));
            }
        }
    }

    /// Whether nobody is left to read stdout. A stalled session would not find out by writing.
    pub fn has_hung_up() -> bool {
        is_closed(stdout().as_fd(), PollFlags::OUT)
    }

    /// Whether nobody is left to write to stdin. A stalled session would not read as far as its end.
    pub fn has_closed_input() -> bool {
        is_closed(stdin().as_fd(), PollFlags::IN)
    }

    /// Node gives its children sockets, and shuts only their writing half. Linux has an event of its
    /// own for that, and macOS reports it as a hang-up.
    #[cfg(target_os = "linux")]
    const HALF_CLOSED: PollFlags = PollFlags::RDHUP;
    #[cfg(not(target_os = "linux"))]
    const HALF_CLOSED: PollFlags = PollFlags::empty();

    /// Whether the other side has closed `direction`. macOS reports nothing of a direction that it is
    /// not asked about.
    fn is_closed(fd: BorrowedFd<'_>, direction: PollFlags) -> bool {
        let half_closed = if direction == PollFlags::IN { HALF_CLOSED } else { PollFlags::empty() };
        let mut fds = [PollFd::new(&fd, direction | half_closed)];
        let closed = half_closed | PollFlags::HUP | PollFlags::ERR;
        poll(&mut fds, Some(&Timespec::default())).is_ok()
            && fds.iter().any(|fd| fd.revents().intersects(closed))
    }

    /// Catches TERM, INT and HUP from now on, and returns a future of the first.
    pub fn told_to_stop() -> impl Future<Output = ()> {
        let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
        let mut signals: Vec<_> = kinds.into_iter().filter_map(|kind| signal(kind).ok()).collect();
        std::future::poll_fn(move |context| {
            match signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
                true => std::task::Poll::Ready(()),
                false => std::task::Poll::Pending,
            }
        })
    }
}

#[cfg(windows)]
mod windows {
    use std::io::{stdin, stdout};
    use std::os::windows::io::AsHandle;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::time::Duration;

    use moorline::Options;
    use moorline_sandbox::windows_pipe::is_other_end_closed;

    use super::{Input, Output};

    const POLL_INTERVAL: Duration = Duration::from_millis(500);

    static IS_INPUT_CLOSED: AtomicBool = AtomicBool::new(false);
    static IS_OUTPUT_CLOSED: AtomicBool = AtomicBool::new(false);

    /// Stdin and stdout, each with a thread that watches for the host to close it.
    pub struct Streams;

    impl Streams {
        pub fn new() -> Self {
            watch(stdin(), &IS_INPUT_CLOSED);
            watch(stdout(), &IS_OUTPUT_CLOSED);
            Self
        }

        /// The options of a session that these streams will serve.
        pub fn prepare(&self, options: Options) -> Options {
            options
        }

        pub fn open(&self) -> (Input, Output) {
            (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
        }
    }

    /// Asking about a pipe waits for a read or write that is under way, so the runtime must not ask.
    fn watch(stream: impl AsHandle + Send + 'static, is_closed: &'static AtomicBool) {
        let _ = std::thread::Builder::new().spawn(move || {
            while !is_other_end_closed(stream.as_handle()) {
                std::thread::sleep(POLL_INTERVAL);
            }
            is_closed.store(true, Ordering::Relaxed);
        });
    }

    /// Whether nobody is left to read stdout.
    pub fn has_hung_up() -> bool {
        IS_OUTPUT_CLOSED.load(Ordering::Relaxed)
    }

    /// Whether nobody is left to write to stdin.
    pub fn has_closed_input() -> bool {
        IS_INPUT_CLOSED.load(Ordering::Relaxed)
    }

    /// Waits for Ctrl-C. Whatever else ends this process closes the server's job, which ends the server.
    pub async fn told_to_stop() {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    }
}
