//! The policy: which servers may be reached, and what their tools may do.

mod binding;
mod template;

pub use binding::*;
pub use template::Template;

/// What happens to a call, or to a tool that fails a check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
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
