//! The queues of a session, which are bounded in bytes.
//!
//! A queue has a few slots, and a large message enters only an empty one. So it never holds more
//! than one message of the largest size, and a few megabytes.

use std::collections::VecDeque;

use tokio::sync::mpsc::{self, Sender};

const SLOTS: usize = 4;
const MAX_SMALL_MESSAGE: usize = 1 << 20;

pub(crate) fn channel<T>() -> (Sender<T>, mpsc::Receiver<T>) {
    mpsc::channel(SLOTS)
}

/// How many slots must be free before a message of `size` bytes takes one.
fn slots_needed(size: usize) -> usize {
    if size > MAX_SMALL_MESSAGE { SLOTS } else { 1 }
}

/// Waits for room, and adds `item`, which takes `size` bytes. Returns whether anyone still reads.
pub(crate) async fn send<T>(queue: &Sender<T>, item: T, size: usize) -> bool {
    let slots = queue.reserve_many(slots_needed(size)).await;
    let slot = slots.ok().and_then(|mut slots| slots.next());
    slot.map(|slot| slot.send(item)).is_some()
}

/// The messages for a queue that had no room for them. Its owner stops producing while there are many.
pub(crate) struct Backlog<T> {
    items: VecDeque<(T, usize)>,
    bytes: usize,
}

impl<T> Backlog<T> {
    pub fn new() -> Self {
        Self { items: VecDeque::new(), bytes: 0 }
    }

    pub fn push(&mut self, item: T, size: usize) {
        // Even an empty message takes memory.
        self.bytes += size + size_of::<T>();
        self.items.push_back((item, size));
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Moves what fits to `queue`. If nobody reads that any more, everything is dropped.
    pub fn flush(&mut self, queue: &Sender<T>) {
        while let Some((_, size)) = self.items.front()
            && (queue.capacity() >= slots_needed(*size) || queue.is_closed())
            && let Some((item, size)) = self.items.pop_front()
        {
            self.bytes -= size + size_of::<T>();
            // The driver is the only sender, so the room is still there.
            let _ = queue.try_send(item);
        }
    }

    /// Waits until [`Self::flush`] can move the next message.
    pub fn room_in<'a>(&self, queue: &'a Sender<T>) -> impl Future<Output = ()> + use<'a, T> {
        let size = self.items.front().map_or(0, |(_, size)| *size);
        async move { drop(queue.reserve_many(slots_needed(size)).await) }
    }
}
