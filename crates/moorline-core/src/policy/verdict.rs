//! What a rule or a check decides, and which one decided it.

use std::fmt;

/// What happens to a call, or to a tool that fails a check. A later action is stricter.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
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
    /// It goes through if the user allows it.
    Ask,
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
            Self::Ask => "ask",
            Self::Block => "block",
        }
    }

    /// Whether its subject goes through. Use this, or a `match`, and never a comparison with one
    /// action: a new action must not let anything through until someone has decided that it should.
    pub fn passes(self) -> bool {
        match self {
            Self::Allow | Self::Warn => true,
            Self::Ask | Self::Block => false,
        }
    }

    /// Whether its subject goes through at least if the user agrees, and so is listed.
    pub fn may_pass(self) -> bool {
        match self {
            Self::Allow | Self::Warn | Self::Ask => true,
            Self::Block => false,
        }
    }
}

/// What happens to arguments or a result that hold a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SecretAction {
    /// Nothing looks for secrets.
    #[default]
    Allow,
    /// It goes through, with a warning on stderr and in the audit log.
    Warn,
    /// A result goes through without the secret. A call is refused.
    Redact,
    /// It is refused.
    Block,
}

/// Whether the checks on messages take effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// They do.
    #[default]
    Enforce,
    /// They change nothing, and log what they would have done.
    Monitor,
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
            Action::Ask | Action::Block => Self::Trim,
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
    /// What `mode: monitor` kept from happening. The action is then a warning.
    pub would: Option<Action>,
}

impl Verdict {
    /// A verdict of `rule`.
    pub fn new(action: Action, rule: Check, reason: impl Into<String>) -> Self {
        Self { action, rule, reason: reason.into(), would: None }
    }

    /// A refusal by `rule`.
    #[cold]
    pub(crate) fn block(rule: Check, reason: impl Into<String>) -> Self {
        Self::new(Action::Block, rule, reason)
    }

    /// The warning that takes its place under `mode: monitor`.
    #[cold]
    pub(crate) fn monitored(self) -> Self {
        let would = match self.action {
            Action::Allow | Action::Warn => return self,
            Action::Ask => "ask",
            Action::Block => "block",
        };
        let reason = format!("without `mode: monitor`, the guard would {would}: {}", self.reason);
        Self { action: Action::Warn, rule: self.rule, reason, would: Some(self.action) }
    }

    /// The same for a warning that comes with a change, such as a trim.
    pub(crate) fn monitored_change(self) -> Self {
        if !self.action.passes() {
            return self.monitored();
        }
        let reason = format!("under `mode: monitor` nothing is changed; otherwise {}", self.reason);
        Self { reason, ..self }
    }

    /// The stricter of two verdicts. Of equals, `later` counts.
    pub(crate) fn or_stricter(self, later: Self) -> Self {
        if (self.action, self.would) > (later.action, later.would) { self } else { later }
    }
}

/// The rule or check behind a verdict. It prints as the `rule` of logs and reports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Check {
    /// The rule with this `name` or `uri`.
    ToolRule(String),
    /// No rule matches.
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
    /// Arguments or a result hold a secret.
    Secret,
    /// The server asks the client's model for a completion.
    Sampling,
    /// The server asks the user for input.
    Elicitation,
    /// The server asks which folders it may work in.
    Roots,
    /// The user's answer to a question cannot be used.
    Ask,
    /// A managed policy flags a definition, which no approval overrides.
    Managed,
    /// The guard's own tool, which says that something is held back.
    Announce,
    /// The entry has no rules for this kind of request.
    NoRules,
    /// No check objects to how a call ended.
    Outcome,
    /// The policy has been edited.
    Reload,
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
            Self::Secret => "on_secret",
            Self::Sampling => "sampling",
            Self::Elicitation => "elicitation",
            Self::Roots => "roots",
            Self::Ask => "ask",
            Self::Managed => "managed",
            Self::Announce => "announce",
            Self::NoRules => "no_rules",
            Self::Outcome => "outcome",
            Self::Reload => "reload",
            Self::Error(name) => name,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
