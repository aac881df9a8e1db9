//! Tasks that the thread which wakes them can run itself.
//!
//! Waking another thread takes longer than checking a small call. So a thread outside the runtime, such as
//! a proxy's `RelayThread` or Node's, can have [`run_here`] carry a message through the guard. Anything else
//! that wakes such a task, such as a timer, has it run on the runtime's thread as usual.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use tokio::task::JoinHandle;

/// After this many polls the runtime takes over, so that a backlog does not hold the caller up.
const MAX_POLLS: usize = 8;

thread_local! {
    static WOKEN: RefCell<Woken> =
        const { RefCell::new(Woken { is_collecting: false, tasks: VecDeque::new() }) };
}

/// The tasks that a thread has woken while it is inside [`run_here`].
struct Woken {
    is_collecting: bool,
    tasks: VecDeque<Arc<Task>>,
}

struct Task {
    state: Mutex<State>,
    /// Wakes the Tokio task that stands for this one.
    runtime_waker: Mutex<Waker>,
}

enum State {
    Running(Pin<Box<dyn Future<Output = ()> + Send>>),
    /// It has ended or been aborted. The error is its panic.
    Ended(std::thread::Result<()>),
}

/// Like [`tokio::spawn`].
pub fn spawn(future: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    let state = Mutex::new(State::Running(Box::pin(future)));
    let task = Task { state, runtime_waker: Mutex::new(Waker::noop().clone()) };
    tokio::spawn(OnRuntime(Arc::new(task)))
}

/// Calls `wake_tasks`. Then this thread runs the tasks that were woken, and those that they wake. It
/// must have entered their runtime.
pub(crate) fn run_here<T>(wake_tasks: impl FnOnce() -> T) -> T {
    WOKEN.with_borrow_mut(|woken| woken.is_collecting = true);
    let value = wake_tasks();
    let next = || WOKEN.with_borrow_mut(|woken| woken.tasks.pop_front());
    for task in std::iter::from_fn(next).take(MAX_POLLS) {
        // The runtime may be running it right now, and only the runtime can report its end.
        let is_pending = task.state.try_lock().is_ok_and(|mut it| task.poll(&mut it).is_pending());
        if !is_pending {
            task.wake_on_runtime();
        }
    }
    WOKEN.with_borrow_mut(|woken| woken.is_collecting = false);
    for task in std::iter::from_fn(next) {
        task.wake_on_runtime();
    }
    value
}

impl Task {
    fn poll(self: &Arc<Self>, state: &mut State) -> Poll<()> {
        let State::Running(future) = state else { return Poll::Ready(()) };
        let waker = Waker::from(self.clone());
        let poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        *state = match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(Poll::Pending) => return Poll::Pending,
            ended => State::Ended(ended.map(drop)),
        };
        Poll::Ready(())
    }

    fn wake_on_runtime(&self) {
        lock(&self.runtime_waker).wake_by_ref();
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        // A thread that is ending may have lost its locals already.
        if WOKEN.try_with(|woken| woken.borrow().is_collecting) == Ok(true) {
            WOKEN.with_borrow_mut(|woken| woken.tasks.push_back(self));
        } else {
            self.wake_on_runtime();
        }
    }
}

/// What the runtime holds of a task.
struct OnRuntime(Arc<Task>);

impl Future for OnRuntime {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        lock(&self.0.runtime_waker).clone_from(context.waker());
        let mut state = lock(&self.0.state);
        std::task::ready!(self.0.poll(&mut state));
        match std::mem::replace(&mut *state, State::Ended(Ok(()))) {
            State::Ended(Err(panic)) => resume_unwind(panic),
            State::Ended(Ok(())) | State::Running(_) => Poll::Ready(()),
        }
    }
}

/// Wakers keep the [`Task`] alive, but an aborted one must let go of its pipes and queues at once.
impl Drop for OnRuntime {
    fn drop(&mut self) {
        *lock(&self.0.state) = State::Ended(Ok(()));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

    use super::*;

    type Chain = (UnboundedSender<u8>, UnboundedReceiver<u8>, Vec<JoinHandle<()>>);

    /// Tasks that each pass a number on to the next. The first panics at a zero.
    async fn chain(length: usize) -> Chain {
        let (first, mut last) = unbounded_channel();
        let mut tasks = Vec::new();
        for _ in 0..length {
            let (output, next) = unbounded_channel();
            let mut input = std::mem::replace(&mut last, next);
            tasks.push(spawn(async move {
                while let Some(number) = input.recv().await {
                    assert_ne!(number, 0);
                    output.send(number).unwrap();
                }
            }));
        }
        tokio::task::yield_now().await;
        (first, last, tasks)
    }

    #[tokio::test]
    async fn the_caller_carries_a_message_only_if_it_asks_to() {
        let (input, mut output, _tasks) = chain(3).await;
        run_here(|| input.send(1).unwrap());
        assert_eq!(output.try_recv(), Ok(1));

        input.send(2).unwrap();
        assert!(output.try_recv().is_err());
        assert_eq!(output.recv().await, Some(2));
    }

    #[tokio::test]
    async fn the_runtime_finishes_what_takes_too_many_polls() {
        let (input, mut output, _tasks) = chain(MAX_POLLS + 1).await;
        run_here(|| input.send(1).unwrap());
        assert!(output.try_recv().is_err());
        assert_eq!(output.recv().await, Some(1));
    }

    #[tokio::test]
    async fn an_end_or_a_panic_on_the_callers_thread_reaches_the_handle() {
        let (input, _output, mut tasks) = chain(2).await;
        run_here(|| input.send(0).unwrap());
        assert!(tasks.remove(0).await.unwrap_err().is_panic());
        assert!(tasks.remove(0).await.is_ok());
    }

    #[tokio::test]
    async fn an_aborted_task_lets_go_of_what_it_holds() {
        let (input, mut output, tasks) = chain(1).await;
        tasks[0].abort();
        assert_eq!(output.recv().await, None);
        assert!(input.is_closed());
    }
}
