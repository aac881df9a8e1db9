//! What reaches the audit log and the user's terminal.
//!
//! All servers share one log, whose oldest records are rotated away. So a peer gets only so many
//! records of what it can cause at will, and the rest is counted.

use crate::check::{Decision, Event};
use crate::policy::{Action, Check, Verdict};
use crate::text::{escape, quote};

/// The seconds after which a topic may have one more record.
const REFILL_SECONDS: u64 = 60;
/// The longest pause between two counts. Each pause is twice the one before.
const MAX_COUNT_INTERVAL: u64 = 3600;

/// The records that share one allowance, so that a flood of one kind hides none of another.
#[derive(Clone, Copy)]
pub(super) enum Topic {
    /// Calls, their results, and reads. Only the client can cause them, and each is logged.
    Calls,
    /// Messages of the server that were dropped.
    ServerMessages,
    /// Messages of the client that were dropped.
    ClientMessages,
    /// Verdicts on what the server asks of the client.
    ServerRequests,
    /// Verdicts on the server and its definitions.
    Findings,
}

impl Topic {
    /// The topic of a check's decision.
    pub fn of(event: Event) -> Self {
        match event {
            Event::Call | Event::Result | Event::Resource | Event::Prompt | Event::Skill => {
                Self::Calls
            }
            Event::Sampling | Event::Elicitation | Event::Roots => Self::ServerRequests,
            Event::Message => Self::ServerMessages,
            Event::Connect
            | Event::Instructions
            | Event::List
            | Event::Text
            | Event::Policy
            | Event::Audit => Self::Findings,
        }
    }
}

pub(super) struct Log {
    server_messages: Allowance,
    client_messages: Allowance,
    server_requests: Allowance,
    findings: Allowance,
    /// How many lines the server has written that are not messages.
    noise_lines: u64,
}

struct Allowance {
    max_records: u64,
    records_left: u64,
    refilled_at: u64,
    /// How many records were left out since the last count, and the latest of them.
    left_out: Option<(u64, Event, Action)>,
    next_count_at: u64,
    count_interval: u64,
}

impl Default for Log {
    fn default() -> Self {
        Self {
            server_messages: Allowance::new(10),
            client_messages: Allowance::new(100),
            server_requests: Allowance::new(1000),
            findings: Allowance::new(500),
            noise_lines: 0,
        }
    }
}

impl Log {
    /// Whether `decision` is to be logged. If not, it is counted.
    pub fn admits(&mut self, topic: Topic, decision: &Decision) -> bool {
        match topic {
            Topic::Calls => true,
            Topic::ServerMessages => self.server_messages.admits(decision),
            Topic::ClientMessages => self.client_messages.admits(decision),
            Topic::ServerRequests => self.server_requests.admits(decision),
            Topic::Findings => self.findings.admits(decision),
        }
    }

    fn allowances(&mut self) -> [&mut Allowance; 4] {
        [
            &mut self.server_messages,
            &mut self.client_messages,
            &mut self.server_requests,
            &mut self.findings,
        ]
    }

    /// The counts that are due at this second.
    pub fn on_time(&mut self, seconds: u64) -> Vec<Decision> {
        self.allowances().into_iter().filter_map(|allowance| allowance.on_time(seconds)).collect()
    }

    /// The counts that have not been logged, for the end of the session.
    pub fn flush(&mut self) -> Vec<Decision> {
        self.allowances().into_iter().filter_map(Allowance::take_count).collect()
    }

    pub fn count_noise(&mut self) {
        self.noise_lines += 1;
    }

    pub fn noise_lines(&self) -> u64 {
        self.noise_lines
    }
}

impl Allowance {
    fn new(max_records: u64) -> Self {
        Self {
            max_records,
            records_left: max_records,
            refilled_at: 0,
            left_out: None,
            next_count_at: 0,
            count_interval: 1,
        }
    }

    fn admits(&mut self, decision: &Decision) -> bool {
        if self.records_left > 0 {
            self.records_left -= 1;
            return true;
        }
        let count = self.left_out.map_or(0, |(count, ..)| count);
        self.left_out = Some((count + 1, decision.event, decision.verdict.action));
        false
    }

    fn on_time(&mut self, seconds: u64) -> Option<Decision> {
        if seconds >= self.refilled_at + REFILL_SECONDS {
            self.records_left = self.max_records.min(self.records_left + 1);
            self.refilled_at = seconds;
        }
        if seconds < self.next_count_at {
            return None;
        }
        let count = self.take_count()?;
        self.count_interval = MAX_COUNT_INTERVAL.min(self.count_interval * 2);
        self.next_count_at = seconds + self.count_interval;
        Some(count)
    }

    fn take_count(&mut self) -> Option<Decision> {
        let (count, event, action) = self.left_out.take()?;
        let reason = format!("{count} more records of this kind were counted and not written");
        Some(Decision::new(event, Verdict::new(action, Check::Limit, reason)))
    }
}

/// What the user is told of a decision. A plain `allow` is not worth a word, and a question speaks for itself.
pub(super) fn notice(
    server: &str,
    Decision { event, tool, verdict, .. }: &Decision,
) -> Option<String> {
    let did = match verdict.action {
        Action::Allow | Action::Ask => return None,
        Action::Warn => "warning about",
        Action::Block => "blocked",
    };
    let subject = match (event, tool) {
        (Event::List, Some(tool)) => format!("the tool {}", quote(tool)),
        (Event::Resource | Event::Prompt | Event::Skill, Some(name)) => {
            format!("the {} {}", event.as_str(), quote(name))
        }
        (Event::Sampling | Event::Elicitation | Event::Roots, _) => {
            format!("a request for {}", event.as_str())
        }
        (Event::Policy, _) => "the policy".to_owned(),
        (_, Some(tool)) => format!("a {} of {}", event.as_str(), quote(tool)),
        (Event::Instructions, None) => "the instructions".to_owned(),
        (Event::Connect, None) => "the connection".to_owned(),
        (_, None) => format!("a {}", event.as_str()),
    };
    Some(format!("{}: {did} {subject}: {}", quote(server), escape(&verdict.reason)))
}
