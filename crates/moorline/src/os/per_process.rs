//! Global state that a forked child does not share with its parent.

use std::sync::OnceLock;

/// Like a `OnceLock`, but empty again after `fork`.
///
/// A child inherits its parent's memory and none of its threads, so an inherited handle to a thread
/// leads nowhere. The child neither uses nor drops the parent's value, and takes no lock that the
/// parent could have held.
pub(crate) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

/// The value of one process, followed by that of its child.
struct Generation<T> {
    pid: u32,
    value: OnceLock<T>,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// This process's own cell.
    pub fn cell(&self) -> &OnceLock<T> {
        let pid = std::process::id();
        let mut next = self;
        loop {
            let generation = next.0.get_or_init(|| {
                Box::new(Generation { pid, value: OnceLock::new(), child: Self::new() })
            });
            // An ancestor that has exited may have had the same id, so only the last one counts.
            if generation.pid == pid && generation.child.0.get().is_none() {
                return &generation.value;
            }
            next = &generation.child;
        }
    }
}
