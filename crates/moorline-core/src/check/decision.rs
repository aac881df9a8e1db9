//! What the checks leave for the audit log, and for review.

use std::time::Duration;

use crate::Error;
use crate::lock::Held;
use crate::policy::{Check, Verdict};
use crate::session::CallKey;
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
    /// The use of a resource.
    Resource,
    /// The use of a prompt.
    Prompt,
    /// The use of a skill.
    Skill,
    /// The server's request for a completion by the client's model.
    Sampling,
    /// The server's request for input from the user.
    Elicitation,
    /// The server's request for the folders that it may work in.
    Roots,
    /// An edit of the policy.
    Policy,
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
            Self::Resource => "resource",
            Self::Prompt => "prompt",
            Self::Skill => "skill",
            Self::Sampling => "sampling",
            Self::Elicitation => "elicitation",
            Self::Roots => "roots",
            Self::Policy => "policy",
            Self::Audit => "audit",
        }
    }
}

/// One line of the audit log, less what only the caller knows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    /// What was decided on.
    pub event: Event,
    /// The tool, prompt or URI, if it was about one.
    pub tool: Option<String>,
    /// The outcome.
    pub verdict: Verdict,
    /// The id of the client's request that it is about, as JSON.
    pub request: Option<String>,
    /// The call's arguments, as JSON with secrets masked, if the policy asks for them.
    pub arguments: Option<String>,
    /// How the call ended, in the record of its result.
    pub ending: Option<Ending>,
}

/// What a message shows of how a call has ended.
pub(crate) struct CallEnd {
    pub call: CallKey,
    pub outcome: CallOutcome,
    /// A check's verdict on the result, if one has anything to say.
    pub verdict: Option<Verdict>,
}

/// How a call that ran ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ending {
    /// Whether it worked.
    pub outcome: CallOutcome,
    /// The time since it was sent.
    pub duration: Duration,
}

/// The `outcome` of the audit log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallOutcome {
    /// The client got a result.
    Ok,
    /// The client got an error, or a result that is marked as one.
    Error,
    /// The client cancelled the call.
    Cancelled,
}

impl Decision {
    /// A decision that concerns no tool.
    pub fn new(event: Event, verdict: Verdict) -> Self {
        Self { event, tool: None, verdict, request: None, arguments: None, ending: None }
    }

    pub(super) fn on_tool(event: Event, tool: &str, verdict: Verdict) -> Self {
        Self { tool: Some(excerpt(tool, 256)), ..Self::new(event, verdict) }
    }

    /// The refusal of a server or of its route.
    #[cold]
    pub fn refusal(error: &Error) -> Self {
        Self::new(Event::Connect, Verdict::block(Check::Error(error.name()), error.message()))
    }

    /// The refusal of a message that is malformed or unasked for.
    #[cold]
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
