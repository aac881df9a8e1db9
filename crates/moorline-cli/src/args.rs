//! The flags that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use moorline::internal::{LockFile, load_policy, lock_path};
use moorline::{Command, Integrity, Options, Remote, Result, Target};
use moorline_core::policy::Policy;

/// The policy of a command that is given none.
pub const DEFAULT_POLICY: &str = "policy.yaml";

#[derive(Args)]
pub struct PolicyArg {
    /// The policy file
    #[arg(
        long,
        short,
        value_name = "FILE",
        env = "MOORLINE_POLICY",
        default_value = DEFAULT_POLICY
    )]
    pub policy: PathBuf,
}

/// A policy and its lock.
#[derive(Args)]
pub struct LockArgs {
    #[command(flatten)]
    pub policy: PolicyArg,
    /// The lock file [default: beside the policy]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
}

impl LockArgs {
    pub fn load(&self) -> Result<(Arc<Policy>, LockFile)> {
        let policy = load_policy(&self.policy.policy)?;
        let lock = LockFile::open(&lock_path(&policy.path, self.lock.as_deref()))?;
        Ok((policy, lock))
    }
}

/// The policy of a command that can also find one by itself.
#[derive(Args)]
pub struct PolicyChoice {
    /// The policy file [default: policy.yaml if this folder has one, else each that a host uses]
    #[arg(long, short, value_name = "FILE", env = "MOORLINE_POLICY")]
    policy: Option<PathBuf>,
}

impl PolicyChoice {
    pub fn path(&self) -> Option<&Path> {
        self.policy.as_deref()
    }
}

/// The files of a review, as far as they are named.
#[derive(Args)]
pub struct ReviewArgs {
    #[command(flatten)]
    policy: PolicyChoice,
    /// The lock file [default: beside the policy]
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
}

impl ReviewArgs {
    pub fn policy(&self) -> Option<&Path> {
        self.policy.path()
    }

    pub fn lock(&self) -> Option<&Path> {
        self.lock.as_deref()
    }
}

/// How to reach a server and how to guard it.
#[derive(Args, Clone)]
pub struct SessionArgs {
    /// The server's URL; the matching entry gives the transport type
    #[arg(long, conflicts_with = "command")]
    url: Option<String>,
    /// When tools are checked: at each listing (snapshot), or before every call (strict)
    #[arg(long, value_name = "MODE", default_value = "snapshot",
        value_parser = PossibleValuesParser::new(["snapshot", "strict"]).try_map(|mode| mode.parse::<Integrity>()))]
    integrity: Integrity,
    /// The lock file [default: beside the policy]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// Record nothing, and hide what has no pin
    #[arg(long)]
    locked: bool,
    /// A label for this client in the audit log
    #[arg(long, value_name = "ID")]
    agent_id: Option<String>,
    /// The most bytes in one message
    #[arg(long, value_name = "BYTES", default_value_t = Options::MAX_MESSAGE,
        value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1024..1 << 40))]
    pub max_message: usize,
    /// How long the server may take over the handshake, or over a listing that the guard asks for
    #[arg(long, value_name = "SECONDS", default_value_t = Options::HANDSHAKE_TIMEOUT.as_secs(),
        value_parser = clap::value_parser!(u64).range(1..))]
    handshake_timeout: u64,
    /// The server's command and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl SessionArgs {
    /// Whether a command or a URL is given.
    pub fn has_target(&self) -> bool {
        self.url.is_some() || !self.command.is_empty()
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.handshake_timeout)
    }

    /// Gives the session this label in the audit log, unless it has one.
    pub fn or_agent_id(mut self, id: &str) -> Self {
        self.agent_id.get_or_insert_with(|| id.to_owned());
        self
    }

    pub fn into_session(self, policy: PathBuf, name: Option<String>) -> (Target, Options) {
        let target = match (self.url, self.command.split_first()) {
            (Some(url), _) => Target::Url(Remote::new(url)),
            (None, Some((program, args))) => Target::Stdio(Command::new(program).args(args)),
            (None, None) => Target::Entry,
        };
        let options = Options::new(policy)
            .integrity(self.integrity)
            .locked(self.locked)
            .max_message(self.max_message)
            .handshake_timeout(Duration::from_secs(self.handshake_timeout));
        let options = name.into_iter().fold(options, Options::server);
        let options = self.lock.into_iter().fold(options, Options::lock_path);
        (target, self.agent_id.into_iter().fold(options, Options::agent_id))
    }
}
