//! Work that must not run on the thread that relays messages.

use moorline_core::{Error, Result};

/// Runs `work`, which may wait for the disk or for another process, on a thread of its own.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::Connection(format!("a task failed: {error}")))?
}
