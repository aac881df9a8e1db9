//! Notices and the servers' own output, on stderr.
//!
//! One thread does the writing, so that a host that does not read stderr cannot stall a session.

use std::io::Write;
use std::sync::OnceLock;
use std::time::Duration;

use moorline_core::text;
use tokio::sync::mpsc;

/// The most characters of one line of a server's output.
pub(crate) const MAX_LINE: usize = 16 << 10;

enum Item {
    Line(String),
    Flush(std::sync::mpsc::Sender<()>),
}

static QUEUE: OnceLock<mpsc::Sender<Item>> = OnceLock::new();

fn queue() -> &'static mpsc::Sender<Item> {
    QUEUE.get_or_init(|| {
        let (sender, mut items) = mpsc::channel(1024);
        let _ = std::thread::Builder::new().name("moorline-stderr".into()).spawn(move || {
            while let Some(item) = items.blocking_recv() {
                match item {
                    Item::Line(line) => _ = std::io::stderr().write_all(line.as_bytes()),
                    Item::Flush(done) => _ = done.send(()),
                }
            }
        });
        sender
    })
}

/// Tells the user something. The text must be escaped already. It is dropped if stderr is stalled.
pub fn notice(text: &str) {
    let _ = queue().try_send(Item::Line(format!("moorline: {text}\n")));
}

fn server_line(line: &[u8]) -> Item {
    let line = String::from_utf8_lossy(line.get(..4 * MAX_LINE).unwrap_or(line));
    Item::Line(text::excerpt(&line.trim_end().replace('\t', "    "), MAX_LINE) + "\n")
}

/// Passes on a line of a server's stderr, and makes that server wait if stderr is stalled.
pub(crate) async fn relay(line: &[u8]) {
    let _ = queue().send(server_line(line)).await;
}

/// Passes on a line of a server's stdout that is no message. It is dropped if stderr is stalled.
pub(crate) fn stray(line: &[u8]) {
    let _ = queue().try_send(server_line(line));
}

/// Waits, for a second at most, until what was queued has been written.
pub fn flush_stderr() {
    let (done, flushed) = std::sync::mpsc::channel();
    if let Some(queue) = QUEUE.get() {
        let _ = queue.try_send(Item::Flush(done.clone())).map(|()| drop(done));
        let _ = flushed.recv_timeout(Duration::from_secs(1));
    }
}
