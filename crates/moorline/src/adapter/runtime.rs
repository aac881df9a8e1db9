//! The thread on which the Python and TypeScript packages run all their sessions.
//!
//! It never calls into the interpreter, and lives as long as the process. So it needs no GIL, and it
//! can end the servers of an event loop or a worker thread that has gone.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle};

use crate::os::PerProcess;

/// As much as a main thread has, which is what the command runs the guard on.
const STACK_SIZE: usize = 8 << 20;
/// How long a thread for blocking work stays once it is idle. A fork waits for that.
const WORKER_KEEP_ALIVE: Duration = Duration::from_millis(20);
/// How long a fork waits for work that may never end, such as a stalled name lookup.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(2);

struct Runtime {
    handle: Handle,
    /// How many threads for blocking work there are.
    workers: Arc<AtomicUsize>,
}

static RUNTIME: PerProcess<Runtime> = PerProcess::new();

/// The runtime, which is started if need be.
pub(super) fn handle() -> io::Result<&'static Handle> {
    let cell = RUNTIME.cell();
    if let Some(runtime) = cell.get() {
        return Ok(&runtime.handle);
    }
    let workers = Arc::new(AtomicUsize::new(0));
    let (started, stopped) = (workers.clone(), workers.clone());
    let runtime = Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(WORKER_KEEP_ALIVE)
        .on_thread_start(move || _ = started.fetch_add(1, Ordering::SeqCst))
        .on_thread_stop(move || _ = stopped.fetch_sub(1, Ordering::SeqCst))
        .build()?;
    let handle = runtime.handle().clone();
    let (keep_running, is_kept) = mpsc::channel();
    let thread = std::thread::Builder::new().name("moorline".into()).stack_size(STACK_SIZE);
    thread.spawn(move || {
        // Two threads may get here at once, and only one runtime is kept.
        if is_kept.recv().is_ok() {
            runtime.block_on(std::future::pending::<()>());
        }
    })?;
    let runtime = cell.get_or_init(|| {
        let _ = keep_running.send(());
        Runtime { handle, workers }
    });
    Ok(&runtime.handle)
}

/// Keeps every session still until it is dropped. The forked child must not drop its copy.
pub struct Pause {
    _resume: mpsc::Sender<()>,
}

/// Stops the sessions at a point where they hold no lock, so that the process can fork.
///
/// Otherwise the child could inherit a global that is half initialised, and wait for it for ever, or
/// the far end of a pipe of a server that is just being started.
pub fn pause_for_fork() -> Option<Pause> {
    let runtime = RUNTIME.cell().get()?;
    let deadline = Instant::now() + PAUSE_TIMEOUT;
    let (report_paused, paused) = mpsc::channel();
    let (resume, resumed) = mpsc::channel();
    runtime.handle.spawn(async move {
        let _ = report_paused.send(());
        let _ = resumed.recv();
    });
    let _ = paused.recv_timeout(PAUSE_TIMEOUT);
    while runtime.workers.load(Ordering::SeqCst) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    Some(Pause { _resume: resume })
}
