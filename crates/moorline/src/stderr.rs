//! Notices and the servers' own output, on stderr.
//!
//! One thread does the writing, so that a host that does not read stderr cannot stall a session.

use std::sync::mpsc;
use std::time::Duration;

use moorline_core::text;

use crate::byte_limit::{ByteLimit, Reservation};
use crate::os::{self, PerProcess};

/// The most characters of one line of a server's output.
pub(crate) const MAX_LINE: usize = 16 << 10;
/// The most bytes of notices that wait to be written, and likewise of the servers' output.
const MAX_QUEUED: usize = 1 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

enum Item {
    Line(String, Reservation),
    Flush(mpsc::Sender<()>, Reservation),
}

/// The way to the thread. There are two limits, so that a noisy server cannot crowd out a notice.
struct Writer {
    queue: mpsc::Sender<Item>,
    notices: ByteLimit,
    server_output: ByteLimit,
}

static WRITER: PerProcess<Writer> = PerProcess::new();

impl Writer {
    fn get() -> &'static Self {
        WRITER.cell().get_or_init(|| {
            let (queue, items) = mpsc::channel();
            // Without the thread the queue is closed, so lines are dropped and nothing waits.
            let _ = std::thread::Builder::new().name("moorline-stderr".into()).spawn(move || {
                for item in items {
                    match item {
                        Item::Line(line, _reservation) => _ = os::write_stderr(line.as_bytes()),
                        Item::Flush(done, _reservation) => _ = done.send(()),
                    }
                }
            });
            Self {
                queue,
                notices: ByteLimit::new(MAX_QUEUED),
                server_output: ByteLimit::new(MAX_QUEUED),
            }
        })
    }

    fn write_or_drop(&self, limit: &ByteLimit, line: String) {
        if let Some(reservation) = limit.try_reserve(line.len()) {
            let _ = self.queue.send(Item::Line(line, reservation));
        }
    }
}

/// Tells the user something. The text must be escaped already. It is dropped if stderr is stalled.
#[cold]
pub fn notice(text: &str) {
    let writer = Writer::get();
    writer.write_or_drop(&writer.notices, format!("moorline: {text}\n"));
}

fn printable(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line.get(..4 * MAX_LINE).unwrap_or(line));
    text::excerpt(&line.trim_end().replace('\t', "    "), MAX_LINE) + "\n"
}

/// Passes on a line of a server's stderr, and makes that server wait if stderr is stalled.
pub(crate) async fn relay(line: &[u8]) {
    let (writer, line) = (Writer::get(), printable(line));
    let reservation = writer.server_output.reserve(line.len()).await;
    let _ = writer.queue.send(Item::Line(line, reservation));
}

/// Passes on a line of a server's stdout that is no message. It is dropped if stderr is stalled.
#[cold]
pub(crate) fn stray(line: &[u8]) {
    let writer = Writer::get();
    writer.write_or_drop(&writer.server_output, printable(line));
}

/// Waits, for a second at most, until what was queued has been written.
pub fn flush_stderr() {
    let Some(writer) = WRITER.cell().get() else { return };
    let (done, flushed) = mpsc::channel();
    // If the queue is full, the whole second is waited for.
    if let Some(reservation) = writer.notices.try_reserve(0) {
        let _ = writer.queue.send(Item::Flush(done, reservation));
    }
    let _ = flushed.recv_timeout(FLUSH_TIMEOUT);
}
