//! The messages that have passed the guard and wait for their reader.

use std::collections::VecDeque;

/// A queue is full beyond this many messages, or this many bytes.
const MAX_MESSAGES: usize = 16;
const MAX_BYTES: usize = 1 << 20;

/// It takes every message. Its owner stops producing while it is full.
pub(crate) struct Queue<T> {
    items: VecDeque<(T, usize)>,
    bytes: usize,
    has_reader: bool,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self { items: VecDeque::new(), bytes: 0, has_reader: true }
    }

    /// Adds `item`, which takes `size` bytes, unless nobody reads any more.
    pub fn push(&mut self, item: T, size: usize) {
        if self.has_reader {
            // Even an empty message takes memory.
            self.bytes += size + size_of::<T>();
            self.items.push_back((item, size));
        }
    }

    pub fn pop(&mut self) -> Option<T> {
        let (item, size) = self.items.pop_front()?;
        self.bytes -= size + size_of::<T>();
        Some(item)
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// One message never fills it, however large that is.
    pub fn is_full(&self) -> bool {
        self.items.len() > MAX_MESSAGES || self.items.len() > 1 && self.bytes > MAX_BYTES
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn remove_all(&mut self, is_unwanted: impl Fn(&T) -> bool) {
        self.items.retain(|(item, _)| !is_unwanted(item));
        self.bytes = self.items.iter().map(|(_, size)| size + size_of::<T>()).sum();
    }

    /// Drops every message from now on, because the reader has gone.
    pub fn abandon(&mut self) {
        *self = Self { has_reader: false, ..Self::new() };
    }
}
