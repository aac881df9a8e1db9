//! The time of a record, in RFC 3339.

use jiff::Timestamp;

const NANOSECONDS: i32 = 1_000_000_000;

/// Writes times as [`Timestamp`] does. Records come in bursts, so the date is worked out only once
/// for each second.
#[derive(Default)]
pub(super) struct TimeText {
    second: Option<i64>,
    /// The text of that second, without its `Z`.
    start: String,
}

impl TimeText {
    pub fn push(&mut self, out: &mut String, time: Timestamp) {
        // Before 1970, a timestamp counts its fraction backwards.
        let second = time.as_second() - i64::from(time.subsec_nanosecond() < 0);
        let fraction = time.subsec_nanosecond().rem_euclid(NANOSECONDS);
        if self.second != Some(second) {
            self.move_to(second);
        }
        out.push_str(&self.start);
        if fraction > 0 {
            // The added digit keeps the zeros at the start.
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(u64::from((NANOSECONDS + fraction).unsigned_abs()));
            out.push('.');
            out.push_str(digits.get(1..).unwrap_or_default().trim_end_matches('0'));
        }
        out.push('Z');
    }

    #[cold]
    fn move_to(&mut self, second: i64) {
        self.second = Some(second);
        self.start = Timestamp::from_second(second).unwrap_or_default().to_string();
        self.start.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_time_is_written_as_jiff_writes_it() {
        let mut text = TimeText::default();
        for second in [0, 1_798_719_050, 1_798_719_051, 1_798_719_050, -1] {
            for nanosecond in [0, 1, 10, 100_000_000, 12_345_670, 999_999_999] {
                let (time, mut out) = (Timestamp::new(second, nanosecond).unwrap(), String::new());
                text.push(&mut out, time);
                assert_eq!(out, time.to_string());
            }
        }
    }
}
