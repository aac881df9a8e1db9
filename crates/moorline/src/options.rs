//! The options of a session.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Integrity;
use crate::net::Resolver;
use crate::store::{AuditOptions, Subscriber};
use crate::transport::{LocalIo, OutputLoan};

/// The policy of a session, and how it is applied. A path converts to the defaults.
#[derive(Clone)]
pub struct Options {
    pub(crate) policy_path: PathBuf,
    pub(crate) integrity: Integrity,
    pub(crate) server: Option<String>,
    pub(crate) lock_path: Option<PathBuf>,
    pub(crate) locked: bool,
    pub(crate) agent_id: Option<String>,
    pub(crate) subscriber: Option<Subscriber>,
    pub(crate) reports_decisions: bool,
    pub(crate) local_io: LocalIo,
    pub(crate) max_message: usize,
    pub(crate) handshake_timeout: Duration,
    pub(crate) state_dir: Option<PathBuf>,
    pub(crate) interactive_login: bool,
    pub(crate) quiet: bool,
    pub(crate) reloads_policy: bool,
    pub(crate) resolver: Option<Resolver>,
    pub(crate) process: Option<(BTreeMap<OsString, OsString>, PathBuf)>,
}

impl Options {
    /// The default limit on one message: 64 MiB.
    pub const MAX_MESSAGE: usize = 64 << 20;
    /// The default limit on the handshake: 120 seconds.
    pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(120);

    /// The defaults, with this policy file.
    pub fn new(policy_path: impl Into<PathBuf>) -> Self {
        Self {
            policy_path: policy_path.into(),
            integrity: Integrity::default(),
            server: None,
            lock_path: None,
            locked: false,
            agent_id: None,
            subscriber: None,
            reports_decisions: false,
            local_io: LocalIo::Runtime,
            max_message: Self::MAX_MESSAGE,
            handshake_timeout: Self::HANDSHAKE_TIMEOUT,
            state_dir: None,
            interactive_login: false,
            quiet: false,
            reloads_policy: false,
            resolver: None,
            process: None,
        }
    }

    /// When tools are checked against their pins.
    pub fn integrity(self, integrity: Integrity) -> Self {
        Self { integrity, ..self }
    }

    /// Names the policy entry. The origin must then match that one; for
    /// [`mcp_guard`](crate::mcp_guard), which cannot see the origin, this vouches for it.
    pub fn server(self, name: impl Into<String>) -> Self {
        Self { server: Some(name.into()), ..self }
    }

    /// The lock file, in place of the one beside the policy.
    pub fn lock_path(self, path: impl Into<PathBuf>) -> Self {
        Self { lock_path: Some(path.into()), ..self }
    }

    /// Records nothing, and hides what has no pin.
    pub fn locked(self, locked: bool) -> Self {
        Self { locked, ..self }
    }

    /// A label for this client in the audit log.
    pub fn agent_id(self, id: impl Into<String>) -> Self {
        Self { agent_id: Some(id.into()), ..self }
    }

    /// Calls `callback` with each record of the audit log that a session with these options writes,
    /// refusals at opening included.
    ///
    /// It runs on a thread of its own, with one record at a time, so it can neither change nor delay a
    /// decision. A callback that falls more than 4 MiB behind misses records, as gaps in `seq` show.
    /// Closing a session, or failing to open one, gives it a second to catch up.
    ///
    /// ```
    /// let options = moorline::Options::new("policy.yaml").on_decision(|record| {
    ///     if record["verdict"] == "block" {
    ///         eprintln!("{}: {}", record["tool"], record["reason"]);
    ///     }
    /// });
    /// ```
    pub fn on_decision(self, callback: impl FnMut(serde_json::Value) + Send + 'static) -> Self {
        Self { subscriber: Some(Subscriber::on_thread(callback)), ..self }
    }

    /// The most bytes in one message.
    pub fn max_message(self, max_message: usize) -> Self {
        Self { max_message, ..self }
    }

    /// How long the server may take over the handshake, or over a listing that the guard asks for.
    pub fn handshake_timeout(self, handshake_timeout: Duration) -> Self {
        Self { handshake_timeout, ..self }
    }

    /// The folder of the audit log, tokens and refused definitions, in place of `MOORLINE_STATE_DIR`
    /// and the platform's.
    pub fn state_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { state_dir: Some(folder.into()), ..self }
    }

    /// Lets a server that asks for OAuth start a login in the user's browser.
    #[doc(hidden)]
    pub fn interactive_login(self, interactive_login: bool) -> Self {
        Self { interactive_login, ..self }
    }

    /// Keeps the guard's notices about tools and messages off stderr, for a caller that reports them itself.
    #[doc(hidden)]
    pub fn quiet(self, quiet: bool) -> Self {
        Self { quiet, ..self }
    }

    /// Takes an edited policy while the session runs.
    #[doc(hidden)]
    pub fn reloads_policy(self, reloads_policy: bool) -> Self {
        Self { reloads_policy, ..self }
    }

    /// Makes each record of the audit log an event of the session's `Bridge`.
    #[doc(hidden)]
    pub fn reports_decisions(self, reports_decisions: bool) -> Self {
        Self { reports_decisions, ..self }
    }

    /// Has the caller of a `Bridge` read a local server's stdout; see `Bridge::borrow_output`.
    #[doc(hidden)]
    pub fn lends_output(self, lends_output: bool) -> Self {
        let local_io =
            if lends_output { LocalIo::Lent(OutputLoan::default()) } else { LocalIo::Runtime };
        Self { local_io, ..self }
    }

    /// Has `thread` read and write the pipes of a local server.
    #[cfg(target_os = "linux")]
    #[doc(hidden)]
    pub fn relay_thread(self, thread: crate::os::RelayThread) -> Self {
        Self { local_io: LocalIo::Thread(thread), ..self }
    }

    /// Looks up host names in place of the system's resolver.
    #[doc(hidden)]
    pub fn resolver(self, resolver: Resolver) -> Self {
        Self { resolver: Some(resolver), ..self }
    }

    /// Decides as a process with this environment and current folder would.
    #[doc(hidden)]
    pub fn as_process(self, env: BTreeMap<OsString, OsString>, current_dir: PathBuf) -> Self {
        Self { process: Some((env, current_dir)), ..self }
    }

    /// `--policy` and `--lock` for advice, such that a terminal in any folder finds the same files.
    pub(crate) fn file_options(&self) -> String {
        let option = |name: &str, path: &PathBuf| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            format!("{name} {}", crate::os::PLATFORM.shell_word(&path.to_string_lossy()))
        };
        let lock = self.lock_path.as_ref().map(|path| option(" --lock", path));
        option("--policy", &self.policy_path) + &lock.unwrap_or_default()
    }
}

impl From<&Options> for AuditOptions {
    fn from(options: &Options) -> Self {
        Self { agent_id: options.agent_id.clone(), subscriber: options.subscriber.clone() }
    }
}

impl<P: AsRef<Path>> From<P> for Options {
    fn from(policy_path: P) -> Self {
        Self::new(policy_path.as_ref())
    }
}
