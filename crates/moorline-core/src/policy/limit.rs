//! The `limit` of a rule.

use std::fmt;
use std::time::Duration;

/// A session keeps the time of each call that counts, so this bounds its memory.
const MAX_COUNT: usize = 1_000_000;

const PERIODS: [(&str, u64); 4] = [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400)];

/// How many calls may go in any stretch of time of one length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    /// How many.
    pub count: usize,
    /// The length.
    pub period: Duration,
    unit: &'static str,
}

impl Limit {
    /// Reads text such as `10/minute`. The error says what to write.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let advice = || {
            format!(
                "write a count from 1 to {MAX_COUNT}, a slash, and second, minute, hour or day, as in 10/minute"
            )
        };
        let (count, unit) = text.split_once('/').ok_or_else(advice)?;
        let count = count.trim().parse().ok().filter(|count| (1..=MAX_COUNT).contains(count));
        let period = PERIODS.into_iter().find(|(name, _)| *name == unit.trim());
        let (count, (unit, seconds)) = count.zip(period).ok_or_else(advice)?;
        Ok(Self { count, period: Duration::from_secs(seconds), unit })
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, self.unit)
    }
}
