//! The policy: which servers may be reached, and what their tools may do.

mod binding;
mod diagnostic;
mod item_rules;
mod keys;
mod limit;
mod lint;
mod lint_transport;
mod load;
mod load_rules;
mod load_transport;
mod quoting;
mod raw;
mod raw_transport;
mod remote_syntax;
mod rules;
mod template;
mod uri;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use binding::*;
pub use item_rules::ItemRules;
pub(crate) use item_rules::{Item, SKILL_FILE};
pub use limit::Limit;
pub use lint::Warning;
pub use raw::json_schema;
pub(crate) use remote_syntax::{check_header_name, parse_url};
pub use rules::{Rule, Rules};
pub use template::Template;
pub(crate) use uri::Uri;
pub use verdict::{Action, Check, Mode, SecretAction, SuspicionAction, Verdict};

use crate::version::VersionRange;
use crate::{Error, Result, text};

/// The most bytes in a policy file.
pub const MAX_POLICY: usize = 4 << 20;

/// A policy that loaded without a mistake.
#[derive(Debug)]
pub struct Policy {
    /// The file's absolute path.
    pub path: PathBuf,
    /// The SHA-256 of its text, as `sha256:HEX`.
    pub digest: String,
    /// What happens to a call that no rule matches.
    pub default_action: Action,
    /// The mode of a server that has no entry.
    pub mode: Mode,
    /// Whether the model is told that something is held back.
    pub announce: bool,
    /// Whether the audit log has the arguments of calls.
    pub logs_arguments: bool,
    /// The entries of `servers`, by key.
    pub entries: BTreeMap<String, Arc<Entry>>,
}

impl Policy {
    /// The folder that relative paths start from.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The entry that a caller named.
    pub fn entry(&self, name: &str) -> Result<&Arc<Entry>> {
        self.entries.get(name).ok_or_else(|| {
            let names = || self.entries.keys().map(String::as_str);
            let advice = match text::nearest(name, names()) {
                Some(near) => format!("Did you mean {}?", text::quote(near)),
                None if self.entries.is_empty() => "Add it under `servers`.".to_owned(),
                None => format!(
                    "It has {}.",
                    names().take(20).map(text::quote).collect::<Vec<_>>().join(", ")
                ),
            };
            Error::Configuration(format!(
                "{} has no server {}. {advice}",
                self.path.display(),
                text::quote(name)
            ))
        })
    }
}

/// One server's identity and rules.
#[derive(Debug, Default)]
pub struct Entry {
    /// Its key under `servers`.
    pub name: String,
    /// The line of that key.
    pub line: u64,
    /// The versions that it may report.
    pub version: Option<VersionRange>,
    /// The name that it must report.
    pub server_name: Option<String>,
    /// What happens to a definition that the screen's rules flag.
    pub on_poisoning: Action,
    /// What happens to text that the screen's model flags.
    pub on_suspicion: SuspicionAction,
    /// What happens to arguments or a result that break their schema.
    pub on_schema_violation: Action,
    /// What happens to a tool that was not in the first listing and that no rule names.
    pub on_new_tool: Action,
    /// How it is reached. Without this, any server can claim the entry by its name.
    pub transport: Option<Binding>,
    /// Its tool rules.
    pub rules: Rules,
    /// Its rules for resources. Without them, every resource passes.
    pub resources: Option<ItemRules>,
    /// Its rules for prompts. With them, prompts are pinned too.
    pub prompts: Option<ItemRules>,
    /// Its rules for skills. With them, skills are pinned too.
    pub skills: Option<ItemRules>,
    /// What happens when it asks the client's model for a completion, if the policy says.
    pub sampling: Option<Action>,
    /// What happens when it asks the user for input, if the policy says.
    pub elicitation: Option<Action>,
    /// The folders that it is told to work in, as written.
    pub roots: Option<Vec<String>>,
    /// What happens to arguments or a result that hold a secret.
    pub on_secret: SecretAction,
    /// Whether the checks on its messages take effect.
    pub mode: Mode,
}
