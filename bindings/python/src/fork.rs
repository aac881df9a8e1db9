//! The hooks that `_moorline` gives to `os.register_at_fork`.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use moorline::internal::{Pause, pause_for_fork};
use pyo3::prelude::*;

static GENERATION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static PAUSE: Cell<Option<Pause>> = const { Cell::new(None) };
}

/// How many forks lie between this process and the one that imported the module.
pub fn generation() -> usize {
    GENERATION.load(Ordering::Relaxed)
}

#[pyfunction]
pub fn before_fork(py: Python<'_>) {
    PAUSE.set(py.detach(pause_for_fork));
}

#[pyfunction]
pub fn after_fork_in_parent() {
    PAUSE.set(None);
}

#[pyfunction]
pub fn after_fork_in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    // The thread that dropping it would wake does not exist here.
    std::mem::forget(PAUSE.take());
}
