//! Which records to show.

use clap::builder::PossibleValuesParser;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};
use moorline::internal::AuditRecord;
use moorline_core::guard::CallOutcome;

#[derive(clap::Args, Default, PartialEq)]
pub struct Filter {
    /// Only this policy entry
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only this tool, resource or prompt
    #[arg(long)]
    tool: Option<String>,
    /// Only this verdict
    #[arg(long, value_parser = PossibleValuesParser::new(["allow", "warn", "ask", "block"]))]
    verdict: Option<String>,
    /// Only the results of calls that ended so
    #[arg(long, value_parser = PossibleValuesParser::new(["ok", "error", "cancelled"]))]
    outcome: Option<String>,
    /// Only this kind of record, such as connect, call or resource
    #[arg(long)]
    event: Option<String>,
    /// Only the session whose id starts so
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this user's sessions
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only the sessions with this label
    #[arg(long, visible_alias = "agent", value_name = "ID")]
    agent_id: Option<String>,
    /// Only from this time on: an age (30m, 2h, 7d), a day as for --day, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Only this day, in UTC: today, yesterday or a date
    #[arg(long, value_parser = parse_day)]
    day: Option<Date>,
}

impl Filter {
    pub fn admits(&self, record: &AuditRecord<'_>) -> bool {
        let equals = |wanted: &Option<String>, found: Option<&str>| {
            wanted.is_none() || wanted.as_deref() == found
        };
        let is_session =
            |start: &str| record.session.as_ref().is_some_and(|id| id.starts_with(start));
        equals(&self.server, Some(&record.entry))
            && equals(&self.tool, record.tool.as_deref())
            && equals(&self.verdict, Some(record.verdict.as_str()))
            && equals(&self.outcome, record.outcome.map(outcome_name))
            && equals(&self.event, Some(&record.event))
            && equals(&self.user, record.user.as_deref())
            && equals(&self.agent_id, record.agent_id.as_deref())
            && self.session.as_deref().is_none_or(is_session)
            && self.since.is_none_or(|since| record.time >= since)
            && self.until.is_none_or(|until| record.time <= until)
            && self.day.is_none_or(|day| day_of(record.time) == day)
    }
}

pub fn outcome_name(outcome: CallOutcome) -> &'static str {
    match outcome {
        CallOutcome::Ok => "ok",
        CallOutcome::Error => "error",
        CallOutcome::Cancelled => "cancelled",
    }
}

fn day_of(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

fn named_day(text: &str) -> Option<Date> {
    match text {
        "today" => Some(day_of(Timestamp::now())),
        "yesterday" => day_of(Timestamp::now()).yesterday().ok(),
        _ => None,
    }
}

fn parse_day(text: &str) -> Result<Date, &'static str> {
    named_day(text)
        .or_else(|| text.parse().ok())
        .ok_or("write today, yesterday or a date such as 2026-01-31")
}

/// A day stands for its start.
fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = || {
        let time = named_day(text).map_or_else(|| text.parse(), |day| Ok(DateTime::from(day)));
        TimeZone::UTC.to_timestamp(time?)
    };
    let age = || {
        let age = text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())?;
        Timestamp::now().checked_sub(age.abs())
    };
    text.parse().or_else(|_| in_utc()).or_else(|_| age()).map_err(|_| {
        "write an age such as 30m, today, yesterday, a date such as 2026-01-31, or 2026-01-31T09:00:00Z"
    })
}
