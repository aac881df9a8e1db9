//! What a rule or a check decides, and which one decided it.

use std::fmt;

/// What happens to a call, or to a tool that fails a check.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Default,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It goes through.
    Allow,
    /// It goes through, with a warning on stderr and in the audit log.
    Warn,
    /// It is refused.
    #[default]
    Block,
}

impl Action {
    /// The word that a policy uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Warn => "warn",
            Self::Block => "block",
        }
    }

    /// Whether its subject goes through. Use this, or a `match`, and never a comparison with one
    /// action: a new action must not let anything through until someone has decided that it should.
    pub fn passes(self) -> bool {
        match self {
            Self::Allow | Self::Warn => true,
            Self::Block => false,
        }
    }
}

/// What happens to text that the trained model finds suspicious.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SuspicionAction {
    /// It goes through.
    Allow,
    /// It goes through, with a warning on stderr and in the audit log.
    Warn,
    /// The string is cut from the suspicious sentence to its end.
    #[default]
    Trim,
    /// The definition that holds it is hidden.
    Block,
}

impl SuspicionAction {
    /// The default for an entry with this `on_poisoning`.
    pub(super) fn default_for(on_poisoning: Action) -> Self {
        match on_poisoning {
            Action::Allow => Self::Allow,
            Action::Warn => Self::Warn,
            Action::Block => Self::Trim,
        }
    }
}

/// A decision, with its source and its reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// Whether its subject goes through.
    pub action: Action,
    /// The rule or check that decided.
    pub rule: Check,
    /// Why, in words that hold no argument value.
    pub reason: String,
}

impl Verdict {
    /// A verdict of `rule`.
    pub fn new(action: Action, rule: Check, reason: impl Into<String>) -> Self {
        Self { action, rule, reason: reason.into() }
    }

    /// A refusal by `rule`.
    pub(crate) fn block(rule: Check, reason: impl Into<String>) -> Self {
        Self::new(Action::Block, rule, reason)
    }
}

/// The rule or check behind a verdict. It prints as the `rule` of logs and reports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Check {
    /// The tool rule with this `name`.
    ToolRule(String),
    /// No tool rule matches.
    DefaultAction,
    /// A peer could read the message in another way than the guard does.
    OneReading,
    /// The tool is not in a listing that is recent enough.
    Integrity,
    /// A definition differs from its pin.
    Pin,
    /// A file differs from its pin.
    PinFiles,
    /// Something has no pin, under `--locked`.
    Locked,
    /// A tool was not in the first listing.
    NewTool,
    /// The screen's rules flag a text.
    Poisoning,
    /// The screen's model flags a text.
    Suspicion,
    /// Arguments or a result break their schema.
    SchemaViolation,
    /// A schema does not compile.
    Schema,
    /// Two different tools have one name.
    Duplicate,
    /// A tool has an invalid `x-mcp-header`.
    Header,
    /// Something is over a limit.
    Limit,
    /// The server has passed the checks on its name and version.
    Identity,
    /// The server reports another name than the entry's `server_name`.
    ServerName,
    /// A check on the route to the server.
    Transport,
    /// The audit log reports on itself.
    Audit,
    /// The server was refused with the error of this name.
    Error(&'static str),
}

impl Check {
    /// The name in logs and reports.
    pub fn as_str(&self) -> &str {
        match self {
            Self::ToolRule(name) => name,
            Self::DefaultAction => "default_action",
            Self::OneReading => "one_reading",
            Self::Integrity => "integrity",
            Self::Pin => "pin",
            Self::PinFiles => "pin_files",
            Self::Locked => "locked",
            Self::NewTool => "on_new_tool",
            Self::Poisoning => "on_poisoning",
            Self::Suspicion => "on_suspicion",
            Self::SchemaViolation => "on_schema_violation",
            Self::Schema => "schema",
            Self::Duplicate => "duplicate",
            Self::Header => "x-mcp-header",
            Self::Limit => "limit",
            Self::Identity => "identity",
            Self::ServerName => "server_name",
            Self::Transport => "transport",
            Self::Audit => "audit",
            Self::Error(name) => name,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
