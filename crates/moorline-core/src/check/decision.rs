//! What the checks leave for the audit log, and for review.

use crate::Error;
use crate::lock::Held;
use crate::policy::{Check, Verdict};
use crate::text::excerpt;

/// The most findings that are reported of one message. Whatever else it holds is withheld all the same.
const MAX_FINDINGS: usize = 1_000;

/// What a decision is about. It prints as the `event` of the audit log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// The server, or the route to it.
    Connect,
    /// The server's instructions.
    Instructions,
    /// A tool's definition.
    List,
    /// Other text that a model reads whether or not it is used, such as a listed prompt.
    Text,
    /// A call.
    Call,
    /// The result of a call.
    Result,
    /// A message that was malformed or that nobody asked for.
    Message,
    /// The log itself.
    Audit,
}

impl Event {
    /// The word in the audit log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Instructions => "instructions",
            Self::List => "list",
            Self::Text => "text",
            Self::Call => "call",
            Self::Result => "result",
            Self::Message => "message",
            Self::Audit => "audit",
        }
    }
}

/// One line of the audit log, less what only the caller knows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    /// What was decided on.
    pub event: Event,
    /// The tool, if it was about one.
    pub tool: Option<String>,
    /// The outcome.
    pub verdict: Verdict,
}

impl Decision {
    /// A decision that concerns no tool.
    pub fn new(event: Event, verdict: Verdict) -> Self {
        Self { event, tool: None, verdict }
    }

    pub(super) fn on_tool(event: Event, tool: &str, verdict: Verdict) -> Self {
        Self { event, tool: Some(excerpt(tool, 256)), verdict }
    }

    /// The refusal of a server or of its route.
    pub fn refusal(error: &Error) -> Self {
        Self::new(Event::Connect, Verdict::block(Check::Error(error.name()), error.message()))
    }

    /// The refusal of a message that is malformed or unasked for.
    pub(crate) fn dropped(sender: &str, why: &str) -> Self {
        Self::new(
            Event::Message,
            Verdict::block(Check::OneReading, format!("from the {sender}: {why}")),
        )
    }
}

/// What the checks have to say of one message or tool.
#[derive(Default, Clone, PartialEq, Eq)]
pub(super) struct Report {
    pub decisions: Vec<Decision>,
    pub held: Vec<Held>,
}

impl Report {
    pub fn add(&mut self, decision: Decision, held: Option<Held>) {
        if self.decisions.len() < MAX_FINDINGS {
            self.decisions.push(decision);
            self.held.extend(held);
        }
    }
}
