//! Noticing that a policy has been edited.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use moorline_core::Result;
use moorline_core::policy::Policy;
use tokio::time::sleep;

use super::Driver;
use crate::task::blocking;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long a file must stay the same before it is read. An editor may write it in pieces, and the
/// first of those may be a policy that lacks the server.
const QUIET_PERIOD: Duration = Duration::from_millis(250);

/// A policy file, and what it looked like before it was last read.
pub(crate) struct WatchedPolicy {
    path: PathBuf,
    is_managed: bool,
    load: fn(&Path) -> Result<Arc<Policy>>,
    stamp: Stamp,
}

struct Edit {
    loaded: Result<Arc<Policy>>,
    is_managed: bool,
}

/// `None` for a file that is not there.
type Stamp = Option<(SystemTime, u64)>;

fn stamp_of(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

impl WatchedPolicy {
    /// Call this before the file is first read, so that no edit is missed.
    pub fn new(path: &Path, is_managed: bool, load: fn(&Path) -> Result<Arc<Policy>>) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self { stamp: stamp_of(&path), path, is_managed, load }
    }

    /// What the file now holds, if it has changed. It blocks.
    fn poll(&mut self) -> Option<Edit> {
        let stamp = Some(stamp_of(&self.path)).filter(|stamp| *stamp != self.stamp)?;
        std::thread::sleep(QUIET_PERIOD);
        let loaded = (self.load)(&self.path);
        if stamp_of(&self.path) != stamp {
            return None;
        }
        self.stamp = stamp;
        Some(Edit { loaded, is_managed: self.is_managed })
    }
}

/// Tells the driver of each edit. It never returns.
pub(super) async fn watch(mut policies: Vec<WatchedPolicy>, driver: &Driver) {
    while !policies.is_empty() {
        sleep(POLL_INTERVAL).await;
        let polled = blocking(move || {
            let edits: Vec<_> = policies.iter_mut().filter_map(WatchedPolicy::poll).collect();
            Ok((policies, edits))
        });
        let Ok((same, edits)) = polled.await else { break };
        policies = same;
        for Edit { loaded, is_managed } in edits {
            driver.update(|state| _ = state.feed(|active| active.on_policy(loaded, is_managed)));
        }
    }
    std::future::pending().await
}
