//! The messages that wait for something, in order of arrival.

use std::collections::VecDeque;

use crate::settings::MAX_PENDING;

/// A queue that is bounded in bytes and in length.
pub(crate) struct Parked<T> {
    items: VecDeque<(T, usize)>,
    bytes: usize,
    max_bytes: usize,
}

impl<T> Parked<T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { items: VecDeque::new(), bytes: 0, max_bytes }
    }

    /// Whether one more item may come in, whatever its size.
    pub fn has_room(&self) -> bool {
        self.items.len() < MAX_PENDING && self.bytes <= self.max_bytes
    }

    /// Adds an item that takes `size` bytes.
    pub fn push(&mut self, item: T, size: usize) {
        self.bytes += size;
        self.items.push_back((item, size));
    }

    pub fn pop(&mut self) -> Option<T> {
        let (item, size) = self.items.pop_front()?;
        self.bytes -= size;
        Some(item)
    }

    /// Moves every item to a new queue.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.max_bytes))
    }

    /// Adds the items of `later` at the end.
    pub fn append(&mut self, mut later: Self) {
        self.bytes += later.bytes;
        self.items.append(&mut later.items);
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(item, _)| item)
    }
}
