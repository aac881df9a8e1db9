//! A limit on the work of one check. It counts steps, so a verdict never depends on the machine.

use std::cell::Cell;

use crate::regexp::Scratch;

/// Scanning or copying this many bytes is one step.
pub(crate) const BYTES_PER_STEP: usize = 16;

const BASE_STEPS: usize = 1_000_000;
const STEPS_PER_UNIT: usize = 100;
const MAX_STEPS: usize = 40_000_000;

/// The budget ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spent;

/// The steps that one check has left.
pub(crate) struct Budget {
    left: Cell<usize>,
    /// What regular expressions have been paid for already.
    pub scratch: Scratch,
}

impl Budget {
    /// Enough for work that is linear in an input of `size` units, and not for quadratic work.
    pub fn for_input(size: usize) -> Self {
        Self::of(size.saturating_mul(STEPS_PER_UNIT).saturating_add(BASE_STEPS).min(MAX_STEPS))
    }

    /// For the regular expressions of one condition or one schema.
    pub fn for_compiling() -> Self {
        Self::of(MAX_STEPS / 4)
    }

    fn of(steps: usize) -> Self {
        Self { left: Cell::new(steps), scratch: Scratch::default() }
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

/// The size of `value`: a unit for each value and name in it, and for each `bytes` of their text.
pub(crate) fn size(value: &serde_json::Value, bytes: usize) -> usize {
    use serde_json::Value;
    1 + match value {
        Value::String(text) => text.len() / bytes,
        Value::Array(items) => items.iter().map(|item| size(item, bytes)).sum(),
        Value::Object(members) => {
            members.iter().map(|(name, it)| 1 + name.len() / bytes + size(it, bytes)).sum()
        }
        _ => 0,
    }
}
