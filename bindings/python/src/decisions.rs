//! The records of the audit log that wait for Python's `on_decision`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use moorline::internal::Reservation;
use pyo3::exceptions::PyEOFError;
use pyo3::prelude::*;

use crate::fork;
use crate::waker::Waker;

/// Clones share one queue.
#[pyclass(frozen, module = "_moorline.native")]
#[derive(Clone)]
pub struct Decisions(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    waker: Waker,
    /// The [`fork::generation`] of the process that made it.
    generation: usize,
}

#[derive(Default)]
struct Queue {
    records: VecDeque<(String, Reservation)>,
    has_ended: bool,
}

#[pymethods]
impl Decisions {
    #[new]
    fn new() -> PyResult<Self> {
        let (waker, generation) = (Waker::new()?, fork::generation());
        Ok(Self(Arc::new(Shared { queue: Mutex::default(), waker, generation })))
    }

    fn fileno(&self) -> i64 {
        self.0.waker.fileno()
    }

    fn receive(&self) -> PyResult<Option<String>> {
        // A callback that forks leaves a copy of its thread in the child.
        if self.0.generation != fork::generation() {
            return Err(PyEOFError::new_err(()));
        }
        let mut queue = self.queue();
        match queue.records.pop_front() {
            Some((record, _reservation)) => Ok(Some(record)),
            None if queue.has_ended => Err(PyEOFError::new_err(())),
            None => {
                self.0.waker.clear();
                Ok(None)
            }
        }
    }
}

impl Decisions {
    pub fn push(&self, record: String, reservation: Reservation) {
        self.queue().records.push_back((record, reservation));
        self.0.waker.wake();
    }

    /// Says that the session is over.
    pub fn end(&self) {
        self.queue().has_ended = true;
        self.0.waker.wake();
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
