//! The way from a session's records to the application's callback.
//!
//! No session waits for the callback. Records queue for it up to a limit, beyond which it misses them.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::watch;

use crate::byte_limit::{ByteLimit, Reservation};
use crate::stderr;

/// The most bytes of records that wait for one callback.
const MAX_QUEUED: usize = 4 << 20;
/// How long a callback gets to catch up when its session ends.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Takes the records of one or more sessions. Clones share one queue.
#[derive(Clone)]
pub(crate) struct Subscriber(Arc<Queue>);

struct Queue {
    push: Box<dyn Fn(String, Reservation) + Send + Sync>,
    limit: ByteLimit,
    has_overflowed: AtomicBool,
    /// How many records the callback's thread has yet to finish, if Moorline runs that thread.
    unfinished: watch::Sender<usize>,
}

impl Subscriber {
    /// For a caller with a queue of its own. `push` must not block.
    pub fn new(push: impl Fn(String, Reservation) + Send + Sync + 'static) -> Self {
        Self::counting(push, watch::Sender::new(0))
    }

    fn counting(
        push: impl Fn(String, Reservation) + Send + Sync + 'static,
        unfinished: watch::Sender<usize>,
    ) -> Self {
        Self(Arc::new(Queue {
            push: Box::new(push),
            limit: ByteLimit::new(MAX_QUEUED),
            has_overflowed: AtomicBool::new(false),
            unfinished,
        }))
    }

    /// Calls `callback` on a thread of its own, which ends once the last clone has been dropped.
    pub fn on_thread(mut callback: impl FnMut(Value) + Send + 'static) -> Self {
        let (queue, records) = mpsc::channel::<(String, Reservation)>();
        let unfinished = watch::Sender::new(0);
        let (added, finished) = (unfinished.clone(), unfinished.clone());
        let thread = std::thread::Builder::new().name("moorline-decisions".into());
        let started = thread.spawn(move || {
            for (line, _reservation) in records {
                // The panic hook has reported a panic by the time that it is caught here.
                let _ = catch_unwind(AssertUnwindSafe(|| callback(parse(&line))));
                finished.send_modify(|count| *count -= 1);
            }
        });
        if let Err(error) = started {
            stderr::notice(&format!("the callback for decisions got no thread: {error}."));
            return Self::new(|_, _| {});
        }
        let push = move |line, reservation| {
            added.send_modify(|count| *count += 1);
            let _ = queue.send((line, reservation));
        };
        Self::counting(push, unfinished)
    }

    /// Queues one record, if there is room.
    pub(super) fn offer(&self, line: &str) {
        match self.0.limit.try_reserve(line.len()) {
            Some(reservation) => (self.0.push)(line.to_owned(), reservation),
            None if self.0.has_overflowed.swap(true, Ordering::Relaxed) => {}
            None => stderr::notice(
                "the callback for decisions does not keep up, so it misses some, as gaps in `seq` show. The \
                 audit log has them all.",
            ),
        }
    }

    /// Waits, for a second at most, until the callback's thread has finished all that is queued.
    pub async fn flush(&self) {
        let mut unfinished = self.0.unfinished.subscribe();
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, unfinished.wait_for(|count| *count == 0)).await;
    }
}

/// A record as an object. Arguments that nest too deeply for a `Value` stay text.
fn parse(line: &str) -> Value {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(line).unwrap_or_default();
    let value =
        |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().into());
    Value::Object(members.into_iter().map(|(key, raw)| (key, value(raw))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stuck_callback_holds_a_bounded_queue_and_then_gets_new_records() {
        let (release, released) = mpsc::channel::<()>();
        let (report, reported) = mpsc::channel();
        let subscriber = Subscriber::on_thread(move |record| {
            let _ = released.recv();
            report.send(record["seq"].as_u64().unwrap()).unwrap();
        });
        let padding = "x".repeat(1 << 20);
        for seq in 1..=100 {
            subscriber.offer(&format!(r#"{{"seq":{seq},"reason":"{padding}"}}"#));
        }
        subscriber.flush().await;

        drop(release);
        assert_eq!(reported.iter().take(4).collect::<Vec<_>>(), [1, 2, 3, 4]);
        subscriber.offer(r#"{"seq":101}"#);
        assert_eq!(reported.recv(), Ok(101));
    }
}
