//! Records for a person to read: a line each, except that a call's outcome joins the call's line.

use std::collections::VecDeque;
use std::fmt::Write as _;
use std::io::{self, Write};

use moorline::internal::AuditRecord;
use moorline_core::guard::CallOutcome;
use moorline_core::policy::Action;
use moorline_core::text;

use super::filter::outcome_name;
use crate::output::{self, DIM, GREEN, RED, YELLOW};

/// How many lines wait for outcomes. One that comes later than that gets a line of its own.
const MAX_WAITING: usize = 200;
/// The most characters of a call's arguments. `--json` has the rest.
const MAX_ARGUMENTS: usize = 200;

#[derive(Default)]
pub struct View {
    waiting: VecDeque<Line>,
}

struct Line {
    text: String,
    /// The session and the request of a call that ran, until its outcome has come.
    call: Option<(String, String)>,
}

impl View {
    pub fn add(&mut self, record: &AuditRecord<'_>, out: &mut impl Write) -> io::Result<()> {
        let call = record.session.as_deref().zip(record.request);
        let call = call.map(|(session, request)| (session.to_owned(), request.get().to_owned()));
        let is_plain_outcome = record.outcome.is_some() && matches!(record.verdict, Action::Allow);
        if is_plain_outcome
            && call.is_some()
            && let Some(line) = self.waiting.iter_mut().rfind(|line| line.call == call)
        {
            line.text += &outcome(record);
            line.call = None;
            return Ok(());
        }
        let has_run = record.event == "call" && record.verdict.passes();
        self.waiting.push_back(Line { text: line(record), call: call.filter(|_| has_run) });
        if self.waiting.len() > MAX_WAITING
            && let Some(line) = self.waiting.pop_front()
        {
            writeln!(out, "{}", line.text)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.waiting.drain(..).try_for_each(|line| writeln!(out, "{}", line.text))
    }
}

fn line(record: &AuditRecord<'_>) -> String {
    let entry = if record.entry.is_empty() { "-" } else { &record.entry };
    let agent = record.agent_id.as_ref().map(|agent| format!(" [{agent}]")).unwrap_or_default();
    let tool = record.tool.as_ref().map(|tool| format!(" {tool}")).unwrap_or_default();
    let what = format!("{entry}{agent}  {}{tool}", record.event);
    let (verdict, what, reason) =
        (output::verdict(record.verdict), text::escape(&what), text::escape(&record.reason));
    let mut line =
        format!("{DIM}{:.0}{DIM:#}  {verdict}  {what}  {DIM}{reason}{DIM:#}", record.time);
    if record.event == "connect"
        && let Some(session) = &record.session
    {
        let user = record.user.as_ref().map(|user| format!(" of {user}")).unwrap_or_default();
        let _ = write!(line, "  (session {})", text::escape(&format!("{session}{user}")));
    }
    if let Some(arguments) = record.arguments {
        let _ = write!(line, "  {}", text::excerpt(arguments.get(), MAX_ARGUMENTS));
    }
    line + &outcome(record)
}

fn outcome(record: &AuditRecord<'_>) -> String {
    let Some(outcome) = record.outcome else { return String::new() };
    let style = match outcome {
        CallOutcome::Ok => GREEN,
        CallOutcome::Error => RED,
        CallOutcome::Cancelled => YELLOW,
    };
    let duration = record.duration_ms.map(|millis| format!(", {millis:.0} ms")).unwrap_or_default();
    format!("  -> {style}{}{style:#}{duration}", outcome_name(outcome))
}
