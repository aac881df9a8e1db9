//! `moorline audit --summary`.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use jiff::Timestamp;
use moorline::internal::AuditRecord;
use moorline_core::guard::CallOutcome;
use moorline_core::policy::Action;
use moorline_core::text;
use serde::Serialize;

use crate::output::{BOLD, counted};

/// The events that are a request, of the client or of the server.
const REQUESTS: [&str; 7] =
    ["call", "resource", "prompt", "skill", "sampling", "elicitation", "roots"];
/// The most characters of a name in a table.
const MAX_NAME: usize = 60;

#[derive(Default)]
pub struct Summary {
    records: usize,
    sessions: HashSet<String>,
    period: Option<(Timestamp, Timestamp)>,
    usage: BTreeMap<Subject, Usage>,
    /// By subject, the action that was left out, and the rule.
    monitored: BTreeMap<(Subject, &'static str, String), Monitored>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Subject {
    server: String,
    event: String,
    tool: Option<String>,
}

/// `calls` counts the requests that were decided, the blocked ones included.
#[derive(Default, Serialize)]
struct Usage {
    calls: u64,
    ok: u64,
    error: u64,
    cancelled: u64,
    blocked: u64,
    asked: u64,
}

#[derive(Default, Serialize)]
struct Monitored {
    count: u64,
    /// That of the latest record.
    reason: String,
}

/// What is printed, as tables or as JSON.
#[derive(Serialize)]
pub struct Report<'a> {
    records: usize,
    sessions: usize,
    first: Option<Timestamp>,
    last: Option<Timestamp>,
    tools: Vec<UsageRow<'a>>,
    monitor: Vec<MonitorRow<'a>>,
}

#[derive(Serialize)]
struct UsageRow<'a> {
    #[serde(flatten)]
    subject: &'a Subject,
    #[serde(flatten)]
    usage: &'a Usage,
}

#[derive(Serialize)]
struct MonitorRow<'a> {
    #[serde(flatten)]
    subject: &'a Subject,
    would: &'a str,
    rule: &'a str,
    #[serde(flatten)]
    monitored: &'a Monitored,
}

impl Summary {
    pub fn add(&mut self, record: &AuditRecord<'_>) {
        self.records += 1;
        self.sessions.extend(record.session.as_deref().map(str::to_owned));
        let (first, last) = self.period.unwrap_or((record.time, record.time));
        self.period = Some((first.min(record.time), last.max(record.time)));

        if let Some(outcome) = record.outcome {
            let usage = self.usage.entry(Subject::of(record, "call")).or_default();
            match outcome {
                CallOutcome::Ok => usage.ok += 1,
                CallOutcome::Error => usage.error += 1,
                CallOutcome::Cancelled => usage.cancelled += 1,
            }
        } else if REQUESTS.contains(&&*record.event) {
            let usage = self.usage.entry(Subject::of(record, &record.event)).or_default();
            match record.verdict {
                Action::Allow | Action::Warn => usage.calls += 1,
                Action::Block => {
                    usage.calls += 1;
                    usage.blocked += 1;
                }
                // The answer has a record of its own.
                Action::Ask => usage.asked += 1,
            }
        }
        if let Some(would) = record.would {
            let key = (Subject::of(record, &record.event), would.as_str(), record.rule.to_string());
            let monitored = self.monitored.entry(key).or_default();
            monitored.count += 1;
            monitored.reason = record.reason.to_string();
        }
    }

    pub fn report(&self) -> Report<'_> {
        let monitor = self.monitored.iter().map(|((subject, would, rule), monitored)| MonitorRow {
            subject,
            would,
            rule,
            monitored,
        });
        Report {
            records: self.records,
            sessions: self.sessions.len(),
            first: self.period.map(|(first, _)| first),
            last: self.period.map(|(_, last)| last),
            tools: self.usage.iter().map(|(subject, usage)| UsageRow { subject, usage }).collect(),
            monitor: monitor.collect(),
        }
    }
}

impl Subject {
    fn of(record: &AuditRecord<'_>, event: &str) -> Self {
        let tool = record.tool.as_deref().map(str::to_owned);
        Self { server: record.entry.to_string(), event: event.to_owned(), tool }
    }

    /// The server, and a tool's name or else the event with its subject.
    fn cells(&self) -> Vec<String> {
        let name = match &self.tool {
            Some(tool) if self.event == "call" => tool.clone(),
            Some(subject) => format!("{} {subject}", self.event),
            None => self.event.clone(),
        };
        vec![text::excerpt(&self.server, MAX_NAME), text::excerpt(&name, MAX_NAME)]
    }
}

impl Report<'_> {
    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let (Some(first), Some(last)) = (self.first, self.last) else { return Ok(()) };
        // The records of release 0.1.0 name no session.
        let sessions = match self.sessions {
            0 => String::new(),
            count => format!(" of {}", counted(count, "session")),
        };
        let records = counted(self.records, "record");
        writeln!(out, "{records}{sessions}, from {first:.0} to {last:.0}.")?;

        if !self.tools.is_empty() {
            let rows = self.tools.iter().map(|UsageRow { subject, usage }| {
                let Usage { calls, ok, error, cancelled, blocked, asked } = usage;
                let counts = [calls, ok, error, cancelled, blocked, asked].map(u64::to_string);
                [subject.cells(), counts.to_vec()].concat()
            });
            writeln!(out)?;
            print_table(out, "SERVER TOOL CALLS OK ERROR CANCELLED BLOCKED ASKED", rows.collect())?;
        }
        if !self.monitor.is_empty() {
            let rows =
                self.monitor.iter().map(|MonitorRow { subject, would, monitored, .. }| {
                    let reason = text::escape(&monitored.reason).into_owned();
                    [subject.cells(), vec![would.to_string(), monitored.count.to_string(), reason]]
                        .concat()
                });
            writeln!(out, "\nWhat `mode: monitor` let through:\n")?;
            print_table(out, "SERVER TOOL WOULD TIMES REASON", rows.collect())?;
        }
        Ok(())
    }
}

/// `headings` has a word for each column.
fn print_table(out: &mut impl Write, headings: &str, rows: Vec<Vec<String>>) -> io::Result<()> {
    let headings: Vec<_> = headings.split(' ').map(str::to_owned).collect();
    let mut widths: Vec<_> = headings.iter().map(String::len).collect();
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, MAX_NAME + 1);
        }
    }
    let aligned = |row: &[String]| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    writeln!(out, "{BOLD}{}{BOLD:#}", aligned(&headings))?;
    rows.iter().try_for_each(|row| writeln!(out, "{}", aligned(row)))
}
