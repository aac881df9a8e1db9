//! `moorline audit`.

mod reader;

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, civil};
use moorline::Error;
use moorline::internal::{AUDIT_FORMAT, AuditRecord, notice, state_dir};
use moorline_core::text;

use self::reader::LogReader;
use crate::output::{self, DIM, Exit, Outcome, counted};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct AuditArgs {
    /// Only this policy entry
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only this verdict
    #[arg(long, value_parser = PossibleValuesParser::new(["allow", "warn", "block"]))]
    verdict: Option<String>,
    /// Only from this time on: an age (30m, 2h, 7d), a date in UTC, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Keep printing records as they are written
    #[arg(long, short)]
    follow: bool,
    /// Print each record as a line of JSON
    #[arg(long)]
    json: bool,
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    let age = || {
        Timestamp::now().checked_sub(
            text.parse::<Span>()?.to_duration(SpanRelativeTo::days_are_24_hours())?.abs(),
        )
    };
    text.parse()
        .or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?))
        .or_else(|_| age())
        .map_err(|_| {
            "write an age such as 30m, a date such as 2026-01-31, or 2026-01-31T09:00:00Z"
                .to_owned()
        })
}

struct Printer<'a> {
    args: &'a AuditArgs,
    out: anstream::AutoStream<io::StdoutLock<'static>>,
    shown: usize,
    unreadable: usize,
}

pub async fn audit(args: &AuditArgs) -> Outcome {
    let folder = state_dir();
    let mut printer = Printer { args, out: anstream::stdout().lock(), shown: 0, unreadable: 0 };
    match printer.read(&folder) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            return Err(Error::Configuration(format!(
                "the audit log in {} cannot be read: {error}.",
                folder.display()
            )));
        }
        _ => {}
    }
    if printer.unreadable > 0 {
        notice(&format!(
            "skipped {}: damaged, or of a newer format.",
            counted(printer.unreadable, "line")
        ));
    }
    if printer.shown == 0 && !args.json {
        notice(&format!("no record in {} matches.", folder.display()));
    }
    Ok(Exit::Done)
}

impl Printer<'_> {
    fn read(&mut self, folder: &Path) -> io::Result<()> {
        let mut reader = LogReader::new(folder);
        loop {
            reader.read(!self.args.follow, &mut |line| self.take_line(line))?;
            self.out.flush()?;
            if !self.args.follow {
                return Ok(());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn take_line(&mut self, line: &[u8]) -> io::Result<()> {
        let line = String::from_utf8_lossy(line);
        // A write that a full disk cut short has the next record on its line.
        let line = line
            .rfind(r#"{"version":"#)
            .and_then(|start| line.get(start..))
            .unwrap_or(&line)
            .trim();
        match serde_json::from_str::<AuditRecord<'_>>(line) {
            Ok(record) if record.version <= AUDIT_FORMAT => self.print(&record, line),
            _ => {
                self.unreadable += usize::from(!line.is_empty());
                Ok(())
            }
        }
    }

    fn print(&mut self, record: &AuditRecord<'_>, line: &str) -> io::Result<()> {
        let args = self.args;
        let wanted = args.server.as_ref().is_none_or(|server| *server == record.entry)
            && args.tool.as_deref().is_none_or(|tool| Some(tool) == record.tool.as_deref())
            && args.verdict.as_ref().is_none_or(|verdict| verdict == record.verdict.as_str())
            && args.since.is_none_or(|since| record.time >= since)
            && args.until.is_none_or(|until| record.time <= until);
        if !wanted {
            return Ok(());
        }
        self.shown += 1;
        if args.json {
            return writeln!(self.out, "{}", text::visible_json(line));
        }
        let entry = if record.entry.is_empty() { "-" } else { &record.entry };
        let agent = record.agent_id.as_ref().map(|agent| format!(" [{agent}]")).unwrap_or_default();
        let tool = record.tool.as_ref().map(|tool| format!(" {tool}")).unwrap_or_default();
        let what = format!("{entry}{agent}  {}{tool}", record.event);
        let (verdict, what, reason) =
            (output::verdict(record.verdict), text::escape(&what), text::escape(&record.reason));
        writeln!(
            self.out,
            "{DIM}{:.0}{DIM:#}  {verdict}  {what}  {DIM}{reason}{DIM:#}",
            record.time
        )
    }
}
