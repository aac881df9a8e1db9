//! What the client has set up in the server's session, so that a renewed session can have it too.

use std::collections::BTreeSet;

use super::request::Setting;

/// The most bytes of subscriptions that are remembered.
const MAX_BYTES: usize = 1 << 20;
/// The fewest seconds between two renewals that no request has asked for.
const MIN_INTERVAL: u64 = 10;

#[derive(Default)]
pub(crate) struct Renewal {
    /// URIs and the log level, as JSON text.
    subscriptions: BTreeSet<String>,
    log_level: Option<String>,
    bytes: usize,
    next_attempt: u64,
}

impl Renewal {
    /// Notes a setting that the server has accepted.
    pub fn note(&mut self, setting: Setting) {
        match setting {
            Setting::Subscribe(uri) => {
                let size = uri.len();
                if self.bytes + size <= MAX_BYTES && self.subscriptions.insert(uri) {
                    self.bytes += size;
                }
            }
            Setting::Unsubscribe(uri) => {
                if self.subscriptions.remove(&uri) {
                    self.bytes -= uri.len();
                }
            }
            Setting::LogLevel(level) => self.log_level = Some(level),
        }
    }

    /// The method and `params` of each request that restores a setting.
    pub fn requests(&self) -> Vec<(&'static str, String)> {
        let level = self
            .log_level
            .iter()
            .map(|level| ("logging/setLevel", format!(r#"{{"level":{level}}}"#)));
        let uris = self
            .subscriptions
            .iter()
            .map(|uri| ("resources/subscribe", format!(r#"{{"uri":{uri}}}"#)));
        level.chain(uris).collect()
    }

    /// Whether to renew a lost session now, although no request needs it. A client that waits for
    /// notifications sends none.
    pub fn start_attempt(&mut self, seconds: u64) -> bool {
        let has_settings = self.log_level.is_some() || !self.subscriptions.is_empty();
        let is_due = has_settings && seconds >= self.next_attempt;
        if is_due {
            self.next_attempt = seconds + MIN_INTERVAL;
        }
        is_due
    }
}
