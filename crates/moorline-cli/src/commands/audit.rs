//! `moorline audit`.

mod filter;
mod otlp;
mod reader;
mod summary;
mod view;

use std::io::{self, Write};
use std::time::Duration;

use moorline::Error;
use moorline::internal::{AuditRecord, notice, state_dir};
use moorline_core::text;

use self::filter::Filter;
use self::reader::{LogReader, report_skipped};
use self::summary::Summary;
use self::view::View;
use crate::output::{Exit, Outcome};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct AuditArgs {
    /// Keep going as records are written
    #[arg(long, short)]
    follow: bool,
    /// Print each record as a line of JSON, or the summary as one object
    #[arg(long)]
    json: bool,
    /// Count the calls by server and tool, and list what `mode: monitor` would have stopped
    #[arg(long, conflicts_with = "follow")]
    summary: bool,
    /// Send each record that this OpenTelemetry collector has not had yet, as OTLP/HTTP in JSON
    #[arg(long, value_name = "URL", conflicts_with_all = ["json", "summary"])]
    otlp: Option<String>,
    #[command(flatten, next_help_heading = "Filters")]
    filter: Filter,
}

pub async fn audit(args: &AuditArgs) -> Outcome {
    let folder = state_dir();
    if let Some(url) = &args.otlp {
        if args.filter != Filter::default() {
            return Err(Error::Configuration(
                "--otlp takes no filter, since a record that it passed over would never be sent. Filter in the \
                 collector."
                    .to_owned(),
            ));
        }
        return otlp::export(&folder, url, args.follow).await;
    }

    let mut records = Records { reader: LogReader::new(&folder), args, matched: 0, unreadable: 0 };
    let printed = if args.summary { print_summary(&mut records) } else { print_all(&mut records) };
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            return Err(Error::Configuration(format!(
                "the audit log in {} cannot be read: {error}.",
                folder.display()
            )));
        }
        _ => {}
    }
    report_skipped(records.unreadable);
    if records.matched == 0 && !args.json {
        notice(&format!("no record in {} matches.", folder.display()));
    }
    Ok(Exit::Done)
}

fn print_all(records: &mut Records<'_>) -> io::Result<()> {
    let AuditArgs { follow, json, .. } = *records.args;
    let mut out = io::BufWriter::new(anstream::stdout().lock());
    let mut view = View::default();
    loop {
        records.read(|record, line| match json {
            true => writeln!(out, "{}", text::visible_json(line)),
            false => view.add(record, &mut out),
        })?;
        view.flush(&mut out)?;
        out.flush()?;
        if !follow {
            return Ok(());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn print_summary(records: &mut Records<'_>) -> io::Result<()> {
    let mut summary = Summary::default();
    records.read(|record, _| {
        summary.add(record);
        Ok(())
    })?;
    let mut out = anstream::stdout().lock();
    if records.args.json {
        let json = serde_json::to_string_pretty(&summary.report())?;
        return writeln!(out, "{}", text::visible_json(&json));
    }
    summary.report().print(&mut out)
}

/// The records that pass the filters.
struct Records<'a> {
    reader: LogReader,
    args: &'a AuditArgs,
    matched: usize,
    unreadable: usize,
}

impl Records<'_> {
    /// Gives `take` each one that has been written since the last call, with its text.
    fn read(
        &mut self,
        mut take: impl FnMut(&AuditRecord<'_>, &str) -> io::Result<()>,
    ) -> io::Result<()> {
        self.reader.read(!self.args.follow, &mut |line| {
            let line = String::from_utf8_lossy(line);
            match AuditRecord::read(&line) {
                Some((record, text)) if self.args.filter.admits(&record) => {
                    self.matched += 1;
                    take(&record, text)?;
                }
                Some(_) => {}
                None => self.unreadable += usize::from(!line.trim().is_empty()),
            }
            Ok(())
        })
    }
}
