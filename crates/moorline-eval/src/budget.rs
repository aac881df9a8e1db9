//! A limit on the work of one check. It counts steps, so a verdict never depends on the machine.
//!
//! The schema validator and the backtracking search are libraries that cannot be told to stop, so
//! an empty budget unwinds out of them. That is not a panic: it runs no hook and prints nothing.

#[cfg(panic = "abort")]
compile_error!("the budget of schema checks needs `panic = \"unwind\"`");

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

/// Scanning this many bytes is one step.
pub(crate) const BYTES_PER_STEP: usize = 16;

const BASE_STEPS: usize = 1_000_000;
const STEPS_PER_UNIT: usize = 100;
const MAX_STEPS: usize = 40_000_000;
const SCHEMA_STEPS_PER_BYTE: usize = 16;

/// The budget ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spent;

/// The steps that one check has left.
pub(crate) struct Budget {
    left: Cell<usize>,
}

impl Budget {
    /// For arguments of `bytes` bytes with `count` values and names. It is enough for linear work,
    /// and not for quadratic work. Its ceiling is fixed, because a condition pays for memory in steps.
    pub fn for_condition(count: usize, bytes: usize) -> Self {
        Self::of(linear(count + bytes / BYTES_PER_STEP).min(MAX_STEPS))
    }

    /// The same for a schema check. Its ceiling grows with the value, so no result is refused for
    /// its size alone.
    pub fn for_schema(count: usize, bytes: usize) -> Self {
        let ceiling = bytes.saturating_mul(SCHEMA_STEPS_PER_BYTE).saturating_add(MAX_STEPS);
        // A pattern with lookarounds takes several steps for each byte.
        Self::of(linear(count + bytes / 4).min(ceiling))
    }

    /// For the regular expressions of one condition or one schema.
    pub fn for_compiling() -> Self {
        Self::of(MAX_STEPS / 4)
    }

    /// For work that has been paid for already.
    pub fn unlimited() -> Self {
        Self::of(usize::MAX)
    }

    fn of(steps: usize) -> Self {
        Self { left: Cell::new(steps) }
    }

    pub fn left(&self) -> usize {
        self.left.get()
    }

    pub fn spend(&self, steps: usize) -> Result<(), Spent> {
        let left = self.left.get().checked_sub(steps);
        self.left.set(left.unwrap_or(0));
        left.map(drop).ok_or(Spent)
    }

    /// Pays for one pass over `text`.
    pub fn scan(&self, text: &str) -> Result<(), Spent> {
        self.spend(1 + text.len() / BYTES_PER_STEP)
    }
}

fn linear(units: usize) -> usize {
    units.saturating_mul(STEPS_PER_UNIT).saturating_add(BASE_STEPS)
}

/// Runs `work`, which may call [`interrupt`].
pub(crate) fn interruptible<T>(work: impl FnOnce() -> T) -> Result<T, Spent> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| Spent)
}

/// Ends the innermost [`interruptible`] with [`Spent`].
pub(crate) fn interrupt() -> ! {
    panic::resume_unwind(Box::new(Spent))
}

/// The value, or an [`interrupt`] if the budget ran out.
pub(crate) fn or_interrupt<T>(result: Result<T, Spent>) -> T {
    result.unwrap_or_else(|Spent| interrupt())
}
