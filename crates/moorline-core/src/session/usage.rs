//! When the latest requests went that count against a limit.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

/// At most `count` of the requests that share a `key` may go in any `period`.
#[derive(Clone)]
pub(crate) struct Quota {
    pub key: String,
    pub count: usize,
    pub period: Duration,
}

/// The times are on the session's clock, oldest first.
#[derive(Default)]
pub(crate) struct Usage(HashMap<String, VecDeque<Duration>>);

impl Usage {
    /// How long it is until one more request may go, unless one may go now.
    pub fn time_to_wait(&self, quota: &Quota, now: Duration) -> Option<Duration> {
        let times = self.0.get(&quota.key)?;
        let oldest = times.get(times.len().checked_sub(quota.count)?)?;
        (*oldest + quota.period).checked_sub(now).filter(|wait| !wait.is_zero())
    }

    pub fn count(&mut self, quota: Quota, now: Duration) {
        let times = self.0.entry(quota.key).or_default();
        while times.front().is_some_and(|time| *time + quota.period <= now) {
            times.pop_front();
        }
        times.push_back(now);
    }
}
